// Vectors of the instruction set that this is compiled for. All intrinsics are here.
#pragma once

#include <utility>

#include "../interface.h"

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define SSRT_INLINE inline __attribute__((always_inline))
#define SSRT_UNROLL _Pragma("GCC unroll 32")

namespace ssrt {
namespace {

#if defined(__AVX512F__)
constexpr int LANES = 16;
#elif defined(__AVX2__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int REGISTERS = 32;
#else
constexpr int REGISTERS = 16;
#endif

using Vec = float __attribute__((vector_size(4 * LANES)));
using Ints = std::int32_t __attribute__((vector_size(4 * LANES)));
using Bits = std::uint32_t __attribute__((vector_size(4 * LANES)));

SSRT_INLINE Vec load(const float* from) {
  Vec value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

SSRT_INLINE void store(float* to, Vec value) { __builtin_memcpy(to, &value, sizeof value); }

// Subtracting zero compiles to nothing, where adding it would have to turn -0 into 0.
SSRT_INLINE Vec splat(float value) { return value - Vec{}; }

// `Narrow` is what products take as input. A word is 32 bits of it, kept in a float and never computed with.
#ifdef __AVX512BF16__
using Narrow = std::uint16_t;

SSRT_INLINE void store_narrow(Narrow* to, Vec value) {
  const __m256bh rounded = _mm512_cvtneps_pbh(value);
  __builtin_memcpy(to, &rounded, sizeof rounded);
}

// Lane by lane, the word of values[0] and values[1].
SSRT_INLINE Vec to_words(const Vec* values) {
  return Vec(((Bits(values[0]) + 0x8000) >> 16) | ((Bits(values[1]) + 0x8000) & 0xffff0000));
}

SSRT_INLINE Vec dot(Vec sum, Vec words, Vec others) { return _mm512_dpbf16_ps(sum, __m512bh(others), __m512bh(words)); }
#else
using Narrow = float;

SSRT_INLINE void store_narrow(Narrow* to, Vec value) { store(to, value); }
SSRT_INLINE Vec to_words(const Vec* values) { return values[0]; }
#ifdef __aarch64__
SSRT_INLINE Vec dot(Vec sum, Vec words, Vec others) { return vfmaq_f32(sum, others, words); }
#else
SSRT_INLINE Vec dot(Vec sum, Vec words, Vec others) { return sum + words * others; }
#endif
#endif

constexpr int PER_WORD = 4 / sizeof(Narrow);
constexpr bool BF16 = PER_WORD == 2;

// x86 multiplies twice as many 16-bit integers as floats. See `FixedOperand`.
#ifdef SSRT_INT16
constexpr bool INT16 = true;
constexpr int WHOLE_VECTORS = 16 / LANES;  // `store_whole` rounds 16 values.

#ifdef __AVX512VNNI__
SSRT_INLINE Ints dot(Ints sum, Vec words, Vec others) {
  __asm__("vpdpwssd %1, %2, %0" : "+v"(sum) : "v"(words), "v"(others));  // GCC copies the intrinsic's sums about.
  return sum;
}

SSRT_INLINE void store_whole(std::int16_t* to, const Vec* values) {
  const __m256i packed = _mm512_maskz_cvtepi32_epi16(0xffff, _mm512_maskz_cvtps_epi32(0xffff, values[0]));
  __builtin_memcpy(to, &packed, sizeof packed);
}
#else
SSRT_INLINE Ints dot(Ints sum, Vec words, Vec others) {
  sum += Ints(_mm256_madd_epi16(__m256i(words), __m256i(others)));
  __asm__("" : "+x"(sum));  // Integer sums may be reordered, and the compiler would run out of registers doing so.
  return sum;
}

SSRT_INLINE void store_whole(std::int16_t* to, const Vec* values) {
  const __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(values[0]), _mm256_cvtps_epi32(values[1]));
  store(reinterpret_cast<float*>(to), Vec(_mm256_permute4x64_epi64(packed, 0xd8)));
}
#endif

// Rounds the 16 values whose vectors are `vector_at(0)`, `vector_at(LANES)` and so on.
template <typename VectorAt>
SSRT_INLINE void round_block(std::int16_t* to, const VectorAt& vector_at) {
  Vec values[WHOLE_VECTORS];
  SSRT_UNROLL for (int v = 0; v < WHOLE_VECTORS; ++v) values[v] = vector_at(v * LANES);
  store_whole(to, values);
}
#else
constexpr bool INT16 = false;
#endif

// Beside bf16, the products after a norm may take bytes, of which x86 multiplies twice as many again. See `ByteOperand`.
#ifdef SSRT_INT8
constexpr bool INT8 = true;

// The bytes of `words` are unsigned, and those of `others` signed.
SSRT_INLINE Ints dot(Ints sum, Vec words, Vec others) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(words), "v"(others));
  return sum;
}

SSRT_INLINE void store_bytes(std::uint8_t* to, Vec value) {
  const __m128i packed = _mm512_maskz_cvtepi32_epi8(0xffff, _mm512_maskz_cvtps_epi32(0xffff, value));
  __builtin_memcpy(to, &packed, sizeof packed);
}
#else
constexpr bool INT8 = false;
#endif

// Where products round their inputs, the other functions may be as coarse.
constexpr bool ROUNDS = BF16 || INT16;

SSRT_INLINE Vec splat_word(const void* from) {
  float word;
  __builtin_memcpy(&word, from, sizeof word);
  return splat(word);
}

#if defined(__AVX512F__)
SSRT_INLINE Vec larger(Vec a, Vec b) { return _mm512_maskz_max_ps(0xffff, a, b); }
SSRT_INLINE Vec smaller(Vec a, Vec b) { return _mm512_maskz_min_ps(0xffff, a, b); }
#elif defined(__AVX2__)
SSRT_INLINE Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }
SSRT_INLINE Vec smaller(Vec a, Vec b) { return _mm256_min_ps(a, b); }
#elif defined(__aarch64__)
SSRT_INLINE Vec larger(Vec a, Vec b) { return vmaxq_f32(a, b); }
SSRT_INLINE Vec smaller(Vec a, Vec b) { return vminq_f32(a, b); }
#else
SSRT_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
SSRT_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
#endif

SSRT_INLINE Vec magnitude(Vec value) { return Vec(Bits(value) & 0x7fffffff); }

SSRT_INLINE Vec inverse_root(Vec value) {
  for (int lane = 0; lane < LANES; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return 1 / value;
}

// What `F.normalize` multiplies by.
SSRT_INLINE Vec inverse_length(Vec squares) { return inverse_root(larger(squares, splat(1e-24f))); }

#ifdef __clang__
#define SSRT_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SSRT_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Ints{__VA_ARGS__})
#endif

// Within each 128 bits: every second lane of a, then of b. Crossing those costs AVX2 three times as much.
template <int First, int... Lane>
SSRT_INLINE Vec alternate_nearby(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
  return SSRT_SHUFFLE(a, b, (Lane / 4 * 4 + Lane % 2 * 2 + First + Lane / 2 % 2 * LANES)...);
}

// Every second 128 bits of a, then of b.
template <int First, int... Lane>
SSRT_INLINE Vec alternate_fours(Vec a, Vec b, std::integer_sequence<int, Lane...>) {
  return SSRT_SHUFFLE(a, b, (Lane / 4 * 8 + Lane % 4 + 4 * First)...);
}

// One round of a transposition, which brings together vectors that are `Distance` apart.
template <int Distance, int First>
SSRT_INLINE Vec mix(Vec a, Vec b) {
  if constexpr (Distance < 4)
    return alternate_nearby<First>(a, b, std::make_integer_sequence<int, LANES>());
  else
    return alternate_fours<First>(a, b, std::make_integer_sequence<int, LANES>());
}

// Lane i is the lanes of vectors[i], combined.
template <int Count = LANES, typename Combine>
SSRT_INLINE Vec reduce_each(const Vec* vectors, const Combine& combine) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    const Vec a = reduce_each<Count / 2>(vectors, combine), b = reduce_each<Count / 2>(vectors + Count / 2, combine);
    return combine(mix<Count / 2, 0>(a, b), mix<Count / 2, 1>(a, b));
  }
}

SSRT_INLINE Vec sum_each(const Vec* vectors) {
  return reduce_each(vectors, [](Vec a, Vec b) { return a + b; });
}

template <int Distance = 1>
SSRT_INLINE void transpose(Vec (&rows)[LANES]) {
  if constexpr (Distance < LANES) {
    SSRT_UNROLL for (int i = 0; i < LANES; ++i) {
      if (i & Distance) continue;
      const Vec a = rows[i], b = rows[i + Distance];
      rows[i] = mix<Distance, 0>(a, b), rows[i + Distance] = mix<Distance, 1>(a, b);
    }
    transpose<2 * Distance>(rows);
  }
}

}  // namespace
}  // namespace ssrt
