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
  Vec copies[LANES];
  for (Vec& copy : copies) copy = value;
  return sum_each(copies)[0];
}

// Call `use(item, sums...)` for each item, with the sums of the lanes of the `Count` vectors that `measure(item,
// vectors)` sets, after `finish` has changed them. Summing for `LANES` items at once is several times as fast.
template <int Count, typename Measure, typename Finish, typename Use>
SSRT_INLINE void for_sums(Index items, const Measure& measure, const Finish& finish, const Use& use) {
  for (Index first = 0; first < items; first += LANES) {
    Vec parts[Count][LANES], sums[Count];
    for (int lane = 0; lane < LANES; ++lane) {
      Vec each[Count] = {};
      measure(least(first + lane, items - 1), each);
      SSRT_UNROLL for (int n = 0; n < Count; ++n) parts[n][lane] = each[n];
    }
    SSRT_UNROLL for (int n = 0; n < Count; ++n) sums[n] = finish(sum_each(parts[n]));
    for (int lane = 0; lane < least(LANES, items - first); ++lane) {
      float each[Count];
      SSRT_UNROLL for (int n = 0; n < Count; ++n) each[n] = sums[n][lane];
      use(first + lane, each);
    }
  }
}

// Rows of a matrix, `down` floats apart.
struct Rows {
  const float* data;
  Index down;

  Rows from(Index row, Index column) const { return {data ? data + row * down + column : nullptr, down}; }
};

template <int Height, int Vectors>
SSRT_INLINE void multiply_tile(Strided a, Rows b, Rows base, float* to, Index to_down, Index words) {
  Vec sums[Height][Vectors];
  SSRT_UNROLL for (int r = 0; r < Height; ++r)
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v)
      sums[r][v] = base.data ? load(base.data + r * base.down + v * LANES) : Vec{};
  for (Index k = 0; k < words; ++k, a.data += a.across, b.data += b.down) {
    Vec row[Vectors];
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) row[v] = load(b.data + v * LANES);
    SSRT_UNROLL for (int r = 0; r < Height; ++r) {
      const Vec word = splat_word(a.data + r * a.down);
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = dot(sums[r][v], word, row[v]);
    }
  }
  SSRT_UNROLL for (int r = 0; r < Height; ++r)
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) store(to + r * to_down + v * LANES, sums[r][v]);
}

// to = base + a b, for a and b as words.
void multiply_words(Strided a, Rows b, Rows base, float* to, Index to_down, Index rows, Index words, Index columns) {
  constexpr int TALL = REGISTERS / 4;
  const auto across = [&](auto height, Index i) {
    const Strided band{a.data + i * a.down, a.down, a.across};
    for (Index j = 0; j < columns; j += 2 * LANES) {
      float* const corner = to + i * to_down + j;
      if (j + LANES < columns)
        multiply_tile<height(), 2>(band, b.from(0, j), base.from(i, j), corner, to_down, words);
      else
        multiply_tile<height(), 1>(band, b.from(0, j), base.from(i, j), corner, to_down, words);
    }
  };
  Index i = 0;
  for (; i + TALL <= rows; i += TALL) across(std::integral_constant<int, TALL>(), i);
  for (; i < rows; ++i) across(std::integral_constant<int, 1>(), i);
}

// Each two of `depth` rows as one dense row of bf16 words.
void pair_rows(Rows from, Index depth, Index columns, float* to) {
  for (Index k = 0; k < depth; k += 2, from.data += 2 * from.down)
    for (Index j = 0; j < columns; j += LANES, to += LANES) {
      const Vec pair[2] = {load(from.data + j), k + 1 < depth ? load(from.data + from.down + j) : Vec{}};
      store(to, to_words(pair));
    }
}

// A block of `a` as bf16 words in `to`.
Strided narrow_block(Strided a, Index rows, Index depth, float* to) {
  if (a.across != 1) {
    pair_rows({a.data, a.across}, depth, rows, to);
    return {to, 1, rows};
  }
  for (Index i = 0; i < rows; ++i)
    for (Index k = 0; k < depth; k += LANES)
      store_narrow(reinterpret_cast<Narrow*>(to) + i * depth + k, load(a.data + i * a.down + k));
  return {to, depth / 2, 1};
}

// to = base + a b, where a is (rows, depth), and b and `to` are dense. Whatever lies densely in memory is a multiple
// of 16 long. The rows of `base` are `base_down` apart, and a null one is zero.
void multiply(Strided a, const float* b, const float* base, Index base_down, float* to, Index rows, Index depth,
              Index columns) {
  if constexpr (!BF16) return multiply_words(a, {b, columns}, {base, base_down}, to, columns, rows, depth, columns);
  constexpr Index SIDE = 64;  // Of the blocks that are rounded, which then stay in the L1 cache.
  alignas(64) float left[SIDE * SIDE / 2], right[SIDE * SIDE / 2];
  for (Index k = 0; k < depth; k += SIDE)
    for (Index i = 0; i < rows; i += SIDE) {
      const Index deep = least(SIDE, depth - k), tall = least(SIDE, rows - i);
      const Strided words = narrow_block({a.data + i * a.down + k * a.across, a.down, a.across}, tall, deep, left);
      const Rows start = k ? Rows{to, columns} : Rows{base, base_down};
      for (Index j = 0; j < columns; j += SIDE) {
        const Index wide = least(SIDE, columns - j);
        pair_rows({b + k * columns + j, columns}, deep, wide, right);
        multiply_words(words, {right, wide}, start.from(i, j), to + i * columns + j, columns, tall, (deep + 1) / 2, wide);
      }
    }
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

// View `index` of those that start with `first`.
Features view_of(const Features& first, Index index) {
  return {pixel(first, index * first.height, 0), first.height, first.width, first.channels};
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
