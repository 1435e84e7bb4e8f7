// Runs the row kernels of _backends/scalar/fused. A team of lanes takes each task's rows: a few
// lanes of a warp, or a whole block.
//
// With `held`, a row fits the team's registers and is read once, in `rounds` bundles a lane.
// Otherwise each pass reads it again, from the caches if they still have it.
#include "instructions.h"
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/row_list.h"

TX_BEGIN

struct Team {
  int lanes, lane;

  TX_FN u32 mask() const {
    return lanes >= kWarp ? kWholeWarp : ((1u << lanes) - 1) << (threadIdx.x % kWarp - lane);
  }

  TX_FN void sync() const { lanes > kWarp ? __syncthreads() : __syncwarp(mask()); }

  // Gives every lane the same result.
  template <class Monoid, class S, int n> TX_FN Pack<double, n> all_reduce(Pack<S, n> x) const {
    if (lanes >= kWarp) {
#pragma unroll
      for (int distance = 1; distance < kWarp; distance *= 2) swap<Monoid>(x, kWholeWarp, distance);
    } else {
#pragma unroll 1
      for (int distance = 1; distance < lanes; distance *= 2) swap<Monoid>(x, mask(), distance);
    }
    if (lanes > kWarp) {
      __shared__ Pack<S, n> warps[kWarp];
      if (lane % kWarp == 0) warps[lane / kWarp] = x;
      __syncthreads();
      x = warps[lane & (lanes / kWarp - 1)];
#pragma unroll 1
      for (int distance = 1; distance < lanes / kWarp; distance *= 2)
        swap<Monoid>(x, kWholeWarp, distance);
      __syncthreads();
    }
    Pack<double, n> result;
#pragma unroll
    for (int k = 0; k < n; ++k) result.field[k] = x.field[k];
    return result;
  }

  template <class Monoid, class S, int n>
  static TX_FN void swap(Pack<S, n>& x, u32 mask, int distance) {
#pragma unroll
    for (S& field : x.field) field = Monoid::apply(field, __shfl_xor_sync(mask, field, distance));
  }
};

// A bundle of each operand. The compiler keeps only those that a kernel uses.
template <class T, int width> struct Piece {
  using S = Computed<T>;
  Bundle<T, width> read[kRowOperands];
  Items<T, width> written[kRowOperands];
  Items<S, width> wide[kRowOperands], kept;
};

template <class T, int width, bool held> struct PlaceInRow {
  using S = Computed<T>;
  static constexpr bool kRounds = HalfWidth<T>;
  Piece<T, width>& piece;
  int item;

  TX_FN S read(int i) const { return cast<S>(piece.read[i].items().at[item]); }
  TX_FN S read_wide(int i) const { return piece.wide[i].at[item]; }
  TX_FN void write(int i, S x) const { piece.written[i].at[item] = cast<T>(x); }
  TX_FN void write_wide(int i, S x) const { piece.wide[i].at[item] = x; }
  TX_FN S rounded(S x) const { return cast<S>(cast<T>(x)); }
  TX_FN void accumulate(int i, S x) const { piece.wide[i].at[item] += x; }
  TX_FN S keep(S x) const { return piece.kept.at[item] = x; }
  template <class F> TX_FN S kept(F again) const { return held ? piece.kept.at[item] : again(); }
  TX_FN void fetch_next(int) const {}

  TX_FN S exp(S x) const {
    if constexpr (!kRounds) return tx::exp(x);
    const float root = ptx::exp2(x * float(kLog2E / 2));  // whose square may be subnormal
    return root * root;
  }
};

template <class Kernel, class T, int width, int rounds, bool held> struct Row {
  using S = Computed<T>;
  using V = S;
  using Column = Choose<held, int, i64>;
  const typename Kernel::Params& params;
  Team team;
  i64 task, index;
  Column length;
  Column head, tail;  // bundles lie between these columns, and single elements outside
  mutable Piece<T, width> pieces[rounds];

  TX_FN const FusedOperand& operand(int i) const { return operands_of(params)[i]; }

  template <class U> TX_FN U* start(int i, i64 row) const {
    return reinterpret_cast<U*>(operand(i).data + row * operand(i).strides[0]);
  }

  // Calls f(i, role) for each operand that is present.
  template <int i = 0, class F> TX_FN void each_operand(F f) const {
    if constexpr (i < Kernel::operands) {
      constexpr char role = Kernel::roles[i];
      if constexpr (role == 'h' || role == 'w' || role == 'u') f(i, role);
      else if constexpr (role != '-') if (operand(i).data) f(i, role);
      each_operand<i + 1>(f);
    }
  }

  TX_FN char* address(int i, char role, Column column) const {
    const int size = role == 'U' || role == 'a' ? sizeof(S) : sizeof(T);
    return start<char>(i, role == 'a' ? task : index) + column * size;
  }

  template <int n> TX_FN void fetch(Piece<T, n>& piece, Column column, bool writes) const {
    const bool opens_task = index == task * params.shape.rows_per_task;
    each_operand([&](int i, char role) {
      const char* from = address(i, role, column);
      if (role == 'r' || role == 'u' || (role == 'h' && !held))
        piece.read[i] = load<Bundle<T, n>>(from);
      else if (role == 'U' || (role == 'a' && !held && writes && !opens_task))
        piece.wide[i] = load<Bundle<S, n>>(from).items();
    });
  }

  template <int n> TX_FN void deliver(const Piece<T, n>& piece, Column column) const {
    each_operand([&](int i, char role) {
      char* to = address(i, role, column);
      if (role == 'w' || role == 'u') store(to, Bundle<T, n>::of(piece.written[i]));
      else if (role == 'U' || (role == 'a' && !held)) store(to, Bundle<S, n>::of(piece.wide[i]));
    });
  }

  template <class F> TX_FN void each_round(Column first, Column end, int n, F f) const {
#pragma unroll
    for (int round = 0; round < rounds; ++round)
      if (const Column column = first + (round * team.lanes + team.lane) * n; column < end)
        f(round, column);
  }

  TX_FN void open(i64 row, bool is_last) {
    index = row;
    length = min(params.shape.length, params.shape.elements - index * params.shape.length);
    if constexpr (held) {
      each_round(0, length, width, [&](int round, Column column) {
        each_operand([&](int i, char role) {
          if (role != 'h') return;
          pieces[round].read[i] = load<Bundle<T, width>>(address(i, role, column));
          if (!is_last) ptx::prefetch(address(i, role, column) + operand(i).strides[0]);
        });
      });
    } else {
      head = -1;
      u32 low_bits = 0;
      each_operand([&](int i, char role) {
        if (head < 0) head = -u64(address(i, role, 0)) % 16 / sizeof(T);
        low_bits |= u64(address(i, role, head));
      });
      head = low_bits % 16 ? length : min(head, length);
      tail = length - (length - head) % width;
    }
  }

  TX_FN void close() const {
    each_round(0, held ? length : 0, width, [&](int round, Column column) {
      each_operand([&](int i, char role) {
        if (role == 'a')
          store(address(i, role, column), Bundle<S, width>::of(pieces[round].wide[i]));
      });
    });
  }

  template <bool writes, int n, class F>
  TX_FN void visit(Piece<T, n> (&some)[rounds], Column first, Column end, F f) const {
    if constexpr (!held)
      each_round(first, end, n,
                 [&](int round, Column column) { fetch(some[round], column, writes); });
    each_round(first, end, n, [&](int round, Column column) {
      if constexpr (held) fetch(some[round], column, writes);
#pragma unroll
      for (int item = 0; item < n; ++item) f(PlaceInRow<T, n, held>{some[round], item});
      if constexpr (writes) deliver(some[round], column);
    });
  }

  template <bool writes, int n, class F, class G>
  TX_FN void stream(Column first, Column end, F f, G after_rounds) const {
#pragma unroll 1
    for (; first < end; first += rounds * team.lanes * n) {
      Piece<T, n> some[rounds] = {};
      visit<writes>(some, first, end, f);
      after_rounds();
    }
  }

  template <bool writes, class F, class G> TX_FN void pass(F f, G after_rounds) const {
    stream<writes, width>(head, tail, f, after_rounds);
#pragma unroll 1
    for (int side = 0; side < 2; ++side)
      stream<writes, 1>(side ? tail : 0, side ? length : head, f, after_rounds);
  }

  template <class F> TX_FN void each(F f) const {
    if constexpr (held) visit<true>(pieces, 0, length, f);
    else pass<true>(f, [] {});
  }

  template <class Monoid, class F> TX_FN auto fold(F f) const {
    constexpr int n = decltype(as_pack(f(PlaceInRow<T, width, held>{pieces[0], 0})))::kFields;
    Pack<S, n> totals;
    for (S& total : totals.field) total = Monoid::template identity<S>();
    const auto take = [&](auto at) {
      const Pack<S, n> terms = as_pack(f(at));
#pragma unroll
      for (int k = 0; k < n; ++k) totals.field[k] = Monoid::apply(totals.field[k], terms.field[k]);
    };
    if constexpr (held) {
      visit<false>(pieces, 0, length, take);
      return unpacked(team.all_reduce<Monoid>(totals));
    } else {
      Pack<double, n> result;
      for (double& field : result.field) field = Monoid::template identity<double>();
      pass<false>(take, [&] {
#pragma unroll
        for (int k = 0; k < n; ++k) {
          result.field[k] = Monoid::apply(result.field[k], double(totals.field[k]));
          totals.field[k] = Monoid::template identity<S>();
        }
      });
      return unpacked(team.all_reduce<Monoid>(result));
    }
  }

  template <class U> TX_FN U get(int i, i64 at) const { return start<U>(i, index)[at]; }
  template <class U> TX_FN void put(int i, i64 at, U x) const {
    if (team.lane == 0) start<U>(i, index)[at] = x;
  }
  TX_FN S element(int i, i64 at) const { return cast<S>(get<T>(i, at)); }
  TX_FN void set_element(int i, i64 at, S x) const {
    team.sync();  // another lane may have written it
    put(i, at, cast<T>(x));
  }
};

template <Name name, class... All> constexpr auto find_row_kernel(List<All...>) {
  return FirstOf<Candidate<name == All::name, All>...>{};
}

template <bool, Name name, class T, int width, int rounds, bool held, int max_lanes> struct Rows {
  using Kernel = decltype(find_row_kernel<name>(RowKernels{}));
  using Given = Arguments<RowJob<typename Kernel::Params>, false, 0>;
  static constexpr Bounds kBounds = {max_lanes, 1};

  // Otherwise a task is one row, and no loop holds on to registers.
  static constexpr bool accumulates() {
    for (const char role : Kernel::roles)
      if (role == 'a') return true;
    return false;
  }

  static TX_FN void run(const Given& given) {
    const auto& params = given.job.params;
    const int bits = given.job.lane_bits, lanes = 1 << bits;
    const i64 task = i64(blockIdx.x) * (blockDim.x >> bits) + (threadIdx.x >> bits);
    const i64 first = accumulates() ? task * params.shape.rows_per_task : task;
    if (first >= params.shape.rows) return;
    const i64 end =
        accumulates() ? min(first + params.shape.rows_per_task, params.shape.rows) : task + 1;
    Row<Kernel, T, width, rounds, held> row{params, {lanes, int(threadIdx.x) & (lanes - 1)}, task};
#pragma unroll 1
    for (i64 index = first; index < end; ++index) {
      row.open(index, index + 1 == end);
      Kernel::run(row, params);
    }
    row.close();
  }
};

TX_END
