// depthwise(pointwise(norm(source))), one row of a strip at a time.
//
// Two rows of the 1x1 convolution are kept, so going down a strip computes each just once. The new row and the
// outputs are made a vector of channels at a time, and stay in the L1 cache.
#pragma once

#include "product.h"

namespace ssrt {
namespace {

class Projector {
 public:
  // The rows of `target` are only fetched, for the caller to write.
  Projector(const Projection& weights, const Features& source, Index most_columns, const Features& target = {})
      : weights_(weights),
        source_(source),
        target_(target),
        pitch_(round_up(most_columns + 2, HALO_ROWS)),
        input_(pitch_, source.channels, HALO_ROWS),
        ring_(weights.pointwise.vectors * KEPT_ROWS * pitch_),
        fresh_(2 * pitch_),
        means_(pitch_ + LANES),
        factors_(pitch_ + LANES) {
    for (Index x = 0; x < pitch_; ++x) factors_[x] = 1;
  }

  void start(Index left, Index columns) {
    left_ = left;
    columns_ = columns;
    next_ = -1;
  }

  // Calls `sink(vector, values)` for each vector of channels in turn, with its value in each column. The values
  // of an even vector stay valid during the call for the next.
  template <typename Sink>
  void row(Index y, const Sink& sink) {
    const Index vectors = weights_.pointwise.vectors;
    if (y != next_)
      for (Index above = y - 1; above <= y; ++above) {
        read(above);
        for (Index first = 0; first < vectors; first += 2) {
          pointwise(above, first);
          for (Index vector = first; vector < least(first + 2, vectors); ++vector)
            for (Index x = 0; x < columns_ + 2; ++x) keep(kept(above, vector)[x], fresh_[vector % 2 * pitch_ + x]);
        }
      }
    next_ = y + 1;
    read(y + 1);
    const Index steps = divide_up(vectors, 2) * divide_up(columns_ + 2, HALO_ROWS);
    const Index left = most(left_ - 1, 0);
    source_ahead_.start(source_, y + 2, left, least(left_ + columns_ + 1, source_.width) - left, steps);
    target_ahead_.start(target_, y, left_, columns_, steps);
    for (Index first = 0; first < vectors; first += 2) {
      pointwise(y + 1, first);
      for (Index vector = first; vector < least(first + 2, vectors); ++vector) {
        Vec* values = fresh_ + vector % 2 * pitch_;
        depthwise(y, vector, values);
        sink(vector, static_cast<const Vec*>(values));
      }
    }
  }

 private:
  // A strip with the column on either side is 66 pixels.
  static constexpr int HALO_ROWS = REGISTERS == 32 ? 11 : 6;
  // Beside int8, both rows are bf16 halves of one word, and one product takes two taps.
  static constexpr int KEPT_ROWS = INT8 ? 1 : 2;
  static constexpr float EPSILON = 1e-5f;

  bool inside(Index y) const { return 0 <= y && y < source_.height; }
  Vec* kept(Index y, Index vector) const { return ring_ + (vector * KEPT_ROWS + (y + 2) % KEPT_ROWS) * pitch_; }

  // Puts a row's value in the place of the one two rows above.
  static SSRT_INLINE void keep(Vec& place, Vec value) {
    place = INT8 ? Vec((Bits(place) >> 16) | ((Bits(value) + 0x8000) & 0xffff0000)) : value;
  }

  __attribute__((noinline)) void read(Index y) {
    if (!inside(y)) return;
    const Index first = most(left_ - 1, 0), stop = least(left_ + columns_ + 1, source_.width);
    // No normalised value is larger than the root of the number of channels.
    const float unit = INT16 && weights_.normalises ? __builtin_sqrtf(source_.channels) / LARGEST_INPUT : 1;
    if (source_.channels == 32)
      read_pixels(pixel(source_, y, first), first - left_ + 1, stop - first, 32, unit);
    else if (source_.channels == 64)
      read_pixels(pixel(source_, y, first), first - left_ + 1, stop - first, 64, unit);
    else
      read_pixels(pixel(source_, y, first), first - left_ + 1, stop - first, source_.channels, unit);
    unit_ = weights_.pointwise.unit * (weights_.normalises ? unit : input_.finish(first - left_ + 1, stop - first));
  }

  // The whole row is measured first, so that no pixel waits for a square root.
  SSRT_INLINE void read_pixels(const float* from, Index place, Index count, Index channels, float unit) {
    float *const means = means_, *const factors = factors_;
    if (weights_.normalises) {
      Index x = 0;
      for (; x + LANES <= count; x += LANES) measure(from + x * channels, LANES, channels, means + x, factors + x, unit);
      if (x < count) measure(from + x * channels, count - x, channels, means + x, factors + x, unit);
    }
#ifdef SSRT_INT8
    if (weights_.normalises) {
      Index x = 0;
      for (; x + LANES <= count; x += LANES) bytes_.read(from + x * channels, LANES, channels, means + x, factors + x, place + x);
      if (x < count) bytes_.read(from + x * channels, count - x, channels, means + x, factors + x, place + x);
      return;
    }
#endif
    for (Index c = 0; c < channels; c += BLOCK) {
      const auto value = [=](Index x, Index lane) { return (load(from + x * channels + c + lane) - means[x]) * factors[x]; };
#ifdef SSRT_INT16
      if (weights_.normalises) {
        std::int16_t* to = input_.whole(place, c);
        for (Index x = 0; x < count; ++x) round_block(to + x * BLOCK, [&](int lane) { return value(x, lane); });
        continue;
      }
#endif
      Narrow* to = input_.at(place, c);
      for (Index x = 0; x < count; ++x) {
        SSRT_UNROLL for (int lane = 0; lane < BLOCK; lane += LANES) store_narrow(to + x * BLOCK + lane, value(x, lane));
      }
    }
  }

  // Finds the means of up to a vector of pixels, and their inverse deviations in units.
  static SSRT_INLINE void measure(const float* from, Index count, Index channels, float* means, float* factors, float unit) {
    const auto average = [&](const auto& term) __attribute__((always_inline)) {
      Vec sums[LANES] = {};
      for (Index c = 0; c < channels; c += LANES) {
        SSRT_UNROLL for (int i = 0; i < LANES; ++i) {
          const Vec part = i < count ? term(i, load(from + i * channels + c)) : Vec{};
          sums[i] = c ? sums[i] + part : part;
        }
      }
      return sum_each(sums) * (1.0f / channels);
    };
    const Vec mean = average([](int, Vec value) { return value; });
    store(means, mean);
    // Where products round, so may the variance, which then need not wait for the mean.
    const Vec variance = ROUNDS ? larger(average([](int, Vec value) { return value * value; }) - mean * mean, Vec{})
                                : average([&](int i, Vec value) { return (value - means[i]) * (value - means[i]); });
    store(factors, inverse_root(variance + EPSILON) * (1 / unit));
  }

  __attribute__((noinline)) void pointwise(Index y, Index first) {
    const Index pixels = columns_ + 2, pitch = pitch_;
    Vec* const to = fresh_;
    const auto multiply = [&](const auto& operand, auto argument) __attribute__((always_inline)) {
      const auto add = [&](auto& sums, Index x, const float* words, Index vector_stride) __attribute__((always_inline)) {
        source_ahead_.step();
        target_ahead_.step();
        operand.accumulate(sums, x, words, vector_stride, argument);
      };
      multiply_pair<HALO_ROWS>(pixels, weights_.pointwise, first, add,
                               [=](Index x, Index vector, Vec value) { to[(vector - first) * pitch + x] = value; });
    };
#ifdef SSRT_INT8
    if (inside(y) && weights_.normalises) multiply(bytes_, first);
#endif
    if (inside(y) && !(INT8 && weights_.normalises)) multiply(input_, unit_);
    for (Index vector = first; vector < least(first + 2, weights_.pointwise.vectors); ++vector) {
      Vec* values = to + (vector - first) * pitch;
      if (!inside(y))
        for (Index x = 0; x < pixels; ++x) values[x] = Vec{};
      if (left_ == 0) values[0] = Vec{};
      if (left_ + columns_ == source_.width) values[pixels - 1] = Vec{};
    }
  }

  // Each column is loaded once, and added to the three outputs that it touches. The row below replaces the one
  // above just after that was read, so its store finds the line in the cache.
  __attribute__((noinline)) void depthwise(Index y, Index vector, Vec* below) const {
    Vec taps[10];
    SSRT_UNROLL for (int tap = 0; tap < 10; ++tap) taps[tap] = load(weights_.taps + (vector * 10 + tap) * LANES);
    for (int column = 0; INT8 && column < 3; ++column) {
      const Vec both[2] = {taps[column], taps[3 + column]}, words = to_words(both);
      // The third tap makes up for the others' rounding, so that a flat area's result is exact.
      taps[6 + column] += both[0] + both[1] - Vec(Bits(words) << 16) - Vec(Bits(words) & 0xffff0000);
      taps[column] = words;
    }
    Vec *above = kept(y - 1, vector), *level = kept(y, vector);
    Vec two_thirds{}, one_third{};
    const auto advance = [&](Index x) __attribute__((always_inline)) {
      const Vec first = above[x], second = level[x], third = below[x];
      keep(above[x], third);
      const auto add = [&](Vec sum, int column) {
        sum = INT8 ? dot(sum, first, taps[column]) : sum + first * taps[column] + second * taps[3 + column];
        return sum + third * taps[6 + column];
      };
      const Vec whole = add(two_thirds, 2);
      two_thirds = add(one_third, 1);
      one_third = add(taps[9], 0);
      return whole;
    };
    advance(0), advance(1);
    _Pragma("GCC unroll 2") for (Index x = 2, stop = columns_ + 2; x < stop; ++x) below[x - 2] = advance(x);
  }

  const Projection& weights_;
  const Features source_, target_;
  const Index pitch_;
  Input input_;
#ifdef SSRT_INT8
  ByteOperand bytes_{pitch_, source_.channels, weights_.pointwise};
#endif
  float unit_ = 1;
  Buffer<Vec> ring_;   // (vectors, KEPT_ROWS, pitch)
  Buffer<Vec> fresh_;  // (2 vectors, pitch): the row below, and then the outputs in its place
  Buffer<float> means_, factors_;  // Of the row being read: 0 and 1 without a norm.
  Prefetcher source_ahead_, target_ahead_;
  Index left_ = 0, columns_ = 0, next_ = -1;
};

}  // namespace
}  // namespace ssrt
