// Describes each fused kernel's parameter struct, for `Kernel` in fused.pxi.
#pragma once

#include <string>

// Empty if there is no such kernel.
std::string describe_kernel(const char* name);
