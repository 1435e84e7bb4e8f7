// The parameters of the kernels of Fourier transforms. Their dtype is the real one.
#pragma once

#include "fields.h"

TX_BEGIN

// How lines of `length` complex points are transformed.
struct FourierMethod {
  i64 length;
  i64 packed;  // whether each point is two neighbours of a real signal
  // Each line is a matrix of this shape, which is larger than the line for Bluestein's algorithm.
  // With no columns each line is a SIMD lane. No prime factor of either exceeds 127.
  i64 rows, columns;
  TX_FIELDS(length, packed, rows, columns)
};

// Fills the table that a method needs. Without a table, gives its size in bytes as an int64.
struct FourierTableParams {
  FusedOutput table, size;
  FourierMethod method;
  TX_FIELDS(table, size, method)
};

struct FourierLines {
  i64 size0, size1, size2, size3;  // of x, which is cut or padded with zeros along the axis
  i64 axis, kept;                  // `kept` is the size of that axis in the output
  i64 from_real, to_real, inverse;
  TX_FIELDS(size0, size1, size2, size3, axis, kept, from_real, to_real, inverse)
};

// A real output is that of a Hermitian spectrum. `out` may be x itself, if both are complex.
struct FourierParams {
  FusedOutput out;
  FusedInput x, table;
  FourierLines lines;
  double scale;
  TX_FIELDS(out, x, table, lines, scale)
};

template <class F> TX_FN void fourier_signatures(F take) {
  take(FourierTableParams{}, "fourier_table");
  take(FourierParams{}, "fourier");
}

TX_END
