# The native engine. pip builds it through scikit-build-core, and installs without it if this fails.
cmake_minimum_required(VERSION 3.18...3.31)
project(ssrt LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The native engine needs the vector extensions of GCC or Clang")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_kernels csrc/module.cpp csrc/targets.cpp csrc/threads.cpp)
target_link_libraries(_kernels PRIVATE Threads::Threads)

function(add_instruction_set name)
  add_library(${name} OBJECT csrc/kernels.cpp)
  target_compile_definitions(${name} PRIVATE SSRT_TARGET=${name})
  set(flags -ffp-contract=fast -fno-math-errno -fno-trapping-math -fno-strict-aliasing -Wall -Wextra ${ARGN})
  if(MSVC)  # This is clang-cl, which takes Clang's own flags only with a prefix.
    list(TRANSFORM flags PREPEND /clang:)
  endif()
  target_compile_options(${name} PRIVATE ${flags})
  target_link_libraries(_kernels PRIVATE ${name})
endfunction()

add_instruction_set(baseline)

# The compiler is asked, since the machine that builds may not be the one that runs.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SSRT_X86)
if(SSRT_X86)
  set(avx512 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  add_instruction_set(avx2 -mfma -mavx2)
  add_instruction_set(avx2int16 -mfma -mavx2 -DSSRT_INT16)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512vnni ${avx512} -mavx512vnni -DSSRT_INT16)
  add_instruction_set(avx512bf16 ${avx512} -mavx512bf16)
  add_instruction_set(avx512int8 ${avx512} -mavx512bf16 -mavx512vnni -DSSRT_INT8)
  target_compile_definitions(_kernels PRIVATE SSRT_X86)
endif()

install(TARGETS _kernels LIBRARY DESTINATION ssrt/engines/native)
