// QR of a tall matrix by bands of rows, which fit the cache and need nothing of each other.
//
// The top square stays as it is, and each band below it is replaced by its own R. The QR of that
// short matrix gives the R of the whole, with the same signs, since a reflector sees the rows below
// the top square only through their inner products.
#pragma once

#include "reflectors.h"

TX_BEGIN

template <class T> class TallQr {
 public:
  using M = MatrixView<T>;

  // An even number, or 0 if the matrix is too short to gain.
  static i64 bands_for(i64 rows, i64 columns) {
    if (columns == 0 || rows < 32 * columns) return 0;
    return (rows - columns) / max<i64>(16 * columns, (96 << 10) / (columns * M::size)) & -2;
  }

  // With no bands this is the plain factorisation, and q may then have up to `rows` columns.
  TallQr(i64 rows, i64 columns, i64 bands, bool with_q, Arena& arena)
      : n_(columns), below_(rows - columns), bands_(bands), with_q_(with_q),
        whole_(bands ? (bands + 1) * n_ : rows, n_, arena) {
    if (!bands) return;
    Arena kept, own;
    Reflectors<T>(ceil_divide(below_, bands), n_, with_q ? kept : own, own);
    band_bytes_ = kept.used, own_bytes_ = own.used;
    kept_ = arena.take(bands * band_bytes_), short_ = arena.take((bands + 1) * n_ * n_ * M::size);
  }

  // The scratch of a thread, if panels of a matrix with so many columns are staged.
  i64 scratch_bytes(i64 columns) const {
    if (!bands_) return sparing_staging_bytes<T>(n_ + below_, columns);
    const i64 rows = ceil_divide(below_, bands_);
    const i64 staged = is_narrow() ? n_ * padded_row(rows * M::size) : staging_bytes<T>(rows, n_);
    return max(own_bytes_, staged);
  }

  void factor(const Phases& phases, const M& a, const M& q, const M& r) {
    if (!bands_) {
      whole_.factor(phases, a, r);
      if (with_q_) whole_.form(phases, q);
      return;
    }
    const M stacked = {short_, (bands_ + 1) * n_, n_, n_ * M::size};
    copy_matrix(stacked.row_range(0, n_), a.row_range(0, n_));
    each_band(phases, [&](Reflectors<T>& band, const Phases& alone, i64 i, i64 top, i64 rows) {
      band.factor(alone, a.row_range(top, rows), stacked.row_range((i + 1) * n_, n_));
    });
    whole_.factor(phases, stacked, r);
    if (!with_q_) return;
    whole_.form(phases, stacked);  // whose squares below the first stay triangular
    copy_matrix(q.row_range(0, n_), stacked.row_range(0, n_));
    each_band(phases, [&](Reflectors<T>& band, const Phases& alone, i64 i, i64 top, i64 rows) {
      const M triangle = stacked.row_range((i + 1) * n_, n_);
      if (!is_narrow()) return band.form(alone, q.row_range(top, rows), &triangle);
      const M by_columns = {alone.own, rows, n_, M::size, padded_row(rows * M::size)};
      band.form({0, nullptr, true}, by_columns, &triangle);
      copy_matrix(q.row_range(top, rows), by_columns);
    });
  }

 private:
  bool is_narrow() const { return n_ <= kPanelWidth<T>; }

  template <class F> void each_band(const Phases& phases, F f) const {
    const double nanoseconds = product_nanoseconds<T>(below_ * (n_ + 16.0) * (n_ + 16.0));
    phases.run(bands_, nanoseconds, [&](i64 begin, i64 end, char* scratch) {
      for (i64 i = begin; i < end; ++i) {
        const i64 rows = below_ / bands_, longer = below_ % bands_;
        Arena own = {scratch}, kept = {kept_ + i * band_bytes_};
        Reflectors<T> band(rows + (i < longer), n_, with_q_ ? kept : own, own);
        const Phases alone = {phases.scratch_bytes, scratch, true};
        f(band, alone, i, n_ + i * rows + min(i, longer), rows + (i < longer));
        poll_interrupts();
      }
    });
  }

  i64 n_, below_, bands_;
  bool with_q_;
  Reflectors<T> whole_;
  i64 band_bytes_ = 0, own_bytes_ = 0;
  char *kept_ = nullptr, *short_ = nullptr;
};

TX_END
