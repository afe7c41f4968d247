// PyTorch's bicubic `grid_sample` with a repeated border. Each pixel has a place of its own, so a vector here is
// four neighbouring columns, and not many pixels: gathering those takes several times as long.
#pragma once

#include "work.h"

namespace ssrt {
namespace {

using Four = float __attribute__((vector_size(16)));

// The four pixels around a place along one side, and their weights.
struct Taps {
  SSRT_INLINE Taps(float place, Index length) {
    place = place > -2 ? place < length + 1 ? place : length + 1 : -2;  // NaN goes to the start.
    const Index whole = Index(place + 2) - 2;
    const Four d = Four{1, 0, 1, 2} + Four{1, 1, -1, -1} * (place - whole);
    first = whole - 1;
    weights = ((Four{-0.75, 1.25, 1.25, -0.75} * d + Four{3.75, -2.25, -2.25, 3.75}) * d + Four{-6, 0, 0, -6}) * d +
              Four{3, 1, 1, 3};
  }

  Index first;
  Four weights;
};

void sample(Picture source, Index planes, const float* places, Picture target, Band band) {
  const Index width = source.width, area = source.height * width, count = target.height * target.width;
  const auto one = [=](Index at) __attribute__((always_inline)) {
    const Taps across(places[at], width), down(places[count + at], source.height);
    const Index left = across.first;
    const bool inside = 0 <= left && left + 4 <= width;
    Index rows[4];
    SSRT_UNROLL for (int tap = 0; tap < 4; ++tap) rows[tap] = clamp(down.first + tap, 0, source.height - 1) * width;
    for (Index plane = 0; plane < planes; ++plane) {
      Four sum{};
      SSRT_UNROLL for (int tap = 0; tap < 4; ++tap) {
        const float* row = source.data + plane * area + rows[tap];
        Four values{};
        if (__builtin_expect(inside, 1))
          __builtin_memcpy(&values, row + left, sizeof values);
        else
          for (int i = 0; i < 4; ++i) values[i] = row[clamp(left + i, 0, width - 1)];
        sum += down.weights[tap] * values;
      }
      sum *= across.weights;
      target.data[plane * count + at] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
  };
  for_pieces(band, target.width, 8 * STRIP, 1, [&] {
    return [&](const Piece& piece) {
      for (Index y = piece.top; y < piece.bottom; ++y)
        for (Index x = piece.left; x < piece.left + piece.columns; ++x) one(y * target.width + x);
    };
  });
}

}  // namespace
}  // namespace ssrt
