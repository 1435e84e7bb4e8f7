// What the C++ loops offer to Cython: one table of them for each instruction set.
#pragma once

#include <stdint.h>

#include "../../scalar/reduce_options.h"

// A rectangle of elements. Strides are in bytes.
struct Tile {
  char* data;
  int64_t row, column;
};

// An elementwise loop over whole vectors of `lanes` elements. Each input advances by its step in
// bytes, which is 0 for a repeated value. `stream` asks for stores that bypass the caches.
// One more input follows the true ones, and is only prefetched.
struct MapKernel {
  const char* name;
  void (*body)(char* out, const char* const* inputs, const int64_t* steps, int64_t vectors,
               bool stream);
  uint8_t dtype;  // the one that it is found by
  uint8_t lanes, arity;
  uint8_t dtypes[4], itemsizes[4];  // the output, then the inputs
  uint8_t effort;                   // about how many times dearer than moving the data
  // A whole tile, as `Loops::map` takes it, with ordinary stores. Null unless the kernel is cheap.
  void (*rows)(const Tile* tiles, int64_t rows, int64_t columns) = nullptr;
};

// `states` holds one running state for each of several results, in a layout of the kernel's own.
// It needs `state_size` bytes each for a multiple of 64 results, and 64-byte alignment. Unless the
// kernel is positional, the states of each 64 bytes of results lie together, in order.
// In `absorb` the tile's columns are adjacent in memory. Element i of a result's share of the
// tile has the position `index + i * index_step`, which is what an arg-reduction reports.
struct ReduceKernel {
  typedef void (*Absorb)(char* states, Tile tile, int64_t rows, int64_t columns, int64_t index,
                         int64_t index_step, const ReduceOptions*);
  const char* name;
  uint8_t dtype, result_dtype, state_size;
  void (*start)(char* states, int64_t count, const ReduceOptions*);
  Absorb absorb_rows;     // a result for each row
  Absorb absorb_columns;  // a result for each column
  void (*merge)(char* states, const char* later, int64_t count, const ReduceOptions*);
  // May write up to a multiple of 64 results.
  void (*finish)(char* results, const char* states, int64_t count, const ReduceOptions*);
  uint8_t effort = 1;       // about how many times dearer than a sum
  bool positional = false;  // whether it uses the positions
};

// Runs down the columns of a tile, with states as above. A null `out.data` only updates them.
struct ScanKernel {
  typedef void (*Sweep)(char* states, Tile out, Tile in, int64_t rows, int64_t columns);
  const char* name;
  uint8_t dtype, state_size;
  void (*start)(char* states, int64_t count);
  Sweep sweep;          // for adjacent columns
  Sweep sweep_strided;  // one column after another, with any strides
  // An exclusive scan of the states, with the merge of all of them in `total`.
  // Null if segments of a line cannot be totalled apart.
  void (*carry)(char* states, int64_t count, char* total);
  // Whether `sweep_strided` is the faster for a line of adjacent elements. Then state i begins at
  // i * state_size.
  bool follows_lines = false;
};

// `batch` products c = a b, or c += a b. The elements of a row are adjacent, but `multiply` takes
// any strides in a.
struct ProductJob {
  Tile a, b, c;
  int64_t m, n, k;
  int64_t b_panel;  // from one group of `panel_width` columns of b to the next
  int64_t batch, a_batch, b_batch, c_batch;
  bool accumulate;
  bool streams_b = false;  // whether the next job takes the k rows of b that follow these
};

struct ProductKernel {
  const char* name;  // of the semiring
  uint8_t dtype;
  int panel_width;
  void (*multiply)(const ProductJob*);
  void (*dot)(const ProductJob*);  // b is given transposed, and c may have any strides
  void (*combine)(char* into, const char* from, int64_t count);  // the semiring's addition
  // Runs the tile's arithmetic on registers alone, and returns the number of operations.
  double (*spin)(int64_t rounds);
};

// Products of bfloat16, two steps of the depth at once and with the bits of float32's kernel.
// Packing takes adjacent columns, and gives false if a number is so small that the processor might
// flush a sum to zero.
struct PairKernel {
  bool (*pack_a)(Tile to, Tile from, int64_t rows, int64_t depth);
  bool (*pack_b)(char* to, Tile from, int64_t depth, int64_t columns, int64_t panel_bytes);
  void (*multiply)(const ProductJob*);
};

inline constexpr int64_t kWorkspaceBytes = 672 << 10;

// Writes the first `kept` of a line's sorted elements, and their positions. Either may be null.
struct SortJob {
  char *values, *indices;
  const char* source;
  int64_t length, kept;
  bool descending;
  int64_t candidates;  // if not 0, selects among so many at a time: at least 2 * kept + 64
  char* workspaces;       // kWorkspaceBytes for each part of the team
  // 16 bytes for each candidate of each part; or else 8 an element, and 16 unless all are kept.
  char* words;
};

struct SortKernel {
  void (*sort)(const SortJob*, int parts);  // more than one part needs the lead of phases.h
  int short_line;  // the longest for the next, which takes lines end to end and needs no scratch
  void (*sort_short)(const SortJob*, int64_t lines);
  void (*search)(char* out, const char* table, int64_t size, const char* wanted, int64_t count,
                 bool right);
};

// Pairs each element of `direct` with the one that lies index * step beyond that of `indexed`.
struct IndexJob {
  Tile indexed, direct, index;
  int64_t rows, columns;
  int64_t size, step;
};
typedef bool (*IndexLoop)(const IndexJob*);  // stops with false at an index outside [-size, size)

// Fills `room` elements from the places between `begin` and `end` at which the mask is true.
struct CompactJob {
  char* out;
  const char *mask, *source;  // with no source, the places themselves
  int64_t begin, end, room;
  int itemsize;
};

struct FusedPlan {
  int64_t tasks, scratch_bytes;
  double nanoseconds;  // for one thread
  // Whether the caller does all the tasks itself, with one scratch, and leads the phases of phases.h.
  // It holds the GIL between them, so all long work belongs in a phase.
  bool phased = false;
};

// A kernel that walks its operands itself. No result depends on which thread does a task.
struct FusedKernel {
  const char* name;
  uint8_t dtype;
  FusedPlan (*plan)(const void* params);
  void (*work)(const void* params, int64_t begin, int64_t end, char* scratch);
};

struct Loops {
  // The lookups give null if there is no kernel for exactly that dtype.
  const MapKernel* (*find_map)(const char* name, int dtype);
  const MapKernel* (*find_cast)(int to, int from);
  const ReduceKernel* (*find_reduce)(const char* name, int dtype);
  const ScanKernel* (*find_scan)(const char* name, int dtype);
  const ProductKernel* (*find_product)(const char* name, int dtype);
  // The tiles are the output and the inputs. Columns are adjacent, or in an input repeated.
  void (*map)(const MapKernel*, const Tile* tiles, int64_t rows, int64_t columns, bool stream);
  // Also prefetches a tile of the same size, which a later kernel will use.
  void (*map_and_fetch)(const MapKernel*, const Tile* tiles, int64_t rows, int64_t columns,
                        bool stream, const Tile* ahead);
  void (*fence)();  // after streaming, before another thread reads
  void (*copy)(Tile to, Tile from, int64_t rows, int64_t columns, int itemsize);  // any strides
  uint64_t (*read)(const char* data, int64_t bytes);  // as fast as it can, to measure bandwidth
  const SortKernel* (*find_sort)(int dtype);
  IndexLoop (*find_gather)(int itemsize);
  IndexLoop (*find_scatter)(const char* name, int source_dtype);
  int64_t (*count_true)(const char* mask, int64_t size);
  void (*compact)(const CompactJob*);
  const FusedKernel* (*find_fused)(const char* name, int dtype);
  // As that of float32, but b in `multiply` and a in `dot` have this 16-bit dtype.
  const ProductKernel* (*find_widening_product)(const char* name, int dtype);
  const PairKernel* (*find_pairs)();  // null unless that is the faster on this processor
};

// The table of that instruction set, or null if this processor cannot run it.
const Loops* loops_for(const char* instruction_set);
