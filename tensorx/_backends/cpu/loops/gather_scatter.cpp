// Gathers, scatters and compacts. Indices are checked as they are read, because another thread
// may have changed them since the caller looked.
#include "memory.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/cast.h"

TX_BEGIN

namespace {

// At least `size` if it is out of range.
TX_FN u64 position(const char* index, i64 size) {
  const i64 given = load<i64>(index);
  return given + (size & given >> 63);
}

// The rows to come are known, so they are fetched while this one is moved.
template <bool writes> TX_FN void prefetch_row(const IndexJob& job, i64 row, i64 bytes) {
  const i64 ahead = row + (bytes > 256 ? 2 : 12);
  if (ahead >= job.rows) return;
  const char* start = job.indexed.data + ahead * job.indexed.row +
                      position(job.index.data + ahead * job.index.row, job.size) * job.step;
  for (i64 offset = 0; offset < min<i64>(bytes, 1024); offset += 64)
    __builtin_prefetch(start + offset, writes);
}

// Calls one(indexed, direct) for each element, or many(indexed, direct) for adjacent ones.
template <class Indexed, class Direct, bool writes, class One, class Many>
TX_FN bool visit(const IndexJob job, One one, Many many) {
  const u64 size = job.size;
  const bool whole_rows = job.index.column == 0 && job.indexed.column == sizeof(Indexed) &&
                          job.direct.column == sizeof(Direct);
  const bool dense = job.step == sizeof(Indexed) && job.indexed.column == 0 &&
                     job.direct.column == sizeof(Direct) && job.index.column == sizeof(i64);
  for (i64 row = 0; row < job.rows; ++row) {
    char* indexed = job.indexed.data + row * job.indexed.row;
    char* direct = job.direct.data + row * job.direct.row;
    const char* index = job.index.data + row * job.index.row;
    if (whole_rows) {
      const u64 place = position(index, size);
      if (place >= size) return false;
      prefetch_row<writes>(job, row, job.columns * sizeof(Indexed));
      many(indexed + place * job.step, direct);
      continue;
    }
    const auto follow = [&](i64 step, i64 indexed_step, i64 direct_step, i64 index_step) TX_LAMBDA {
      const auto next = [&]() TX_LAMBDA {
        u64 place = load<i64>(index);
        if (__builtin_expect(place >= size, 0) && (place = position(index, size)) >= size)
          return false;
        one(indexed + place * step, direct);
        indexed += indexed_step, direct += direct_step, index += index_step;
        return true;
      };
      i64 left = job.columns;
      for (; left >= 8; left -= 8) {
        // Among scattered accesses the processor is slow to notice these two streams.
        __builtin_prefetch(index + 128 * index_step);
        __builtin_prefetch(direct + 256 * direct_step);
        TX_UNROLL for (int i = 0; i < 8; ++i)
          if (!next()) return false;
      }
      for (; left; --left)
        if (!next()) return false;
      return true;
    };
    if (!(dense ? follow(sizeof(Indexed), 0, sizeof(Direct), sizeof(i64))
                : follow(job.step, job.indexed.column, job.direct.column, job.index.column)))
      return false;
  }
  return true;
}

template <class T, bool writes> bool move(const IndexJob* job) {
  const i64 bytes = job->columns * sizeof(T);
  return visit<T, T, writes>(
      *job,
      [](char* indexed, char* direct) TX_LAMBDA {
        store(writes ? indexed : direct, load<T>(writes ? direct : indexed));
      },
      [=](char* indexed, char* direct) TX_LAMBDA {
        copy_bytes(writes ? indexed : direct, writes ? direct : indexed, bytes);
      });
}

template <class Target, class Source, auto f> bool combine(const IndexJob* job) {
  const i64 columns = job->columns;
  const auto one = [](char* target, const char* source) TX_LAMBDA {
    *(Target*)target = f(*(Target*)target, cast<Target>(*(const Source*)source));
  };
  return visit<Target, Source, true>(*job, one, [=](char* target, char* source) TX_LAMBDA {
    _Pragma("GCC ivdep") for (i64 i = 0; i < columns; ++i)
      one(target + i * sizeof(Target), source + i * sizeof(Source));
  });
}

constexpr auto kAdd = [](auto a, auto b) TX_LAMBDA { return add(a, b); };
constexpr auto kMultiply = [](auto a, auto b) TX_LAMBDA {
  if constexpr (ComplexValued<decltype(a)>) {
    // GCC fuses what it recognises as a complex product, even with contraction off.
    using V = Vec<double, 2>;
    const V first = opaque(V{a.re, a.im} * b.re), second = opaque(V{a.im, a.re} * b.im);
    return Complex<double>{first[0] - second[0], first[1] + second[1]};
  } else {
    return multiply(a, b);
  }
};
constexpr auto kMaximum = [](auto a, auto b) TX_LAMBDA { return maximum(a, b); };
constexpr auto kMinimum = [](auto a, auto b) TX_LAMBDA { return minimum(a, b); };

template <class T> IndexLoop combining(const char* name) {
  if constexpr (Integer<T> || Floating<T>) {
    if (strcmp(name, "maximum") == 0) return combine<T, T, kMaximum>;
    if (strcmp(name, "minimum") == 0) return combine<T, T, kMinimum>;
  }
  if constexpr (Integer<T> || Floating<T> || ComplexValued<T>) {
    using Source = Choose<Integer<T>, Unsigned<sizeof(T)>, T>;
    using Target = Choose<Integer<T>, Source, Choose<Floating<T>, double, Complex<double>>>;
    if (strcmp(name, "add") == 0) return combine<Target, Source, kAdd>;
    if (strcmp(name, "multiply") == 0) return combine<Target, Source, kMultiply>;
  }
  return nullptr;
}

// A bit for each of up to 64 bools.
TX_FN u64 true_bits(const char* mask, i64 count) {
  using V = Vec<u8>;
  u64 bits = 0;
  for (i64 i = 0; i < min<i64>(count, 64); i += kVectorBytes) {
    const V bytes = count >= 64 ? load<V>(mask + i)
                                : load_part<V>(mask + i, min<i64>(count - i, kVectorBytes));
    bits |= lane_bits(bytes != 0) << i;
  }
  return bits;
}

// Stores the elements of one vector whose bits are set. False if there is no such instruction.
template <class T> TX_FN bool store_chosen(char* to, Vec<u8> x, u64 bits) {
#if defined(__AVX512F__) && !defined(__SANITIZE_ADDRESS__)
  const auto lanes = bit_cast<__m512i>(x);
  if constexpr (sizeof(T) == 1) _mm512_mask_storeu_epi8(to, bits, lanes);
  if constexpr (sizeof(T) == 2) _mm512_mask_storeu_epi16(to, bits, lanes);
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_epi32(to, bits, lanes);
  if constexpr (sizeof(T) == 8) _mm512_mask_storeu_epi64(to, bits, lanes);
  return sizeof(T) <= 8;
#elif defined(__AVX2__) && !defined(__SANITIZE_ADDRESS__)
  if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
    using V = Vec<Unsigned<sizeof(T)>>;
    const V signs = splat<V>(bits) << (8 * sizeof(T) - 1 - lane_numbers<V>());
    if constexpr (sizeof(T) == 4)
      _mm256_maskstore_epi32((int*)to, bit_cast<__m256i>(signs), bit_cast<__m256i>(x));
    else
      _mm256_maskstore_epi64((long long*)to, bit_cast<__m256i>(signs), bit_cast<__m256i>(x));
  }
  return sizeof(T) == 4 || sizeof(T) == 8;
#else
  return false;
#endif
}

// The index is a mask. What it leaves out is not stored again: another thread may be writing there.
template <class T> bool move_where(const IndexJob* given) {
  const IndexJob job = *given;
  constexpr i64 lanes = kVectorBytes / sizeof(T);
  const i64 step = job.indexed.column, source_step = job.direct.column;
  const bool dense = step == sizeof(T) && (source_step == 0 || source_step == sizeof(T));
  for (i64 row = 0; row < job.rows; ++row) {
    char* target = job.indexed.data + row * job.indexed.row;
    const char* source = job.direct.data + row * job.direct.row;
    const char* mask = job.index.data + row * job.index.row;
    if (job.index.column == 0 && !*mask) continue;
    i64 done = 0;
    if (job.index.column == 0 || job.index.column == 1) {
      T repeated[lanes];
      for (T& each : repeated) each = load<T>(source);
      for (; done + 64 <= job.columns; done += 64) {
        u64 bits = job.index.column ? true_bits(mask + done, 64) : ~0ull;
        if (dense && bits) {
          bool stored = false;
          TX_UNROLL for (i64 i = 0; i < 64; i += lanes) {
            const void* from = source_step ? source + (done + i) * sizeof(T) : (char*)repeated;
            stored = store_chosen<T>(target + (done + i) * step, load<Vec<u8>>(from), bits >> i);
          }
          if (stored) continue;
        }
        for (; bits; bits &= bits - 1) {
          const i64 i = done + __builtin_ctzll(bits);
          store(target + i * step, load<T>(source + i * source_step));
        }
      }
    }
    T unused;  // takes the other stores, which spares a branch that cannot be predicted
    for (; done < job.columns; ++done) {
      char* const places[] = {(char*)&unused, target + done * step};
      store(places[mask[done * job.index.column] != 0], load<T>(source + done * source_step));
    }
  }
  return true;
}

#if defined(__AVX512F__)
// Stores whole vectors, and so up to 64 elements, of which those with a bit set come first.
template <class T, bool positions>
TX_FN void compress(T* out, const T* source, i64 start, u64 bits) {
  using Word = Choose<(sizeof(T) > 8), u64, T>;
  using V = Vec<Choose<sizeof(Word) == 8, u64, u32>>;
  constexpr int words = sizeof(T) / sizeof(Word), step = kLanes<V> / words;
  TX_UNROLL for (int i = 0; i < 64; i += step, bits >>= step) {
    const u32 own = bits & ((1 << step) - 1), mask = words == 1 ? own : 3 * _pdep_u32(own, 0x55);
    const auto x = bit_cast<__m512i>(positions
                                         ? lane_numbers<V>() + Lane<V>(start + i)
                                         : load_as<V, Word>((const char*)(source + start + i)));
    // Merged into x, because the zeroing form waits for its destination on some processors.
    const auto chosen = sizeof(T) < 8 ? _mm512_mask_compress_epi32(x, mask, x)
                                      : _mm512_mask_compress_epi64(x, mask, x);
    store(out, narrow<Word>(bit_cast<V>(chosen)));
    out += __builtin_popcount(own);
  }
}
#endif

template <class T, bool positions> void compact_sized(const CompactJob job) {
  T* out = (T*)job.out;
  T* const full = out + job.room;
  const T* source = (const T*)job.source;
  for (i64 start = job.begin; start < job.end; start += 64) {
    const bool whole = job.end - start >= 64;
    const char* flags = job.mask + start;
    u64 bits = whole ? true_bits(flags, 64) : true_bits(flags, job.end - start);
    if (!bits) continue;
    const int count = __builtin_popcountll(bits);
    if (count > full - out) break;
    if (!positions && count == 64) {
      TX_UNROLL for (u64 at = 0; at < 64 * sizeof(T); at += kVectorBytes)
        store((char*)out + at, load<Vec<u8>>((const char*)(source + start) + at));
      out += 64;
      continue;
    }
#if defined(__AVX512F__)
    if (whole && full - out >= 64 && count > (sizeof(T) > 8 ? 12 : 4)) {
      compress<T, positions>(out, source, start, bits);
      out += count;
      continue;
    }
#endif
    for (; bits; bits &= bits - 1) {
      if constexpr (positions) *out++ = start + __builtin_ctzll(bits);
      else store(out++, load<T>(source + start + __builtin_ctzll(bits)));
    }
  }
  memset((char*)out, 0, (full - out) * sizeof(T));
}

}  // namespace

IndexLoop find_gather(int itemsize) {
  return by_size(itemsize, []<class T>(T) -> IndexLoop { return move<T, false>; });
}

IndexLoop find_scatter(const char* name, int dtype) {
  return [=]<class... T>(List<T...>) {
    constexpr int sizes[] = {sizeof(T)...};
    constexpr IndexLoop (*finders[])(const char*) = {combining<T>...};
    if (strcmp(name, "where") == 0)
      return by_size(sizes[dtype], []<class U>(U) -> IndexLoop { return move_where<U>; });
    if (strcmp(name, "copy") != 0) return finders[dtype](name);
    return by_size(sizes[dtype], []<class U>(U) -> IndexLoop { return move<U, true>; });
  }(Elements{});
}

int64_t count_true(const char* mask, int64_t size) {
  i64 count = 0;
  for (; size >= 64; size -= 64, mask += 64) count += __builtin_popcountll(true_bits(mask, 64));
  return count + __builtin_popcountll(true_bits(mask, size));
}

void compact(const CompactJob* job) {
  if (!job->source) return compact_sized<u64, true>(*job);
  by_size(job->itemsize, [=]<class T>(T) { compact_sized<T, false>(*job); });
}

TX_END
