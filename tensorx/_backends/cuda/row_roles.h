// Tells the host what a row kernel does with each operand.
#pragma once

#include <string.h>

#include "_backends/scalar/fused/row_list.h"

namespace tx {

template <class... All> const char* roles_among(const char* name, List<All...>) {
  const char* roles = "";
  ((roles = strcmp(name, All::name) ? roles : All::roles), ...);
  return roles;
}

inline const char* row_roles(const char* name) { return roles_among(name, RowKernels{}); }

}  // namespace tx
