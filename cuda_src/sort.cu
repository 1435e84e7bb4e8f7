// Stable sorts, and searches. Elements move with their bits, and compare by their keys.
#include "walk.h"
// After the prelude:
#include "_scalar/sort_key.h"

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

// A bitonic network in shared memory on pieces of 2^bits elements: whole rows, or the tiles of a
// long one. Each delivers its first `kept`, so repeating it on those selects the best of a row.
template <bool, class T> struct SortTiles {
  using Given = Arguments<SortJob, false, 0>;
  using Key = KeyOf<T>;

  struct Origin { i64 row, tile, column; };

  static TX_FN Origin origin(const SortJob& job, int slot) {
    if (job.tiles > 1) {
      const u32 row = blockIdx.x / u32(job.tiles), tile = blockIdx.x - row * u32(job.tiles);
      return {row, tile, i64(tile) * kTile + slot};
    }
    return {(i64(blockIdx.x) * kTile + slot) >> job.bits, 0, slot & ((1 << job.bits) - 1)};
  }

  static TX_FN void run(const Given& given) {
    __shared__ Key keys[kTile];
    __shared__ u16 slots[kTile];
    const SortJob& job = given.job;
    const i64 rows_left = job.rows - origin(job, 0).row;
    const int used = min<i64>(kTile, rows_left << job.bits), span = 1 << job.bits;
    for (int slot = threadIdx.x; slot < used; slot += kThreads) {
      const Origin at = origin(job, slot);
      const bool inside = at.column < job.length;
      keys[slot] = inside ? ordered_key<T>(job, at.row * job.length + at.column) : highest<Key>();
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
    for (int slot = threadIdx.x; slot < used; slot += kThreads) {
      const Origin from = origin(job, slots[slot]);
      const int rank = slot & (span - 1);
      if (rank < job.kept && from.column < job.length)
        deliver<T>(job, from.row, from.column, from.tile * job.kept + rank);
    }
  }
};

// One pass of a radix sort, on the 8 bits from `bits`. A first launch counts each digit in each
// tile; once those counts are running totals, a second moves the elements.
template <bool, class T> struct SortDigits {
  using Given = Arguments<SortJob, false, 0>;
  static constexpr int kRounds = kTile / kThreads, kDigits = 256;
  static_assert(kDigits == kThreads);

  static TX_FN void run(const Given& given) {
    __shared__ int counts[kWarps][kDigits];
    __shared__ i64 starts[kDigits];
    const SortJob& job = given.job;
    const int thread = threadIdx.x, warp = thread / kWarp, lane = thread % kWarp;
    const u32 row = blockIdx.x / u32(job.tiles), tile = blockIdx.x - row * u32(job.tiles);
    const i64 first = i64(tile) * kTile + warp * (kRounds * kWarp) + lane;
    int digits[kRounds], ranks[kRounds];
#pragma unroll
    for (int j = 0; j < kRounds; ++j) {
      digits[j] = kDigits;
      if (first + j * kWarp >= job.length) continue;
      const KeyOf<T> key = ordered_key<T>(job, row * job.length + first + j * kWarp);
      digits[j] = ((key ^ kSignBits<T>) >> job.bits) & (kDigits - 1);
    }
    for (int digit = lane; digit < kDigits; digit += kWarp) counts[warp][digit] = 0;
#pragma unroll
    for (int j = 0; j < kRounds; ++j) {
      __syncwarp();
      const u32 peers = __match_any_sync(kWholeWarp, digits[j]);
      const bool inside = digits[j] < kDigits;
      ranks[j] = (inside ? counts[warp][digits[j]] : 0) + __popc(peers & ((1u << lane) - 1));
      __syncwarp();
      if (inside && peers >> lane == 1) counts[warp][digits[j]] = ranks[j] + 1;
    }
    __syncthreads();

    int total = 0;
    for (int each = 0; each < kWarps; ++each) {
      const int count = counts[each][thread];
      counts[each][thread] = total, total += count;
    }
    i64* const counted = job.counts + (i64(row) * kDigits + thread) * job.tiles + tile;
    if (!job.moves) {
      *counted = total;
      return;
    }
    starts[thread] = *counted - total;
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kRounds; ++j)
      if (digits[j] < kDigits)
        deliver<T>(job, row, first + j * kWarp,
                   starts[digits[j]] + counts[warp][digits[j]] + ranks[j]);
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
