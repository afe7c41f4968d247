// Compiled with no instruction-set flags, since it runs before anything is known of the CPU.
#include "targets.h"

namespace ssrt {

namespace baseline { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avx512bf16 { extern const Kernels kernels; }

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> found{&baseline::kernels};
#ifdef SSRT_X86
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.push_back(&avx2::kernels);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
    return found;
  found.push_back(&avx512::kernels);
  if (__builtin_cpu_supports("avx512bf16")) found.push_back(&avx512bf16::kernels);
#endif
  return found;
}

}  // namespace ssrt
