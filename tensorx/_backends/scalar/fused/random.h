// Threefry4x32-20 (Salmon, Moraes, Dror and Shaw, 2011), and numbers made of its words.
#pragma once

#include "../math/log.h"
#include "../math/sine.h"
#include "../monoids.h"
#include "params.h"

TX_BEGIN

template <int round, class U> TX_FN void threefry_rounds(U (&x)[4], const U (&key)[5]) {
  constexpr int turns[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                               {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  constexpr int first = turns[round % 8][0], second = turns[round % 8][1];
  constexpr int a = round % 2 ? 3 : 1, b = 4 - a, step = round / 4;
  if constexpr (round % 4 == 0) {
    x[0] += key[step % 5], x[1] += key[(step + 1) % 5], x[2] += key[(step + 2) % 5];
    x[3] += key[(step + 3) % 5] + u32(step);
  }
  if constexpr (round < 20) {
    x[0] += x[a], x[a] = (x[a] << first | x[a] >> (32 - first)) ^ x[0];
    x[2] += x[b], x[b] = (x[b] << second | x[b] >> (32 - second)) ^ x[2];
    threefry_rounds<round + 1>(x, key);
  }
}

template <class U> TX_FN Pack<U, 4> threefry(Pack<U, 4> key, Pack<U, 4> counter) {
  const U* k = key.field;
  const U schedule[5] = {k[0], k[1], k[2], k[3], k[0] ^ k[1] ^ k[2] ^ k[3] ^ 0x1BD11BDAu};
  threefry_rounds<0>(counter.field, schedule);
  return counter;
}

struct Stream {
  u32 key[4];
  u64 start;

  TX_FN explicit Stream(const StreamPosition& at)
      : key{u32(at.key0), u32(at.key1), u32(at.key2), u32(at.key3)}, start(at.first_block) {}

  template <class U> TX_FN Pack<U, 4> block(U low, U high) const {
    return threefry<U>({splat<U>(key[0]), splat<U>(key[1]), splat<U>(key[2]), splat<U>(key[3])},
                       {low, high, U{}, U{}});
  }
  TX_FN Pack<u32, 4> block(u64 index) const {
    return block(u32(start + index), u32((start + index) >> 32));
  }
};

// The top bits of each word as a fraction below 1. For doubles a word is a pair.
template <class T, class U> TX_FN auto uniform_from(U words) {
  constexpr int kept = kSame<T, Half> ? 11 : kSame<T, BFloat16> ? 8 : Float32<T> ? 24 : 53;
  using S = Choose<Float64<T>, double, float>;
  return convert<S>(to_bits(words >> (kLaneBits<U> - kept))) * S(1.0 / (1ull << kept));
}

// Box and Muller's transform. All of a word's bits serve the tail, which for floats ends at 6.7.
template <class S, class U> TX_FN Complex<Like<U, S>> normals_from(U first, U second) {
  using V = Like<U, S>;
  constexpr double unit = 1.0 / (1ull << (kLaneBits<U> - 1));
  const V fraction = (convert<S>(to_bits(first >> 1)) + S(0.5)) * S(unit);
  const V radius = sqrt(abs(log(fraction) * S(2)));
  const auto turn = sin_and_cos(convert<S>(to_bits(second)) * S(unit * 3.141592653589793));
  return {radius * turn.cos, radius * turn.sin};
}

TX_END
