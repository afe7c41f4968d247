// What the kernels of training compute with: one view's values, and products of matrices in any orientation.
#pragma once

#include "../kernels/work.h"

namespace ssrt {
namespace {

// (height, width, channels), inside a rim of one pixel that stays zero.
class Plane {
 public:
  Plane(Index height, Index width, Index channels)
      : height(height), width(width), channels(channels), data_((height + 2) * (width + 2) * channels) {}

  SSRT_INLINE float* at(Index y, Index x = 0) const { return data_ + ((y + 1) * (width + 2) + x + 1) * channels; }

  const Index height, width, channels;

 private:
  Buffer<float> data_;
};

// Element (i, k) is data[i * down + k * across].
struct Strided {
  const float* data;
  Index down, across;
};

SSRT_INLINE void add(float* to, Vec value) { store(to, load(to) + value); }

SSRT_INLINE float total(Vec value) {
  for (int count = LANES; count > 1; count /= 2) value = evens(value, value) + odds(value, value);
  return value[0];
}

template <int Rows, int Vectors>
SSRT_INLINE void multiply_tile(Strided a, const float* b, const float* base, Index base_down, float* to, Index depth,
                               Index columns) {
  Vec sums[Rows][Vectors];
  SSRT_UNROLL for (int r = 0; r < Rows; ++r)
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = base ? load(base + r * base_down + v * LANES) : Vec{};
  for (Index k = 0; k < depth; ++k, a.data += a.across, b += columns) {
    Vec row[Vectors];
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) row[v] = load(b + v * LANES);
    SSRT_UNROLL for (int r = 0; r < Rows; ++r)
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += a.data[r * a.down] * row[v];
  }
  SSRT_UNROLL for (int r = 0; r < Rows; ++r)
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) store(to + r * columns + v * LANES, sums[r][v]);
}

// to = base + a b, where a is (rows, depth), and b and `to` are dense and a multiple of 16 columns wide. The rows
// of `base` are `base_down` apart, and a null one is zero.
void multiply(Strided a, const float* b, const float* base, Index base_down, float* to, Index rows, Index depth,
              Index columns) {
  constexpr int TALL = LANES == 16 ? 8 : 4;
  const auto across = [&](auto height, Index i) {
    const Strided band{a.data + i * a.down, a.down, a.across};
    for (Index j = 0; j < columns; j += 2 * LANES) {
      const float* start = base ? base + i * base_down + j : nullptr;
      if (j + LANES < columns)
        multiply_tile<height(), 2>(band, b + j, start, base_down, to + i * columns + j, depth, columns);
      else
        multiply_tile<height(), 1>(band, b + j, start, base_down, to + i * columns + j, depth, columns);
    }
  };
  Index i = 0;
  for (; i + TALL <= rows; i += TALL) across(std::integral_constant<int, TALL>(), i);
  for (; i < rows; ++i) across(std::integral_constant<int, 1>(), i);
}

// to = a b.
void set_product(Strided a, const float* b, float* to, Index rows, Index depth, Index columns) {
  multiply(a, b, nullptr, 0, to, rows, depth, columns);
}

// to += a b.
void sum_product(Strided a, const float* b, float* to, Index rows, Index depth, Index columns) {
  multiply(a, b, to, columns, to, rows, depth, columns);
}

void transpose(const float* from, float* to, Index rows, Index columns) {
  for (Index i = 0; i < rows; i += LANES)
    for (Index j = 0; j < columns; j += LANES) {
      Vec tile[LANES];
      SSRT_UNROLL for (int r = 0; r < LANES; ++r) tile[r] = load(from + (i + r) * columns + j);
      transpose(tile);
      SSRT_UNROLL for (int r = 0; r < LANES; ++r) store(to + (j + r) * rows + i, tile[r]);
    }
}

// Call `run(worker, view)` for a band of views, with a `Worker(weights, shape)` for each thread.
template <typename Worker, typename Weights, typename Run>
void for_views(const Weights& weights, const Features& shape, Band views, const Run& run) {
  const auto work = [&](Tasks& tasks) {
    Worker worker(weights, shape);
    for (Index task; take(tasks, task);) run(worker, views.top + task);
  };
  const auto call = [](const void* context, Tasks& tasks) { (*static_cast<decltype(&work)>(context))(tasks); };
  share_out(views.bottom - views.top, views.threads, call, &work);
}

}  // namespace
}  // namespace ssrt
