// Sorts, selects and searches elements through their keys.
#include "sort_few.h"
#include "sort_words.h"
// After the vector overloads:
#include "../../scalar/sort_key.h"

TX_BEGIN

namespace {

template <class T> struct Keys {
  using Key = KeyOf<T>;
  using V = Vec<Key>;
  const RawBits<T>* elements;
  Key flip;  // all ones for a falling order

  TX_FN Key operator()(i64 i) const { return sort_key<T>(Key(elements[i])) ^ flip; }
  TX_FN V vector(i64 i) const {
    return sort_key<T>(load_as<V, RawBits<T>>((const char*)(elements + i))) ^ flip;
  }
  // Of `count` elements, and then the greatest key.
  TX_FN V padded(i64 i, i64 count) const {
    const V bits = load_as<V, RawBits<T>>((const char*)(elements + i), count);
    return select(first_lanes<V>(count), sort_key<T>(bits) ^ flip, highest<V>());
  }
};

// Calls f(start, count) for whole vectors, and then for what is left.
template <class V, class F> TX_FN void by_vectors(i64 begin, i64 end, F f) {
  for (; begin + kLanes<V> <= end; begin += kLanes<V>) f(begin, kLanes<V>);
  if (begin < end) f(begin, end - begin);
}

// Keys forget the signs of zeros and the bits of NaNs, so those are copied again, in their order.
template <class T> void restore_ties(RawBits<T>* values, Keys<T> keys, i64 size, KeyOf<T> tie) {
  const Keys<T> sorted = {values, keys.flip};
  i64 place = prefix_end(0, size, [&](i64 i) { return sorted(i) < tie; });
  const i64 end = prefix_end(place, size, [&](i64 i) { return sorted(i) == tie; });
  by_segments(0, size, [&](i64 i, i64 last) TX_LAMBDA {
    for (; i < last && place < end; ++i) values[place] = keys.elements[i], place += keys(i) == tie;
  });
}

template <class T> void sort_values(const Team& team, const SortJob& job, Keys<T> keys) {
  using Key = KeyOf<T>;
  using V = Vec<Key>;
  const i64 size = job.length;
  RawBits<T>* const values = (RawBits<T>*)job.values;
  Key* const spare = (Key*)job.words;
  Key* const words = sizeof(T) == sizeof(Key) ? (Key*)values : spare + size;
  for (int part = 0; part < team.parts; ++part) team.workspace(part).flag = false;
  team.sweep(size, [=, &team](int part, i64 begin, i64 end) {
    V forgotten = {};
    by_vectors<V>(begin, end, [&](i64 i, i64 count) TX_LAMBDA {
      const V bits = load_as<V, RawBits<T>>((const char*)(keys.elements + i), count);
      const V key = sort_key<T>(bits);
      store_part((char*)(words + i), key ^ keys.flip, count * sizeof(Key));
      forgotten |= bits_of_key<T>(key) ^ bits;
    });
    team.workspace(part).flag |= any(forgotten != 0);
  });
  bool restores = false;
  for (int part = 0; part < team.parts; ++part) restores |= team.workspace(part).flag;
  sort_words(team, words, words, spare, size);
  team.sweep(size, [=](int, i64 begin, i64 end) {
    by_vectors<V>(begin, end, [=](i64 i, i64 count) TX_LAMBDA {
      const V key = load_part<V>((const char*)(words + i), count * sizeof(Key)) ^ keys.flip;
      store_part((char*)(values + i), narrow<RawBits<T>>(bits_of_key<T>(key)), count * sizeof(T));
    });
  });
  if constexpr (RealFloat<T>) {
    if (restores) restore_ties(values, keys, size, keys.flip);
    if (restores) restore_ties(values, keys, size, kNanKey<T> ^ keys.flip);
  }
}

// A word is a position under as much of its key as fits, which makes the sort stable. Words that
// tie on that part are sorted again by the next.
template <class T> struct Ranking {
  Keys<T> keys;
  int position_bits;
  u64 least;

  // Sorts the positions at(0) to at(size - 1) into `words`, by the last `bits` of key - least.
  template <class At>
  void sort(const Team& team, i64* words, i64* spare, i64 size, int bits, At at) const {
    const int shift = max(0, bits - (63 - position_bits));
    team.sweep(size, [=, *this](int, i64 begin, i64 end) {
      const u64 wanted = ~0ull >> (64 - max(bits, 1));
      _Pragma("GCC ivdep") for (i64 i = begin; i < end; ++i)
        words[i] = ((keys(at(i)) - least) & wanted) >> shift << position_bits | at(i);
    });
    sort_words(team, words, words, spare, size);
    if (shift) sort_ties(team, words, spare, size, shift);
  }

  void sort_again(const Team& team, i64* words, i64* spare, i64 size, int bits) const {
    const i64 mask = (1ll << position_bits) - 1;
    sort(team, words, spare, size, bits, [=](i64 i) { return words[i] & mask; });
  }

  void sort_ties(const Team& team, i64* words, i64* spare, i64 size, int bits) const {
    const auto ties = [=, *this](i64 a, i64 b) {
      return !((words[a] ^ words[b]) >> position_bits);
    };
    // A thread's share ends at the end of a run of equal keys.
    for (int part = team.parts - 1; part >= 0; --part) {
      const i64 start = team.share(size, part);
      team.workspace(part).end =
          part + 1 < team.parts ? team.workspace(part + 1).begin : size;
      team.workspace(part).begin = prefix_end(0, start, [&](i64 i) { return !ties(i, start); });
    }
    team.split(size, [&](int part, i64, i64) {
      const i64 end = team.workspace(part).end;
      InterruptPoller poller;
      for (i64 first = team.workspace(part).begin, last; first < end; first = last) {
        for (last = first + 1; last < end && ties(first, last); ++last) poller.after(1);
        poller.after(1);
        if (last - first > 1)
          sort_again(team.alone(part), words + first, spare + first, last - first, bits);
      }
    });
  }
};

// Keeps the first `kept` positions of a segment in `words`, which has room for `room` of them.
// Once that many are known, a vector of later elements seldom holds a better one.
template <class T> i64 select_best(const Team& team, const Ranking<T>& ranking, i64* words,
                                   i64 room, i64 kept, i64 begin, i64 end) {
  using V = typename Keys<T>::V;
  const Keys<T> keys = ranking.keys;
  const i64 mask = (1ll << ranking.position_bits) - 1;
  i64 count = 0, i = begin;
  InterruptPoller poller;
  const auto thin = [&] {
    ranking.sort_again(team, words, words + room, count, 8 * sizeof(T));
    count = min(count, kept);
  };
  by_segments(begin, min(end, begin + room), [&](i64, i64 last) TX_LAMBDA {
    for (; i < last; ++i) words[count++] = i;
  });
  while (i + kLanes<V> <= end) {
    thin();
    const V worst = splat<V>(keys(words[kept - 1] & mask));
    const i64 first = i, last = min<i64>(end, i + 16 * max<i64>(kPollWork, kept));
    for (; i + kLanes<V> <= last && count + kLanes<V> <= room; i += kLanes<V>) {
      __builtin_prefetch(keys.elements + i + 1024 / sizeof(T));
      for (u64 better = lane_bits(keys.vector(i) < worst); better; better &= better - 1)
        words[count++] = i + __builtin_ctzll(better);
    }
    poller.after(i - first);
  }
  if (count + end - i > room) thin();
  for (; i < end; ++i) words[count++] = i;
  thin();
  return count;
}

// Does one line without sorting it, unless it gives false.
template <class T> bool select_few(const SortJob& job, i64 line, bool bounds, bool alone) {
  const Keys<T> keys = {(const RawBits<T>*)job.source + line * job.length,
                        -KeyOf<T>(job.descending)};
  const auto emit = [&](i64 place, i64 position) TX_LAMBDA {
    place += line * job.kept;
    if (job.indices) ((i64*)job.indices)[place] = position;
    if (job.values) ((RawBits<T>*)job.values)[place] = keys.elements[position];
  };
  const bool samples = !bounds || job.kept >= 8;  // for fewer, the bound is about as quick
  if (samples && find_ordered(keys, job.length, job.kept, alone, emit)) return true;
  return bounds && find_few(keys, job.length, job.kept, emit);
}

template <class T> void sort_line(const SortJob* given, int parts) {
  const SortJob job = *given;
  const Team team = {parts, job.workspaces};
  const Keys<T> keys = {(const RawBits<T>*)job.source, -KeyOf<T>(job.descending)};
  if (!job.indices && job.kept == job.length) return sort_values(team, job, keys);
  const bool bounds = suits_few<Vec<KeyOf<T>>>(job.length, job.kept);
  if (2 * job.kept <= job.length && select_few<T>(job, 0, bounds, parts == 1)) return;

  Ranking<T> ranking = {keys, bit_width(job.length), u64(kSignBits<T>)};
  i64* words = (i64*)job.words;
  if (const i64 room = job.candidates) {
    team.split(job.length, [&](int part, i64 begin, i64 end) {
      team.workspace(part).found = select_best(team.alone(part), ranking, words + 2 * room * part,
                                               room, job.kept, begin, end);
    });
    i64 count = team.workspace(0).found;
    for (int part = 1; part < parts; count += team.workspace(part++).found)
      memmove(words + count, words + 2 * room * part, team.workspace(part).found * sizeof(i64));
    if (parts > 1)
      ranking.sort_again(team.alone(0), words, words + count, count, 8 * sizeof(T));
  } else {
    const auto range = team.range(job.length, keys);
    const u64 least = ranking.least = range.least, span = range.greatest - least;
    i64* const spare = words;
    words = job.kept == job.length ? (i64*)job.indices : spare + job.length;
    if (suits_counting(span, job.length))
      rank_by_counting(team, words, job.length, span + 1, [=](i64 i) { return keys(i) - least; });
    else ranking.sort(team, words, spare, job.length, bit_width(span), [](i64 i) { return i; });
  }
  team.sweep(job.kept, [=](int, i64 begin, i64 end) {
    const i64 mask = (1ll << ranking.position_bits) - 1;
    for (i64 i = begin; i < end; ++i) words[i] &= mask;
    if (job.indices && job.indices != (char*)words)
      memcpy(job.indices + begin * sizeof(i64), words + begin, (end - begin) * sizeof(i64));
    if (job.values)
      for (i64 i = begin; i < end; ++i) ((RawBits<T>*)job.values)[i] = keys.elements[words[i]];
  });
}

template <class T> inline constexpr int kShortLine = 4 * kLanes<Vec<KeyOf<T>>>;

// Each lane takes a line, and an element's rank is the number that precede it.
template <class T> void sort_short_lines(const SortJob* given, int64_t lines) {
  using V = Vec<KeyOf<T>>;
  const SortJob job = *given;
  const int length = job.length, kept = job.kept;
  if (length >= 48 && 8 * kept <= length) {
    static_assert(kShortLine<T> <= kMostFound);
    for (i64 line = 0; line < lines; ++line) select_few<T>(job, line, true, true);
    return;
  }
  V keys[kShortLine<T>], ranks[kShortLine<T>];
  RawBits<T> columns[kShortLine<T>][kLanes<V>] = {};
  by_vectors<V>(0, lines, [&](i64 first, i64 count) {
    const RawBits<T>* const source = (const RawBits<T>*)job.source + first * length;
    copy_tile({(char*)columns, sizeof columns[0], sizeof(T)},
              {(char*)source, sizeof(T), i64(length * sizeof(T))}, length, count, sizeof(T));
    for (int i = 0; i < length; ++i)
      keys[i] = Keys<T>{columns[i], -KeyOf<T>(job.descending)}.vector(0);
    for (int i = 0; i < length; ++i) {
      V rank = splat<V>(i);
      for (int earlier = 0; earlier < i; ++earlier) {
        const V passes = keys[i] < keys[earlier];
        rank += passes, ranks[earlier] -= passes;
      }
      ranks[i] = rank;
    }
    for (int line = 0; line < count; ++line) {
      u8 order[kShortLine<T>];
      for (int i = 0; i < length; ++i) order[ranks[i][line]] = i;
      const i64 start = (first + line) * kept;
      if (job.indices)
        for (int i = 0; i < kept; ++i) ((i64*)job.indices)[start + i] = order[i];
      if (job.values)
        for (int i = 0; i < kept; ++i)
          ((RawBits<T>*)job.values)[start + i] = columns[order[i]][line];
    }
  });
}

// Several searches step together, without branches, so that their loads overlap.
template <class T, int batch, bool right>
TX_FN void search_batch(i64* out, Keys<T> table, i64 size, Keys<T> wanted) {
  KeyOf<T> keys[batch];
  i64 places[batch] = {};
  const auto precedes = [&](i64 place, int i) TX_LAMBDA {
    return i64(right ? table(place) <= keys[i] : table(place) < keys[i]);
  };
  TX_UNROLL for (int i = 0; i < batch; ++i) keys[i] = wanted(i);
  for (i64 half; (half = size / 2); size -= half)
    TX_UNROLL for (int i = 0; i < batch; ++i) places[i] += half & -precedes(places[i] + half, i);
  TX_UNROLL for (int i = 0; i < batch; ++i) out[i] = places[i] + precedes(places[i], i);
}

template <class T, bool right>
void search_side(i64* out, Keys<T> table, i64 size, const RawBits<T>* wanted, i64 count) {
  constexpr int batch = 12;
  i64 i = 0;
  for (; i + batch <= count; i += batch)
    search_batch<T, batch, right>(out + i, table, size, {wanted + i, 0});
  for (; i < count; ++i) search_batch<T, 1, right>(out + i, table, size, {wanted + i, 0});
}

template <class T>
void search(char* out, const char* table, int64_t size, const char* wanted, int64_t count,
            bool right) {
  (right ? search_side<T, true> : search_side<T, false>)(
      (i64*)out, {(const RawBits<T>*)table, 0}, size, (const RawBits<T>*)wanted, count);
}

template <class T> constexpr SortKernel sort_kernel() {
  if constexpr (ComplexValued<T>) return {};
  else return {sort_line<T>, kShortLine<T>, sort_short_lines<T>, search<T>};
}

template <class... T> const SortKernel* kernel_among(List<T...>, int dtype) {
  static constinit const SortKernel kernels[] = {sort_kernel<T>()...};
  return &kernels[dtype];
}

}  // namespace

const SortKernel* find_sort(int dtype) { return kernel_among(Elements{}, dtype); }

TX_END
