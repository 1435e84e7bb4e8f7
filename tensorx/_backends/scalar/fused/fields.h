// What a fused kernel's parameter struct is made of.
//
// Every such struct has one shape, so that a launch can be copied or replayed without knowing its
// kernel: outputs, inputs, and then scalars of 8 bytes (records of integers, integers, doubles).
#pragma once

#include "../lanes.h"

// Lists all of a struct's fields, in order. `Kernel` checks its Python declaration against this.
// `Slot::name` is a field's place in the list, and so an operand's index in `operands_of`.
#define TX_FIELDS(...)                                 \
  struct Slot { enum { __VA_ARGS__ }; };               \
  static constexpr const char* kFields = #__VA_ARGS__; \
  template <class F> TX_FN void with_fields(F f) const { f(__VA_ARGS__); }

TX_BEGIN

struct FusedOperand {
  char* data;      // null if absent
  i64 strides[4];  // in bytes
};
struct FusedOutput : FusedOperand {};
struct FusedInput : FusedOperand {};

inline constexpr int kMaxParamsBytes = 640;
struct ParamsBuffer { i64 words[kMaxParamsBytes / 8]; };  // has room for any kernel's struct

template <class Params> TX_FN const FusedOperand* operands_of(const Params& params) {
  return reinterpret_cast<const FusedOperand*>(&params);
}

TX_END
