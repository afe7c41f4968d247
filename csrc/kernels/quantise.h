// target = round(clamp(source, 0, 1) * the largest sample), in one pass.
#pragma once

#include "work.h"

namespace ssrt {
namespace {

template <typename Sample>
SSRT_INLINE void quantise_row(const float* from, Sample* to, Index step, Index count) {
  for (Index x = 0; x < count; ++x) {
    const float above = from[x] > 0 ? from[x] : 0, inside = above < 1 ? above : 1;
    to[x * step] = Sample(int(__builtin_rintf(inside * Sample(-1))));
  }
}

template <typename Sample>
void quantise_as(Picture source, Index planes, const Samples& target, Band band) {
  for_pieces(band, source.width, source.width, 1, [&] {
    return [&](const Piece& piece) {
      for (Index y = piece.top; y < piece.bottom; ++y)
        for (Index plane = 0; plane < planes; ++plane) {
          const float* from = source.data + (plane * source.height + y) * source.width;
          Sample* to = static_cast<Sample*>(target.data) + plane * target.plane_step + y * target.row_step;
          if (target.step == 1)  // As a constant, that lets the compiler use whole vectors.
            quantise_row(from, to, 1, source.width);
          else
            quantise_row(from, to, target.step, source.width);
        }
    };
  });
}

void quantise(Picture source, Index planes, const Samples& target, Band band) {
  (target.is_deep ? quantise_as<std::uint16_t> : quantise_as<std::uint8_t>)(source, planes, target, band);
}

}  // namespace
}  // namespace ssrt
