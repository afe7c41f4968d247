// The exponential and GELU. Coefficients are minimax fits, lowest power first; rounding takes shorter ones.
#pragma once

#include "simd.h"

namespace ssrt {
namespace {

constexpr float LOG2_E = 1.44269504f;

// The logit of what a softmax must leave out.
constexpr float MASKED = -1e30f;

template <typename... Higher>
SSRT_INLINE Vec polynomial(Vec x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0)
    return splat(constant);
  else
    return constant + x * polynomial(x, higher...);
}

// 2^x for x from -126 to 0, with a relative error of 1e-7, or 8e-5 with rounding.
SSRT_INLINE Vec power_of_two(Vec x) {
  constexpr float ROUNDER = 3 << 22;  // Adding it leaves the nearest whole number in the low bits.
  const Vec shifted = x + ROUNDER, f = x - (shifted - ROUNDER);
  const Vec fraction =
      ROUNDS ? polynomial(f, 0.999928073f, 0.693260984f, 0.242611124f, 0.0551716748f)
             : polynomial(f, 1.00000007f, 0.693146967f, 0.240221197f, 0.0555071328f, 0.00967554139f, 0.00132764715f);
  return Vec(Bits(fraction) + (Bits(shifted) << 23));
}

// A softmax's weight before it is divided by the sum. The floor keeps slow denormals out of later products.
SSRT_INLINE Vec softmax_weight(Vec logit, Vec most) { return power_of_two(larger(logit - most, splat(-60))); }

// 1 - Φ(a) for a from 0 to 6.
SSRT_INLINE Vec normal_tail(Vec a) {
  return power_of_two(
      polynomial(a, -1.00000511f, -1.15098212f, -0.45962046f, -0.0521312528f, 0.00719419532f, -0.000487598587f));
}

// x Φ(x), to within 1e-6, or 8e-4 with rounding.
SSRT_INLINE Vec gelu(Vec x) {
  if constexpr (ROUNDS) {
    const Vec c = smaller(larger(x, splat(-3.5f)), splat(3.5f));  // The fit is 0 and 1 at these ends.
    return x * (0.5f + c * polynomial(c * c, 0.397637579f, -0.0640928535f, 0.00847313643f, -0.000725840622f,
                                      3.51616087e-05f, -7.20128168e-07f));
  } else {
    const Vec a = smaller(magnitude(x), splat(6));
    return larger(x, Vec{}) - a * normal_tail(a);
  }
}

}  // namespace
}  // namespace ssrt
