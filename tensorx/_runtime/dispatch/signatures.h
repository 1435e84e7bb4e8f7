// Which parameter struct each fused kernel takes, described for `Kernel` in fused.pxi.
#pragma once

#include <string.h>

#include <string>

#include "_backends/scalar/fused/params.h"

TX_BEGIN

inline std::string kind_of(const FusedOutput&) { return "output"; }
inline std::string kind_of(const FusedInput&) { return "input"; }
inline std::string kind_of(const i64&) { return "integer"; }
inline std::string kind_of(const double&) { return "real"; }

// Calls f on each field. Returns whether TX_FIELDS lists them all, in the order of the struct.
template <class Struct, class F> bool visit_fields(F f) {
  const Struct value = {};
  const char* next = reinterpret_cast<const char*>(&value);
  bool in_order = true;
  value.with_fields([&](const auto&... field) {
    ((f(field), in_order &= static_cast<const void*>(&field) == next, next += sizeof field), ...);
  });
  return in_order && next == reinterpret_cast<const char*>(&value + 1);
}

template <class Record> std::string kind_of(const Record&) {
  const auto check = []<class T>(const T&) { static_assert(kSame<T, i64>); };
  return visit_fields<Record>(check) ? Record::kFields : "a record with wrong TX_FIELDS";
}

// The fields' names, and then a line with each one's kind. A record's kind lists its members.
template <class Params> std::string describe() {
  static_assert(sizeof(Params) <= sizeof(ParamsBuffer));
  std::string text = Params::kFields;
  const auto add = [&](const auto& field) { text += "\n" + kind_of(field); };
  return visit_fields<Params>(add) ? text : "TX_FIELDS\nwrong";
}

// Empty if there is no such kernel.
inline std::string describe_kernel(const char* name) {
  static constexpr struct {
    const char* name;
    std::string (*describe)();
  } kernels[] = {
      {"softmax", describe<SoftmaxParams>},
      {"log_softmax", describe<SoftmaxParams>},
      {"softmax_backward", describe<SoftmaxBackwardParams>},
      {"log_softmax_backward", describe<SoftmaxBackwardParams>},
      {"cross_entropy", describe<CrossEntropyParams>},
      {"cross_entropy_backward", describe<CrossEntropyBackwardParams>},
      {"normalise", describe<NormParams>},
      {"normalise_backward", describe<NormBackwardParams>},
      {"channel_affine", describe<ChannelAffineParams>},
      {"channel_sums", describe<ChannelSumsParams>},
      {"sgd", describe<SgdParams>},
      {"adamw", describe<AdamWParams>},
      {"threefry", describe<ThreefryParams>},
      {"bits", describe<DrawParams>},
      {"uniform", describe<DrawParams>},
      {"normal", describe<DrawParams>},
      {"dropout", describe<DropoutParams>},
      {"attention", describe<AttentionParams>},
      {"attention_backward", describe<AttentionParams>},
      {"ties_over_rows", describe<TermParams>},
      {"ties_over_depth", describe<TermParams>},
      {"exponentials_over_rows", describe<TermParams>},
      {"exponentials_over_depth", describe<TermParams>},
      {"convolution", describe<ConvolutionParams>},
      {"tiled_convolution", describe<ConvolutionParams>},
      {"depthwise", describe<ConvolutionParams>},
      {"sum_pool", describe<PoolParams>},
      {"mean_pool", describe<PoolParams>},
      {"max_pool", describe<PoolParams>},
      {"argmax_pool", describe<PoolParams>},
      {"spread_means", describe<SpreadParams>},
      {"spread_maxima", describe<SpreadParams>},
      {"depthwise_images", describe<SpreadParams>},
      {"depthwise_weight", describe<WeightGradientParams>},
      {"tiled_convolution_weight", describe<WeightGradientParams>},
  };
  for (const auto& kernel : kernels)
    if (strcmp(kernel.name, name) == 0) return kernel.describe();
  return "";
}

TX_END
