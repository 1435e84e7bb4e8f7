// Stable sorts, selections and searches. Elements move with their bits, and compare by their keys.
#include "teams.h"
// After the prelude:
#include "_backends/scalar/sort_key.h"

TX_BEGIN

template <class T> TX_FN KeyOf<T> key_at(const char* elements, i64 i) {
  return sort_key<T>(KeyOf<T>(load<RawBits<T>>(elements + i * sizeof(T))));
}

template <class T> TX_FN KeyOf<T> ordered_key(const SortJob& job, i64 i) {
  return key_at<T>(job.source, i) ^ -KeyOf<T>(job.descending);
}

// Moves an element of a row to that place in the output, if that is kept.
template <class T> TX_FN void deliver(const SortJob& job, i64 row, i64 from, i64 to) {
  if (to >= job.out_length) return;
  const i64 source = row * job.length + from, target = row * job.out_length + to;
  if (job.values)
    store(job.values + target * sizeof(T), load<RawBits<T>>(job.source + source * sizeof(T)));
  if (job.indices) job.indices[target] = job.positions ? job.positions[source] : from;
}

// A bitonic network in shared memory, on rows that are padded to 2^bits elements.
template <bool, class T> struct SortTiles {
  using Given = Arguments<SortJob, false, 0>;
  using Key = KeyOf<T>;

  static TX_FN void run(const Given& given) {
    __shared__ Key keys[kTile];
    __shared__ u16 slots[kTile];
    const SortJob& job = given.job;
    const i64 first_row = i64(blockIdx.x) * kTile >> job.bits;
    const int used = min<i64>(kTile, (job.rows - first_row) << job.bits), span = 1 << job.bits;
    for (int slot = threadIdx.x; slot < used; slot += kThreads) {
      const i64 row = first_row + (slot >> job.bits), column = slot & (span - 1);
      keys[slot] =
          column < job.length ? ordered_key<T>(job, row * job.length + column) : highest<Key>();
      slots[slot] = slot;
    }
    for (int merged = 1; merged < span; merged *= 2) {
      for (int gap = merged; gap; gap /= 2) {
        __syncthreads();
        for (int pair = threadIdx.x; 2 * pair < used; pair += kThreads) {
          const int a = 2 * pair - (pair & (gap - 1)), b = a ^ (gap == merged ? 2 * gap - 1 : gap);
          const Key first = keys[a], second = keys[b];
          const u16 first_slot = slots[a], second_slot = slots[b];
          if (first > second || (first == second && first_slot > second_slot))
            keys[a] = second, keys[b] = first, slots[a] = second_slot, slots[b] = first_slot;
        }
      }
    }
    __syncthreads();
    for (int slot = threadIdx.x; slot < used; slot += kThreads)
      deliver<T>(job, first_row + (slot >> job.bits), slots[slot] & (span - 1), slot & (span - 1));
  }
};

inline constexpr int kDigits = 256;
static_assert(kDigits == kThreads);

// A block's tile of a long row. Each warp holds a segment of it, a round of 32 after another.
template <class T> struct RadixTile {
  static constexpr int kRounds = kRadixTile / kThreads;
  using Key = Unsigned<sizeof(KeyOf<T>)>;
  const SortJob& job;
  u32 row, tile;
  int size;
  RawBits<T> elements[kRounds];

  TX_FN explicit RadixTile(const SortJob& job)
      : job(job), row(blockIdx.x / u32(job.tiles)), tile(blockIdx.x - row * u32(job.tiles)),
        size(min<i64>(kRadixTile, job.length - first())) {
    const auto* from = reinterpret_cast<const RawBits<T>*>(job.source) + row * job.length + first();
#pragma unroll
    for (int j = 0; j < kRounds; ++j) elements[j] = has(j) ? from[slot(j)] : 0;
  }

  TX_FN i64 first() const { return i64(tile) * kRadixTile; }
  TX_FN bool has(int j) const { return slot(j) < size; }
  static TX_FN int slot(int j) {
    return (threadIdx.x / kWarp * kRounds + j) * kWarp + threadIdx.x % kWarp;
  }

  // Unsigned, and no wider than the element.
  TX_FN Key key(RawBits<T> element) const {
    const auto ordered = sort_key<T>(KeyOf<T>(element)) ^ -KeyOf<T>(job.descending);
    return Unsigned<sizeof(T)>(ordered ^ kSignBits<T>);
  }
};

TX_FN u32 earlier_lanes() { return (1u << threadIdx.x % kWarp) - 1; }

// The sum of the earlier threads' counts.
TX_FN int sum_before(int count) {
  return scan_lanes(0, count, Seat({8, false}), [](int& a, int b) { a += b; }).before;
}

// Delivers the first `kept` of each tile, unsorted but with equal keys in their order. It finds the
// last one's key a digit at a time.
template <bool, class T> struct SelectTiles {
  using Given = Arguments<SortJob, false, 0>;
  using Held = RadixTile<T>;
  using Key = typename Held::Key;
  static constexpr Bounds kBounds = {kThreads, sizeof(T) == 8 ? 1 : 2};

  static TX_FN void run(const Given& given) {
    __shared__ int counts[kDigits], chosen[2], warps[kWarps];
    const Held tile(given.job);
    const int thread = threadIdx.x, kept = min<i64>(given.job.kept, tile.size);
    Key keys[Held::kRounds], last = 0;
    int ties = kept;  // how many are still wanted of the keys that begin as `last` does
#pragma unroll
    for (int j = 0; j < Held::kRounds; ++j) keys[j] = tile.key(tile.elements[j]);
    counts[thread] = 0;
    __syncthreads();
#pragma unroll 1
    for (int shift = 8 * sizeof(T) - 8; shift >= 0; shift -= 8) {
      last <<= 8;
#pragma unroll
      for (int j = 0; j < Held::kRounds; ++j)
        if (const Key digit = keys[j] >> shift ^ last; tile.has(j) && digit < kDigits)
          atomicAdd(&counts[digit], 1);
      __syncthreads();
      const int count = counts[thread], before = sum_before(count);
      counts[thread] = 0;
      if (before < ties && ties <= before + count) chosen[0] = thread, chosen[1] = ties - before;
      __syncthreads();
      last |= chosen[0], ties = chosen[1];
    }

    // The low half of a rank counts lesser keys, and the high half equal ones.
    int ranks[Held::kRounds], total = 0;
#pragma unroll
    for (int j = 0; j < Held::kRounds; ++j) {
      const u32 less = __ballot_sync(kWholeWarp, tile.has(j) && keys[j] < last);
      const u32 equal = __ballot_sync(kWholeWarp, tile.has(j) && keys[j] == last);
      ranks[j] = total + __popc(less & earlier_lanes()) + (__popc(equal & earlier_lanes()) << 16);
      total += __popc(less) + (__popc(equal) << 16);
    }
    if (thread % kWarp == 0) warps[thread / kWarp] = total;
    __syncthreads();
    int before = 0;
    for (int warp = 0; warp < thread / kWarp; ++warp) before += warps[warp];
#pragma unroll
    for (int j = 0; j < Held::kRounds; ++j) {
      const int rank = before + ranks[j],
                to = keys[j] < last ? rank & 0xFFFF : kept - ties + (rank >> 16);
      if (tile.has(j) && keys[j] <= last && to < kept)
        deliver<T>(given.job, tile.row, tile.first() + tile.slot(j),
                   tile.tile * given.job.kept + to);
    }
  }
};

// One pass of a radix sort, on the 8 bits from `bits`. For rows of several tiles, a first launch
// counts each digit in each tile, and the second takes the running totals of those counts.
template <bool, class T, bool moves> struct SortDigits {
  using Given = Arguments<SortJob, false, 0>;
  using Held = RadixTile<T>;
  static constexpr int kRounds = Held::kRounds;

  static TX_FN int digit(const Held& tile, RawBits<T> element) {
    return tile.key(element) >> tile.job.bits & (kDigits - 1);
  }

  static TX_FN i64& counter(const Held& tile) {
    return tile.job.counts[(i64(tile.row) * kDigits + threadIdx.x) * tile.job.tiles + tile.tile];
  }

  static TX_FN void count(const Held& tile) {
    __shared__ int counts[kDigits];
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kRounds; ++j)
      if (tile.has(j)) atomicAdd(&counts[digit(tile, tile.elements[j])], 1);
    __syncthreads();
    counter(tile) = counts[threadIdx.x];
  }

  // Faster than __match_any_sync, which iterates once for each distinct value.
  static TX_FN u32 lanes_with(int digit) {
    u32 peers = kWholeWarp;
#pragma unroll
    for (int bit = 1; bit < kDigits; bit *= 2) {
      const u32 set = __ballot_sync(kWholeWarp, digit & bit);
      peers &= digit & bit ? set : ~set;
    }
    return peers;
  }

  // The tile is first sorted in shared memory, so that each digit's elements leave together.
  static TX_FN void move(const Held& tile) {
    __shared__ RawBits<T> sorted[kRadixTile];
    __shared__ u16 slots[kRadixTile], counts[kWarps][kDigits];
    __shared__ i64 shifts[kDigits];  // from a place in the tile to one in the row
    const SortJob& job = tile.job;
    const int thread = threadIdx.x, lane = thread % kWarp;
    const i64 end = job.tiles > 1 ? counter(tile) : 0;
    u16* own = counts[thread / kWarp];
    int ranks[kRounds];  // with the digit in the low byte
    for (int i = lane; i < kDigits; i += kWarp) own[i] = 0;
#pragma unroll
    for (int j = 0; j < kRounds; ++j) {
      const int value = tile.has(j) ? digit(tile, tile.elements[j]) : kDigits - 1;
      const u32 peers = lanes_with(value);
      __syncwarp();
      const int rank = own[value] + __popc(peers & earlier_lanes());
      __syncwarp();
      if (peers >> lane == 1) own[value] = rank + 1;
      ranks[j] = rank << 8 | value;
    }
    __syncthreads();

    int total = 0;
    for (const auto& warp : counts) total += warp[thread];
    int place = sum_before(total);
    shifts[thread] = job.tiles > 1 ? end - min(place + total, tile.size) : 0;
    for (auto& warp : counts) {
      const int count = warp[thread];
      warp[thread] = place, place += count;
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kRounds; ++j) {
      const int to = own[ranks[j] & 0xFF] + (ranks[j] >> 8);
      sorted[to] = tile.elements[j];
      if (job.indices) slots[to] = tile.slot(j);
    }
    __syncthreads();
    const i64* positions = job.positions + tile.row * job.length + tile.first();
#pragma unroll 1
    for (int first = thread; first < tile.size; first += 4 * kThreads) {
      i64 origins[4] = {};
#pragma unroll
      for (int j = 0; j < 4; ++j)
        if (const int i = first + j * kThreads; job.indices && i < tile.size)
          origins[j] = job.positions ? positions[slots[i]] : tile.first() + slots[i];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int i = first + j * kThreads;
        const i64 to = i + shifts[digit(tile, sorted[i])], target = tile.row * job.out_length + to;
        if (i >= tile.size || to >= job.out_length) continue;
        if (job.values) store(job.values + target * sizeof(T), sorted[i]);
        if (job.indices) job.indices[target] = origins[j];
      }
    }
  }

  static TX_FN void run(const Given& given) {
    if constexpr (moves) move(Held(given.job));
    else count(Held(given.job));
  }
};

template <bool, class T> struct Search {
  using Given = Arguments<SearchJob, false, 0>;

  static TX_FN void run(const Given& given) {
    const SearchJob& job = given.job;
    const i64 i = i64(blockIdx.x) * kThreads + threadIdx.x;
    if (i >= job.count) return;
    const KeyOf<T> wanted = key_at<T>(job.wanted, i);
    i64 begin = 0, end = job.size;
    while (begin < end) {
      const i64 middle = begin + (end - begin) / 2;
      const KeyOf<T> key = key_at<T>(job.table, middle);
      if (job.right ? key <= wanted : key < wanted) begin = middle + 1;
      else end = middle;
    }
    job.out[i] = begin;
  }
};

TX_END
