#pragma once

#include <vector>

#include "interface.h"

namespace ssrt {

// The instruction sets that were built and that this CPU runs, slowest first.
std::vector<const Kernels*> available_kernels();

}  // namespace ssrt
