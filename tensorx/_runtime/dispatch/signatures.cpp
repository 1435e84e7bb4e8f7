// Compiled on its own, so that a change to a struct does not rebuild the core.
#include "signatures.h"

#include <string.h>

#include "_backends/scalar/fused/distribution_params.h"
#include "_backends/scalar/fused/fourier_params.h"
#include "_backends/scalar/fused/matrix_params.h"
#include "_backends/scalar/fused/params.h"
#include "_backends/scalar/fused/sparse_params.h"
#include "_backends/scalar/fused/statistics_params.h"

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

TX_END

std::string describe_kernel(const char* name) {
  std::string text;
  const auto take = [&]<class Params>(Params, auto... names) {
    if ((... || (strcmp(names, name) == 0))) text = tx::describe<Params>();
  };
  tx::network_signatures(take);
  tx::distribution_signatures(take);
  tx::fourier_signatures(take);
  tx::matrix_signatures(take);
  tx::sparse_signatures(take);
  tx::statistics_signatures(take);
  return text;
}
