// The run-time arguments of a reduction.
#pragma once

struct ReduceOptions {
  double divisor;  // of a sum or a variance
  double power;    // of a norm
  int root;        // whether a variance becomes a standard deviation
};
