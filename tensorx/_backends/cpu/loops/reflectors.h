// Householder reflectors H = I - tau v v^H with LAPACK's signs, and the QR factorisation.
#pragma once

#include "panels.h"

TX_BEGIN

template <class T> struct Reflector {
  T tau;  // 0 if x needs no reflection
  RealOf<T> beta;
};

// Finds the H with H^H x = (beta, 0, ..., 0), and replaces x by v, whose first element is 1.
// Nothing overflows or underflows unless beta does.
template <class T> Reflector<T> make_reflector(T* x, i64 length);

// The product Q = H_0 H_1 ... of `count` <= `rows` reflectors, of which H_j leaves the first j rows
// alone. It is held by panels, in rows x count elements of the arena and a panel more.
// `apply` and `form` are faster if the phases have staging_bytes<T>(rows, c.columns) of scratch.
template <class T> class Reflectors {
 public:
  using M = MatrixView<T>;

  Reflectors(i64 rows, i64 count, Arena& arena) : Reflectors(rows, count, arena, arena) {}
  // What it takes from `temporary` is used only within `factor`.
  Reflectors(i64 rows, i64 count, Arena& arena, Arena& temporary)
      : v_(rows, count, arena, temporary), pipeline_(v_.count, arena),
        triangles_(arena.take(count * kPanelBytes)) {}
  // This takes up to half as much, and cannot `factor`.
  Reflectors(i64 rows, i64 count, Arena& arena, LowerOnly)
      : v_(rows, count, arena, LowerOnly{}), pipeline_(0, arena),
        triangles_(arena.take(count * kPanelBytes)) {}

  // a = Q r, where `count` is the lesser side of a and the number of rows of r. Writes all of r.
  // If a has no more columns than rows, it may be multiplied by a `scale` first.
  void factor(const Phases&, const M& a, const M& r, RealOf<T> scale = 1);
  // Takes each v from below the diagonal of `vectors`, which is rows x count with any strides.
  void assign(const Phases&, const M& vectors, const T* taus);
  // c = Q c, or c = Q^H c. To multiply from the right, pass c's transpose and conjugated vectors.
  void apply(const Phases&, const M& c, bool adjoint) const;
  // Writes the first columns of Q, as many as q has, or their product with an upper triangle.
  void form(const Phases&, const M& q, const M* upper = nullptr) const;

 private:
  M triangle(i64 j) const;
  void finish_panel(i64 j, const M& source, const M& r, char* room);
  void reflect(i64 j, const M& c, bool adjoint, i64 top, i64 bottom) const;

  Panels<T> v_;
  Pipeline pipeline_;
  char* triangles_;
};

TX_END
