// Products of a row of pixels with a matrix, summed in float32.
#pragma once

#include "work.h"

namespace ssrt {
namespace {

// Pixels whose sums for two vectors of outputs stay in registers, beside the weights and the inputs.
constexpr int ROWS = REGISTERS == 32 ? 8 : 6;

constexpr int BLOCK = 16;

// The left side of a product, as (channels / 16, pixels, 16), so that the inner loop's offsets are constants.
class Operand {
 public:
  // There is room for the products to run past the last pixel.
  Operand(Index pixels, Index channels, Index rows = ROWS)
      : stride(round_up(pixels, rows) * BLOCK), blocks(channels / BLOCK), data_(stride * blocks) {}

  SSRT_INLINE Narrow* at(Index x, std::uint64_t channel) const {
    return data_ + channel / BLOCK * stride + x * BLOCK + channel % BLOCK;
  }

  const Index stride, blocks;

 private:
  Buffer<Narrow> data_;
};

// sums[r][v] += pixel x + r of `left` · vector v of `words`, whose vectors are `vector_stride` floats apart.
template <int Rows, int Vectors>
SSRT_INLINE void accumulate(Vec (&sums)[Rows][Vectors], const Operand& left, Index x, const float* words,
                            Index vector_stride) {
  const Narrow* block = left.at(x, 0);
  for (Index b = 0; b < left.blocks; ++b, block += left.stride) {
    _Pragma("GCC unroll 4") for (int channel = 0; channel < BLOCK; channel += PER_WORD, words += LANES) {
      Vec weights[Vectors];
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(words + v * vector_stride);
      SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec input = splat_word(block + r * BLOCK + channel);
        SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = dot(sums[r][v], input, weights[v]);
      }
    }
  }
}

// Rows of `Vectors` vectors of outputs from `first`. `add(sums, x, words, vector_stride)` accumulates them, and
// `sink(x, vector, value)` takes each, up to the next multiple of `Rows` pixels.
template <int Rows, int Vectors, typename Add, typename Sink>
SSRT_INLINE void multiply_panel(Index pixels, const Matrix& matrix, Index first, const Add& add, const Sink& sink) {
  const Index vector_stride = matrix.inputs / PER_WORD * LANES;
  for (Index x = 0; x < pixels; x += Rows) {
    Vec sums[Rows][Vectors];
    SSRT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec bias = load(matrix.bias + (first + v) * LANES);
      SSRT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
    add(sums, x, matrix.words + first * vector_stride, vector_stride);
    SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sink(x + r, first + v, sums[r][v]);
    }
  }
}

// The `add` of a plain product with the pixels of `left` from `start`.
struct Times {
  const Operand& left;
  Index start = 0;

  template <typename Sums>
  SSRT_INLINE void operator()(Sums& sums, Index x, const float* words, Index vector_stride) const {
    accumulate(sums, left, start + x, words, vector_stride);
  }
};

// Vectors `first` and `first + 1` of the outputs, or `first` alone if it is the last.
template <int Rows = ROWS, typename Add, typename Sink>
SSRT_INLINE void multiply_pair(Index pixels, const Matrix& matrix, Index first, const Add& add, const Sink& sink) {
  if (first + 1 < matrix.vectors)
    multiply_panel<Rows, 2>(pixels, matrix, first, add, sink);
  else
    multiply_panel<Rows, 1>(pixels, matrix, first, add, sink);
}

// to[x] = base[x] + left[start + x] matrix, with pixel x at `offset(x)` floats from both `to` and `base`.
template <typename Offset>
void add_product(const Operand& left, Index start, Index pixels, const Matrix& matrix, const float* base, float* to,
                 Offset offset) {
  for (Index first = 0; first < matrix.vectors; first += 2)
    multiply_panel<ROWS, 2>(pixels, matrix, first, Times{left, start}, [=](Index x, Index vector, Vec value) {
      if (x >= pixels) return;
      const Index place = offset(x) + vector * LANES;
      store(to + place, load(base + place) + value);
    });
}

// The same along row y of a piece.
void add_product(const Operand& left, const Matrix& matrix, const Features& source, const Features& target, Index y,
                 const Piece& piece, Index start = 0) {
  add_product(left, start, piece.columns, matrix, pixel(source, y, piece.left), pixel(target, y, piece.left),
              [channels = source.channels](Index x) { return x * channels; });
}

}  // namespace
}  // namespace ssrt
