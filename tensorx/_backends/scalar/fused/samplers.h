// Samplers of distributions that have parameters, in double precision.
//
// A sampler's `setup` works out what follows from the parameters alone. Its `attempt` then turns
// two random numbers into a candidate, and accepts it or not. An element has one block number of
// the stream, and each attempt encrypts that with its own count, so no element depends on how many
// attempts another needed.
#pragma once

#include "../math/erfc.h"
#include "../math/fits/gamma.h"
#include "distribution_params.h"
#include "random.h"

TX_BEGIN

// Each attempt succeeds with a probability over 0.7, so all fail with one under 2^-110. The last
// candidate then stands, and is still in the distribution's support.
inline constexpr u32 kMaxAttempts = 64;

// The counters of all other draws, and of those that derive keys, end in 0.
template <class U>
TX_FN Pack<U, 4> attempt_words(const Stream& stream, U low, U high, u32 attempt) {
  const u32* key = stream.key;
  return threefry<U>({splat<U>(key[0]), splat<U>(key[1]), splat<U>(key[2]), splat<U>(key[3])},
                     {low, high, splat<U>(attempt), splat<U>(1)});
}

// An odd multiple of 2^-53, so that neither it nor 1 minus it is 0. Each word is in a 64-bit lane.
template <class W> TX_FN Like<W, double> open_uniform(W low, W high) {
  using V = Like<W, double>;
  return bit_cast<V>(high << 20 | low >> 12 | u64(0x3FF) << 52) - constant<V>(1 - 0x1p-53);
}

template <class V> struct Attempt {
  Bits<V> value;  // the bits of a double, or an integer
  Mask<V> accepted;
};

// An attempt's random numbers are uniform, unless its sampler has a `transform` for them.
template <class Sampler, class W> TX_FN Pack<Like<W, double>, 2> attempt_numbers(Pack<W, 4> words) {
  const auto u = open_uniform(words.field[0], words.field[1]);
  const auto v = open_uniform(words.field[2], words.field[3]);
  if constexpr (requires { Sampler::transform(u, v); }) return Sampler::transform(u, v);
  else return {u, v};
}

// log(1 + t) - t, without the cancellation of a small t.
template <class V> TX_FN V log1p_minus(V t) {
  const DoubleWord<V> sum = ordered_sum(constant<V>(1), at_least(t, constant<V>(0x1p-53 - 1)));
  const DoubleWord<V> whole = head_and_tail(log_terms(sum));
  const V series = t * t * horner(t, -1 / 2.0, 1 / 3.0, -1 / 4.0, 1 / 5.0, -1 / 6.0);
  return select(abs(t) < constant<V>(0x1p-10), series, whole.high - t + whole.low);
}

// What GammaSampler gives for a shape of 1, without the work that only other shapes need.
template <bool logarithm> struct ExponentialSampler {
  static constexpr int kParameters = 1;

  template <class V> struct Setup {};

  template <class V> static TX_FN Setup<V> setup(const V (&)[1]) { return {}; }

  template <class V> static TX_FN Attempt<V> attempt(const Setup<V>&, V, V v) {
    return {to_bits(logarithm ? log(-log(v)) : -log(v)), v > V{}};
  }
};

// Marsaglia and Tsang's method (2000), but for a shape of 1, which is the exponential distribution.
// It gives x, or log(x), which does not underflow.
template <bool logarithm> struct GammaSampler {
  using Result = double;
  using AtOne = ExponentialSampler<logarithm>;
  static constexpr const char* name = logarithm ? "log_gamma" : "gamma";
  static constexpr int kParameters = 1;

  template <class V> struct Setup { V shape, d, c; };

  template <class V> static TX_FN Setup<V> setup(const V (&given)[1]) {
    const V one = constant<V>(1), shape = given[0];
    const V d = select(shape < one, shape + one, shape) - constant<V>(1 / 3.0);
    return {shape, d, constant<V>(1 / 3.0) / sqrt(d)};
  }

  template <class V> static TX_FN Pack<V, 2> transform(V u, V v) { return {ndtri(u), -log(v)}; }

  template <class V> static TX_FN Attempt<V> attempt(const Setup<V>& s, V normal, V exponential) {
    const V one = constant<V>(1), d = s.d, t = normal * s.c, root = one + t;
    const Mask<V> is_one = s.shape == one;
    const V exponent = mul_add(t * t, horner(t, 0.5, -1 / 3.0), log1p_minus(t));
    const V margin = mul_add(d, constant<V>(3) * exponent, exponential);
    const Mask<V> accepted = is_one | ((root > V{}) & (margin > V{}));
    const V near = mul_add(d, t * horner(t, 3, 3, 1), d);  // keeps all the digits of a small t
    V x = select(t > constant<V>(-0.125), near, d * abs(root * root * root));
    x = select(is_one, exponential, x);
    if constexpr (logarithm) x = log(x);
    if (const Mask<V> small = s.shape < one; any(small)) {
      // A shape below 1 needs the factor exp(-E / shape), with E exponential. The margin of an
      // accepted candidate is such an E, and independent of it, since E has no memory.
      const V decay = select(small, -abs(margin / s.shape), V{});
      x = logarithm ? x + decay : x * exp(decay);
    }
    return {to_bits(x), accepted};
  }
};

// By inversion, so that the result is a smooth function of the parameters.
struct TruncatedNormalSampler {
  using Result = double;
  static constexpr const char* name = "truncated_normal";
  static constexpr int kParameters = 4;

  // How far the quantile u of an interval of that width lies beyond its start a >= 30. Newton's
  // method solves for the decay -log(tail(a + t) / tail(a)), since the tails underflow.
  template <class V> static TX_COLD V far_offset(V a, V width, V u) {
    const V one = constant<V>(1), start = rounded(normal_ratio(a));
    const auto decay = [&](V t) TX_LAMBDA {
      return t * mul_add(t, constant<V>(0.5), a) - log(rounded(normal_ratio(a + t)) / start);
    };
    const V wanted = -log1p(u * expm1(-decay(at_most(width, constant<V>(2)))));
    V t = wanted / a;
    for (int step = 0; step < 4; ++step) t -= (decay(t) - wanted) / (a + t + one / (a + t));
    return t;
  }

  // The interval is mirrored if need be, by a negative step, so that most of it is above the mean.
  // It then begins at `start`, which is `a` steps from the mean.
  template <class V> struct Setup { V low, high, mean, start, step, a, width, tail_a, tail_b; };

  template <class V> static TX_FN Setup<V> setup(const V (&given)[4]) {
    const V low = given[0], high = given[1], mean = given[2], std = given[3];
    const Mask<V> mirrored = high - mean < mean - low;
    const V start = select(mirrored, high, low), step = select(mirrored, -std, std);
    const V a = at_most((start - mean) / step, constant<V>(1e300));
    const V b = (select(mirrored, low, high) - mean) / step;
    return {low, high, mean, start, step, a, (high - low) / std, ndtr(-a), ndtr(-b)};
  }

  template <class V> static TX_FN Attempt<V> attempt(const Setup<V>& s, V u, V) {
    const V one = constant<V>(1), half = constant<V>(0.5), share = select(s.step < V{}, one - u, u);
    V x = mul_add(-s.step, ndtri(mul_add(share, s.tail_b, (one - share) * s.tail_a)), s.mean);
    if (const Mask<V> far = s.a > constant<V>(30); any(far))
      x = select(far, mul_add(s.step, far_offset(s.a, s.width, share), s.start), x);
    // The tails at the ends of a narrow interval share most digits, and its density is linear.
    const Mask<V> narrow = s.width * at_least(s.a, one) < constant<V>(0x1p-17);
    if (any(narrow)) {
      const V tilt = mul_add(s.width, half, s.a) * s.width * half;
      const V part = mul_add(tilt * share, share - one, share);
      x = select(narrow, mul_add(copysign(s.high - s.low, s.step), part, s.start), x);
    }
    return {to_bits(at_most(at_least(x, s.low), s.high)), u > V{}};
  }
};

// Counts with a mean below this come from inversion, and others from Hörmann's transformed
// rejection (1993).
inline constexpr double kLeastRejectedMean = 10;

// The count at which the probabilities, which go from `first` by factors of
// (rate - slowing * k) / (k + 1), add up to u. Rounding can leave them short, which is a rejection.
template <class V> TX_FN Attempt<V> inverted_count(V u, V first, V rate, V slowing) {
  V count{}, term = first;
  u -= first;
  for (int k = 1; k < 72 && any(u > V{}); ++k) {
    count += select(u > V{}, constant<V>(1), V{});
    term *= at_least(mul_add(slowing, constant<V>(1 - k), rate), V{}) * constant<V>(1.0 / k);
    u -= term;
  }
  return {convert<i64>(select(u <= V{}, count, V{})), u <= V{}};
}

// gammaln(n) - (n - 1/2) log(n) + n - log(2 pi) / 2 for the integers below 8, from 1.
TX_TABLE double kStirlingErrors[16] = {
    0, 0.08106146679532726, 0.0413406959554093, 0.02767792568499834, 0.020790672103765093,
    0.016644691189821193, 0.013876128823070748, 0.01189670994589177};

template <class V> TX_FN V stirling_error(V n) {
  const V r = constant<V>(1) / n, listed = lookup(kStirlingErrors, to_bits(n + rounder<V>()));
  return select(n < constant<V>(8), listed, r * stirling_series(r * r));
}

// gammaln(n) - (n - 1/2) log(centre) + centre - log(2 pi) / 2, for the integer n = centre + d.
// No large terms cancel in it.
template <class V> TX_FN V gammaln_around(V centre, V d, V n) {
  const V half = constant<V>(0.5), t = d / centre;
  return mul_add(n - half, log1p_minus(t), mul_add(d - half, t, stirling_error(n)));
}

// A candidate's distance from the centre, and the reciprocal of its density.
template <class V> struct Hat {
  V distance, spacing;

  TX_FN Hat(V u, V a, V b) {
    const V centred = u - constant<V>(0.5), r = constant<V>(1) / (constant<V>(0.5) - abs(centred));
    distance = mul_add(a + a, r, b) * centred, spacing = mul_add(a * r, r, b);
  }
};

// Added as integers, so that counts beyond 2^53 have all their digits.
template <class V, class M> TX_FN Attempt<V> count_from(V base, V offset, M accepted) {
  return {convert<i64>(base) + convert<i64>(select(accepted, offset, V{})), accepted};
}

template <class V, class M> TX_FN Attempt<V> either(M mask, Attempt<V> a, Attempt<V> b) {
  return {select(mask, a.value, b.value), select(mask, a.accepted, b.accepted)};
}

struct PoissonSampler {
  using Result = i64;
  static constexpr const char* name = "poisson";
  static constexpr int kParameters = 1;

  template <class V> struct Setup { V mean, first, a, b, area; };

  template <class V> static TX_FN Setup<V> setup(const V (&given)[1]) {
    const V mean = given[0], deviation = sqrt(mean), b = horner(deviation, 0.931, 2.53);
    const V excess = constant<V>(1.1239) + constant<V>(1.1328) / (b - constant<V>(3.4));
    const V area = excess * deviation * constant<V>(2.5066282746310007);
    return {mean, exp(-mean), horner(b, -0.059, 0.02483), b, area};
  }

  template <class V> static TX_FN Attempt<V> attempt(const Setup<V>& s, V u, V v) {
    const V one = constant<V>(1), mean = s.mean, base = floor(mean);
    const Mask<V> small = mean < constant<V>(kLeastRejectedMean);
    Attempt<V> inverted{};
    if (any(small)) inverted = inverted_count(select(small, u, V{}), s.first, mean, V{});
    if (all(small)) return inverted;

    const Hat<V> hat(u, s.a, s.b);
    const V offset = floor(hat.distance + (mean - base + constant<V>(0.43)));
    const V surprise = gammaln_around(mean, offset + (base - mean + one), base + offset + one);
    const Mask<V> accepted = (offset >= -base) & (surprise <= log(hat.spacing / (v * s.area)));
    return either(small, inverted, count_from(base, offset, accepted));
  }
};

// Counts the rarer outcome, whose probability is p.
struct BinomialSampler {
  using Result = i64;
  static constexpr const char* name = "binomial";
  static constexpr int kParameters = 2;  // the bits of the first are an integer

  template <class V> struct Setup {
    Bits<V> trials;
    Mask<V> flipped;
    V n, mean, odds, first;           // for inversion
    V mode, a, b, area, drift, bias;  // for rejection
  };

  template <class V> static TX_FN Setup<V> setup(const V (&given)[2]) {
    const V one = constant<V>(1), n = convert<double>(to_bits(given[0]));
    const V p = min(given[1], one - given[1]), q = one - p, mean = n * p;
    Setup<V> s{to_bits(given[0]), p < given[1], n, mean};
    const Mask<V> small = mean < constant<V>(kLeastRejectedMean);
    if (any(small)) s.odds = p / q, s.first = exp(n * log1p(-p));
    if (all(small)) return s;
    const V deviation = sqrt(mean * q);
    s.mode = floor(mean + p), s.b = horner(deviation, 1.15, 2.53);
    s.a = mul_add(p, constant<V>(0.01), horner(s.b, -0.0873, 0.0248));
    s.area = (constant<V>(2.83) + constant<V>(5.1) / s.b) * deviation;
    s.drift = log1p((mean - s.mode + (p - q)) / (q * (s.mode + one)));
    s.bias = stirling_error(s.mode + one) + stirling_error(n - s.mode + one);
    return s;
  }

  template <class V> static TX_FN Attempt<V> attempt(const Setup<V>& s, V u, V v) {
    const Mask<V> small = s.mean < constant<V>(kLeastRejectedMean);
    Attempt<V> found{};
    if (any(small)) found = inverted_count(select(small, u, V{}), s.first, s.n * s.odds, s.odds);
    if (!all(small)) {
      const Hat<V> hat(u, s.a, s.b);
      const V offset = floor(hat.distance + (s.mean - s.mode + constant<V>(0.5)));
      // The logarithm of the mode's probability over the candidate's.
      const V hits = s.mode + constant<V>(1), misses = s.n - s.mode + constant<V>(1);
      const V surprise = gammaln_around(hits, offset, hits + offset) +
                         gammaln_around(misses, -offset, misses - offset) -
                         mul_add(offset, s.drift, s.bias);
      const Mask<V> accepted = (offset >= -s.mode) & (offset <= s.n - s.mode) &
                               (surprise <= log(hat.spacing / (v * s.area)));
      found = either(small, found, count_from(s.mode, offset, accepted));
    }
    return {select(s.flipped, s.trials - found.value, found.value), found.accepted};
  }
};

using Samplers = List<GammaSampler<false>, GammaSampler<true>, TruncatedNormalSampler,
                      PoissonSampler, BinomialSampler>;

TX_END
