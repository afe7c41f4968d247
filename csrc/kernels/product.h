// Products of a row of pixels with a matrix, summed in float32.
#pragma once

#include "work.h"

namespace ssrt {
namespace {

// Pixels whose sums for two vectors of outputs stay in registers, beside the weights and the inputs.
constexpr int ROWS = REGISTERS == 32 ? 8 : 6;

constexpr int BLOCK = 16;

// sums[r][v] += pixel r of (blocks, pixels, 16) inputs · vector v of `words`.
template <typename Sum, int Rows, int Vectors, typename Value>
SSRT_INLINE void add_words(Sum (&sums)[Rows][Vectors], const Value* block, Index blocks, Index stride, const float* words,
                           Index vector_stride) {
  for (Index b = 0; b < blocks; ++b, block += stride) {
    _Pragma("GCC unroll 4") for (int channel = 0; channel < BLOCK; channel += 4 / sizeof(Value), words += LANES) {
      Vec weights[Vectors];
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load(words + v * vector_stride);
      SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
        const Vec input = splat_word(block + r * BLOCK + channel);
        SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = dot(sums[r][v], input, weights[v]);
      }
    }
  }
}

// The left side of a product, as (channels / 16, pixels, 16), so that the inner loop's offsets are constants.
class Operand {
 public:
  static constexpr int INPUTS_PER_WORD = PER_WORD;

  // There is room for the products to run past the last pixel.
  Operand(Index pixels, Index channels, Index rows = ROWS)
      : stride(round_up(pixels, rows) * BLOCK), blocks(channels / BLOCK), data_(stride * blocks) {}

  SSRT_INLINE Narrow* at(Index x, std::uint64_t channel) const {
    return data_ + channel / BLOCK * stride + x * BLOCK + channel % BLOCK;
  }

  // Call once the pixels are written. Returns the `unit` that their products are taken with.
  float finish(Index, Index) const { return 1; }

  // sums[r][v] += pixel x + r · vector v of `words`, whose vectors are `vector_stride` floats apart.
  template <int Rows, int Vectors>
  SSRT_INLINE void accumulate(Vec (&sums)[Rows][Vectors], Index x, const float* words, Index vector_stride, float) const {
    add_words(sums, at(x, 0), blocks, stride, words, vector_stride);
  }

  const Index stride, blocks;

 private:
  Buffer<Narrow> data_;
};

#ifdef SSRT_INT16
// Quantisation: rounds each run of pixels to whole multiples of a unit that suits the largest of them. Runs are rows of
// strips, which lie alike for any number of threads.
class FixedOperand : public Operand {
 public:
  static constexpr int INPUTS_PER_WORD = 2;

  FixedOperand(Index pixels, Index channels, Index rows = ROWS) : Operand(pixels, channels, rows), whole_(stride * blocks) {}

  __attribute__((noinline)) float finish(Index first, Index count) const {
    Vec peaks[2] = {};
    for (Index b = 0; b < blocks; ++b) {
      const float *from = at(first, b * BLOCK), *last = from + count * BLOCK - LANES;
      for (; from < last; from += 2 * LANES) {
        SSRT_UNROLL for (int v = 0; v < 2; ++v) peaks[v] = larger(peaks[v], magnitude(load(from + v * LANES)));
      }
      peaks[0] = larger(peaks[0], magnitude(load(last)));
    }
    const Vec both = larger(peaks[0], peaks[1]);
    float peak = 1e-20f;
    for (int lane = 0; lane < LANES; ++lane) peak = both[lane] > peak ? both[lane] : peak;
    const float factor = LARGEST_INPUT / peak;
    for (Index b = 0; b < blocks; ++b) {
      std::int16_t* to = whole(first, b * BLOCK);
      for (const float *from = at(first, b * BLOCK), *stop = from + count * BLOCK; from < stop; from += BLOCK, to += BLOCK)
        round_block(to, [&](int c) { return load(from + c) * factor; });
    }
    return peak / LARGEST_INPUT;
  }

  // A caller that knows its unit beforehand writes these itself, and needs no `finish`.
  SSRT_INLINE std::int16_t* whole(Index x, Index channel) const { return whole_ + channel / BLOCK * stride + x * BLOCK; }

  template <int Rows, int Vectors>
  SSRT_INLINE void accumulate(Vec (&sums)[Rows][Vectors], Index x, const float* words, Index vector_stride, float unit) const {
    Ints products[Rows][Vectors] = {};
    add_words(products, whole(x, 0), blocks, stride, words, vector_stride);
    SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += __builtin_convertvector(products[r][v], Vec) * unit;
    }
  }

 private:
  Buffer<std::int16_t> whole_;
};

// The left side of a product with weights that were laid out beforehand.
using Input = FixedOperand;
#else
using Input = Operand;
#endif

#ifdef SSRT_INT8
// Quantisation of normalised pixels to bytes, each pixel with a unit that suits its largest channel.
class ByteOperand {
 public:
  ByteOperand(Index pixels, Index channels, const Matrix& matrix)
      : stride_(pixels * BLOCK), blocks_(channels / BLOCK), bytes_(stride_ * blocks_), units_(pixels + LANES),
        offsets_(matrix.vectors) {
    const Vec zero_point = Vec(Bits{} + 0x80808080);
    for (Index word = 0; word < matrix.vectors * matrix.words_per_vector; ++word)
      offsets_[word / matrix.words_per_vector] -= dot(Ints{}, zero_point, load(matrix.words + word * LANES));
  }

  // Takes (value - mean) x factor of up to a vector of pixels, as pixel `place` and those after it.
  SSRT_INLINE void read(const float* from, Index count, Index channels, const float* means, const float* factors, Index place) {
    Vec peaks[LANES] = {};
    for (Index c = 0; c < channels; c += LANES) {
      SSRT_UNROLL for (int i = 0; i < LANES; ++i)
        if (i < count) peaks[i] = larger(peaks[i], magnitude(load(from + i * channels + c) - means[i]));
    }
    const Vec peak = larger(reduce_each(peaks, larger), splat(1e-20f));
    float gains[LANES], shifts[LANES];
    store(gains, 127 / peak);
    store(shifts, 128 - load(means) * (127 / peak));
    store(units_ + place, peak * load(factors) * (1.0f / 127));
    std::uint8_t* to = bytes_ + place * BLOCK;
    for (Index c = 0; c < channels; c += LANES, to += stride_)
      for (Index i = 0; i < count; ++i) store_bytes(to + i * BLOCK, load(from + i * channels + c) * gains[i] + shifts[i]);
  }

  // As `Operand::accumulate`, for the matrix's vectors from `first` on.
  template <int Rows, int Vectors>
  SSRT_INLINE void accumulate(Vec (&sums)[Rows][Vectors], Index x, const float* words, Index vector_stride, Index first) const {
    Ints products[Rows][Vectors];
    SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) products[r][v] = offsets_[first + v];
    }
    add_words(products, bytes_ + x * BLOCK, blocks_, stride_, words, vector_stride);
    SSRT_UNROLL for (int r = 0; r < Rows; ++r) {
      SSRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] += __builtin_convertvector(products[r][v], Vec) * units_[x + r];
    }
  }

 private:
  const Index stride_, blocks_;
  Buffer<std::uint8_t> bytes_;  // Each is 128 more than its value.
  Buffer<float> units_;
  Buffer<Ints> offsets_;  // What makes up for that, in each vector of outputs.
};
#endif

// Rows of `Vectors` vectors of outputs from `first`. `add(sums, x, words, vector_stride)` accumulates them, and
// `sink(x, vector, value)` takes each, up to the next multiple of `Rows` pixels.
template <int Rows, int Vectors, typename Add, typename Sink>
SSRT_INLINE void multiply_panel(Index pixels, const Matrix& matrix, Index first, const Add& add, const Sink& sink) {
  const Index vector_stride = matrix.words_per_vector * LANES;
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

// Vectors `first` and `first + 1` of the outputs, or `first` alone if it is the last.
template <int Rows = ROWS, typename Add, typename Sink>
SSRT_INLINE void multiply_pair(Index pixels, const Matrix& matrix, Index first, const Add& add, const Sink& sink) {
  if (first + 1 < matrix.vectors)
    multiply_panel<Rows, 2>(pixels, matrix, first, add, sink);
  else
    multiply_panel<Rows, 1>(pixels, matrix, first, add, sink);
}

// to[x] = base[x] + left[start + x] matrix, with pixel x at `offset(x)` floats from both `to` and `base`.
template <typename Left, typename Offset>
void add_product(const Left& left, Index start, Index pixels, const Matrix& matrix, const float* base, float* to,
                 Offset offset) {
  const float unit = left.finish(start, pixels) * matrix.unit;
  const auto add = [&](auto& sums, Index x, const float* words, Index vector_stride) __attribute__((always_inline)) {
    left.accumulate(sums, start + x, words, vector_stride, unit);
  };
  for (Index first = 0; first < matrix.vectors; first += 2)
    multiply_panel<ROWS, 2>(pixels, matrix, first, add, [=](Index x, Index vector, Vec value) {
      if (x >= pixels) return;
      const Index place = offset(x) + vector * LANES;
      store(to + place, load(base + place) + value);
    });
}

// The same along row y of a piece.
void add_product(const Input& left, const Matrix& matrix, const Features& source, const Features& target, Index y,
                 const Piece& piece, Index start = 0) {
  add_product(left, start, piece.columns, matrix, pixel(source, y, piece.left), pixel(target, y, piece.left),
              [channels = source.channels](Index x) { return x * channels; });
}

}  // namespace
}  // namespace ssrt
