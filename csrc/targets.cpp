// Compiled with no instruction-set flags, since it runs before anything is known of the CPU.
#include "targets.h"

#ifdef SSRT_X86
#include <cpuid.h>
#endif

namespace ssrt {

namespace baseline { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx2int16 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avx512vnni { extern const Kernels kernels; }
namespace avx512bf16 { extern const Kernels kernels; }
namespace avx512int8 { extern const Kernels kernels; }

#ifdef SSRT_X86
namespace {

// `__builtin_cpu_supports` would do, but it needs a runtime library that clang-cl does not link.
struct Leaf {
  unsigned a = 0, b = 0, c = 0, d = 0;
  Leaf(unsigned leaf, unsigned subleaf) { __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d); }
};

bool has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The registers that the operating system saves.
unsigned saved_registers() {
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

}  // namespace
#endif

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> found{&baseline::kernels};
#ifdef SSRT_X86
  constexpr unsigned YMM = 0x6, ZMM = 0xe6, VNNI = 1 << 11, BF16 = 1 << 5;
  const Leaf basic(1, 0), extended(7, 0);
  if (!has(basic.c, bit_OSXSAVE | bit_FMA) || !has(extended.b, bit_AVX2) || !has(saved_registers(), YMM)) return found;
  found.push_back(&avx2::kernels);
  found.push_back(&avx2int16::kernels);
  if (!has(extended.b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) || !has(saved_registers(), ZMM))
    return found;
  found.push_back(&avx512::kernels);
  if (has(extended.c, VNNI)) found.push_back(&avx512vnni::kernels);
  // The fastest comes last. Intel's bf16 products are slower than its float32 ones, where AMD's are twice as fast.
  const bool is_intel = Leaf(0, 0).b == signature_INTEL_ebx;
  if (extended.a >= 1 && has(Leaf(7, 1).a, BF16) && has(extended.c, VNNI))
    found.insert(found.end() - is_intel, {&avx512bf16::kernels, &avx512int8::kernels});
#endif
  return found;
}

}  // namespace ssrt
