// What a fused kernel is given, on any device. Each kernel's header says what the places mean.
#pragma once

inline constexpr int kFusedOperands = 11, kFusedSizes = 18, kFusedNumbers = 10;

struct FusedOperand {
  char* data;            // null if absent
  long long strides[4];  // in bytes
};

struct FusedJob {
  FusedOperand at[kFusedOperands];  // the outputs first
  long long sizes[kFusedSizes];
  double numbers[kFusedNumbers];
};
