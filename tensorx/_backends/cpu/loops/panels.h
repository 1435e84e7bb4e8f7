// Cuts a matrix into panels of columns, and shares the work on them among the threads.
#pragma once

#include <sched.h>

#include "blocks.h"

TX_BEGIN

// Hands out parts of a kernel's scratch. With no scratch, it only adds up their sizes.
struct Arena {
  char* data = nullptr;
  i64 used = 0;

  TX_FN char* take(i64 bytes) {
    char* const part = data ? data + used : nullptr;
    used += whole_lines(bytes);
    return part;
  }
};

// Asks for room for only the rows of each panel from its diagonal down, and no spare.
struct LowerOnly {};

// Room for a matrix in which each panel is contiguous, and a spare panel that lies by columns.
// A lone tall panel only lies by columns, and is its own spare.
template <class T> struct Panels {
  static constexpr i64 size = sizeof(T), width = kPanelWidth<T>;
  i64 rows, columns, count = ceil_divide(columns, width);
  bool tall = rows > 8 * columns, lower_only = false;
  char *data, *spare;

  Panels(i64 rows, i64 columns, Arena& arena, Arena& temporary) : rows(rows), columns(columns) {
    if (count == 0 || lies_by_columns()) {
      data = spare = arena.take(spare_bytes());
    } else {
      data = arena.take(rows * ((count - 1) * kPanelBytes + pitch(count - 1)));
      spare = temporary.take(spare_bytes());
    }
  }

  Panels(i64 rows, i64 columns, Arena& arena, LowerOnly)
      : rows(rows), columns(columns), lower_only(true), spare(nullptr) {
    const bool whole = count == 0 || lies_by_columns();
    data = arena.take(whole ? spare_bytes() : offset(count - 1) + rows * pitch(count - 1));
  }

  // Of a panel's row 0, which may be left out.
  TX_FN i64 offset(i64 j) const {
    const i64 left_out = j * (j - 1) / 2 * width * kPanelBytes + j * width * pitch(j);
    return j * rows * kPanelBytes - lower_only * left_out;
  }
  TX_FN i64 spare_bytes() const { return width_of(0) * padded_row(rows * size); }
  TX_FN bool lies_by_columns() const { return tall && count == 1; }
  TX_FN i64 width_of(i64 j) const { return min(width, columns - j * width); }
  // Rows are aligned, unless that would waste much memory.
  TX_FN i64 pitch(i64 j) const {
    return tall ? width_of(j) * size : whole_lines(width_of(j) * size);
  }
  TX_FN MatrixView<T> operator[](i64 j) const {
    if (lies_by_columns()) return {data, rows, columns, size, padded_row(rows * size)};
    return {data + offset(j), rows, width_of(j), pitch(j)};
  }
  // The rows of a panel from its diagonal down.
  TX_FN MatrixView<T> lower(i64 j) const { return (*this)[j].from(j * width, 0); }

  // Makes panel j those columns of `a`, times `scale`.
  void fill(i64 j, const MatrixView<T>& a, RealOf<T> scale) const {
    const MatrixView<T> panel = (*this)[j];
    copy_matrix(panel, a.column_range(j * width, panel.columns));
    InterruptPoller poller;
    for (i64 i = 0; scale != 1 && i < rows; ++i, poller.after(width))
      for (i64 k = 0; k < panel.columns; ++k) panel(i, k) = panel(i, k) * T{scale};
  }

  // Copies part of a panel to the room, or else the spare. Zeros fill each column's last vector.
  // The part may be there already.
  MatrixView<T> by_columns(const MatrixView<T>& part, char* room) const {
    const i64 bytes = part.rows * size;
    const MatrixView<T> to{room ? room : spare, part.rows, part.columns, size, padded_row(bytes)};
    const i64 rest = bytes % kVectorBytes;
    for (i64 j = 0; rest && j < to.columns; ++j) {
      char* const last = to.at(0, j) + bytes - rest;
      store(last, load_part<Vec<u8>>(last, part.data == to.data ? rest : 0));
    }
    copy_matrix(to, part);
    return to;
  }
};

// The order of a factorisation. Panel j is begun, updated by panels 0 to j - 1 in turn, each of
// which must be finished by then, and finished. A thread takes any step that is ready, so the
// others look ahead while one finishes a panel. No result depends on who takes which.
class Pipeline {
 public:
  Pipeline(i64 panels, Arena& arena)
      : panels_(panels), steps_(reinterpret_cast<i64*>(arena.take(panels * sizeof(i64)))) {}

  // Calls begin(j), update(j, k) and finish(j, room). The room is null, or `room_bytes` that
  // belong to the thread and so stay in its cache.
  template <class Begin, class Step, class Finish>
  void run(Phases phases, double nanoseconds, i64 room_bytes, Begin begin, Step update,
           Finish finish) {
    phases.own = nullptr, phases.scratch_bytes = panels_ > 3 ? room_bytes : 0;
    memset(steps_, 0, panels_ * sizeof(i64));
    finished_ = 0;
    // Any one task does all that is left, so none waits for a task that has not started.
    phases.run(max<i64>(panels_ - 1, 1), nanoseconds, [&](i64, i64, char* room) {
      for (i64 j, step; claim(j, step);) {
        if (step == 0) begin(j);
        else update(j, step - 1);
        if (step < j) {
          __atomic_store_n(&steps_[j], step + 1, __ATOMIC_RELEASE);
        } else {
          finish(j, room);
          __atomic_store_n(&finished_, j + 1, __ATOMIC_RELEASE);
        }
        if (nanoseconds > 1e6) poll_interrupts();
      }
    });
  }

 private:
  static constexpr i64 kBusy = i64(1) << 62;

  // Waits for a step that is ready, and gives false when there will be no more.
  bool claim(i64& j, i64& step) {
    for (i64 tries = 1;; ++tries) {
      const i64 finished = __atomic_load_n(&finished_, __ATOMIC_ACQUIRE);
      if (finished == panels_) return false;
      // The first panel that is ready stays in the cache from step to step. Near the end it is the
      // one most behind, so that no thread is left alone with all the steps of the last.
      step = kBusy;
      for (i64 i = finished; i < panels_; ++i) {
        const i64 taken = __atomic_load_n(&steps_[i], __ATOMIC_RELAXED);
        if (taken > finished || taken >= step) continue;
        j = i, step = taken;
        if (i == finished || panels_ - finished > 4) break;
      }
      if (step != kBusy && __atomic_compare_exchange_n(&steps_[j], &step, kBusy, false,
                                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return true;
#if defined(__x86_64__)
      _mm_pause();
#endif
      if (tries % 256 == 0) sched_yield(), poll_interrupts();
    }
  }

  i64 panels_, finished_ = 0;
  i64* steps_;  // how many each panel has taken, or kBusy
};

// The scratch with which `each_panel` keeps a panel of a result in the cache. It can do without.
template <class T> TX_FN i64 staging_bytes(i64 rows, i64 columns) {
  if (rows <= 16 || rows > 8192 || columns <= 1) return 0;
  return rows * min(kPanelBytes, whole_lines(columns * sizeof(T)));
}

// The same for a result as large as the input, of which one panel may be a large part.
template <class T> TX_FN i64 sparing_staging_bytes(i64 rows, i64 columns) {
  return rows > 1024 && columns < 3 * kPanelWidth<T> ? 0 : staging_bytes<T>(rows, columns);
}

// A copy whose tasks are bands of rows.
template <class T>
void copy_matrix(const Phases& phases, const MatrixView<T>& to, const MatrixView<T>& from) {
  constexpr i64 band = 1024;
  const double nanoseconds = 0.05 * to.size * to.rows * to.columns;
  phases.run(ceil_divide(to.rows, band), nanoseconds, [&](i64 begin, i64 end, char*) {
    const i64 top = begin * band, rows = min(end * band, to.rows) - top;
    copy_matrix(to.row_range(top, rows), from.row_range(top, rows));
  });
}

// Calls f(panel, left) to fill each panel of `result`, from the last to the first if `backwards`.
// The panel may be a buffer that is copied to the result afterwards, and so f must write it all.
template <class T, class F>
void each_panel(const Phases& phases, const MatrixView<T>& result, double nanoseconds,
                bool backwards, F f) {
  const i64 needed = staging_bytes<T>(result.rows, result.columns);
  const bool stages = needed && needed <= phases.scratch_bytes;
  const i64 width = kPanelWidth<T> * (result.rows > 16 ? 1 : 8);
  const i64 tasks = ceil_divide(result.columns, width);
  i64 next = 0;
  phases.run(tasks, nanoseconds, [&](i64 begin, i64 end, char* scratch) {
    for (i64 task = begin; task < end; ++task) {
      // Where panels are few and unequal, the dearest must start first.
      const i64 turn = tasks > 256 ? task : __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
      const i64 left = (backwards ? tasks - 1 - turn : turn) * width;
      const MatrixView<T> target = result.column_range(left, min(width, result.columns - left));
      const i64 pitch = whole_lines(target.columns * target.size);
      const MatrixView<T> buffer = {scratch, target.rows, target.columns, pitch};
      f(stages ? buffer : target, left);
      if (stages) copy_matrix(target, buffer);
      if (nanoseconds > 1e6) poll_interrupts();
    }
  });
}

TX_END
