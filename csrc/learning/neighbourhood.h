// The core of neighbourhood attention, for one head. Its own weights are the bias table times the temperature, and
// then the temperature.
#pragma once

#include "../kernels/functions.h"
#include "plane.h"

namespace ssrt {
namespace {

class NeighbourhoodCore {
 public:
  NeighbourhoodCore(const Branch& branch, Index height, Index width)
      : branch_(branch), rows_(least(branch.side, height)), columns_(least(branch.side, width)),
        count_(rows_ * columns_), slots_(round_up(count_, LANES)), offsets_(2 * branch.side - 1), steps_(slots_),
        places_(slots_), bias_(slots_), weights_(slots_), d_logits_(slots_), d_bias_(slots_),
        inverses_(2 * height * width) {
    for (Index n = 0; n < count_; ++n) {
      steps_[n] = (n / columns_ * (width + 2) + n % columns_) * 3 * HEAD_WIDTH;
      places_[n] = n / columns_ * offsets_ + n % columns_;
    }
  }

  void forward(Index head, const Plane& in, const Plane& out) {
    normalise(in);
    for_queries(head, in, nullptr, [&](Index y, Index x, Index corner) {
      mix(weights_, in.at(0) + corner + V, out.at(y, x));
    });
  }

  void backward(Index head, const Plane& in, const Plane& out, const Plane& d_out, const Plane& d_in, float* d_own) {
    const float temperature = own(head)[offsets_ * offsets_];
    normalise(in);
    for (Index y = 0; y < in.height; ++y) __builtin_memset(d_in.at(y), 0, in.width * in.channels * sizeof(float));
    Vec d_temperature{};
    for_queries(head, in, d_own, [&](Index y, Index x, Index corner) {
      const float *around = in.at(0) + corner, *q = in.at(y, x), *d = d_out.at(y, x);
      float *d_around = d_in.at(0) + corner, *d_q = d_in.at(y, x);
      mix(weights_, around + V, out.at(y, x));
      dots(d, around + V, d_logits_);
      const float mean = total(product(d, out.at(y, x)));
      for (Index n = 0; n < slots_; n += LANES) {
        store(d_logits_ + n, load(weights_ + n) * (load(d_logits_ + n) - mean));
        add(d_bias_ + n, load(d_logits_ + n));
      }
      mix(d_logits_, around + K, d_q);
      d_temperature += product(q, d_q);
      spread(d_logits_, q, d_around + K);
      spread(weights_, d, d_around + V);
    });
    d_own[offsets_ * offsets_] = total(d_temperature);
    for_unit_vectors(in, [&](Index offset, float& inverse) {
      const float* unit = in.at(0) + offset;
      float* d = d_in.at(0) + offset;
      const float along = total(product(unit, d)), factor = temperature * inverse;
      SSRT_UNROLL for (int c = 0; c < HEAD_WIDTH; c += LANES)
        store(d + c, (load(d + c) - along * load(unit + c)) * factor);
    });
  }

 private:
  static constexpr int K = HEAD_WIDTH, V = 2 * HEAD_WIDTH, VECTORS = HEAD_WIDTH / LANES;

  const float* own(Index head) const { return branch_.own + head * branch_.own_count; }

  static SSRT_INLINE Vec product(const float* a, const float* b) {
    Vec sum = load(a) * load(b);
    SSRT_UNROLL for (int c = LANES; c < HEAD_WIDTH; c += LANES) sum += load(a + c) * load(b + c);
    return sum;
  }

  // Each q and k, by its offset from the first, with its inverse length.
  template <typename Visit>
  SSRT_INLINE void for_unit_vectors(const Plane& in, const Visit& visit) {
    float* inverse = inverses_;
    for (Index y = 0; y < in.height; ++y)
      for (Index x = 0; x < in.width; ++x)
        for (int part = 0; part < V; part += HEAD_WIDTH) visit(in.at(y, x) - in.at(0) + part, *inverse++);
  }

  void normalise(const Plane& in) {
    for_unit_vectors(in, [&](Index offset, float& inverse) {
      float* vector = in.at(0) + offset;
      const float length = __builtin_sqrtf(total(product(vector, vector)));
      inverse = 1 / (length > 1e-12f ? length : 1e-12f);
      SSRT_UNROLL for (int c = 0; c < HEAD_WIDTH; c += LANES) store(vector + c, load(vector + c) * inverse);
    });
  }

  // to[n] = vector · neighbour n.
  SSRT_INLINE void dots(const float* vector, const float* corner, float* to) const {
    for (Index n = 0; n < slots_; n += LANES) {
      Vec parts[LANES];
      SSRT_UNROLL for (int lane = 0; lane < LANES; ++lane) parts[lane] = product(vector, corner + steps_[n + lane]);
      store(to + n, sum_each(parts));
    }
  }

  // to = the sum of factors[n] * neighbour n.
  SSRT_INLINE void mix(const float* factors, const float* corner, float* to) const {
    Vec sums[2][VECTORS] = {};
    for (Index n = 0; n < count_; n += 2)  // A slot past the last has a factor too small to matter.
      SSRT_UNROLL for (int i = 0; i < 2; ++i)
        SSRT_UNROLL for (int v = 0; v < VECTORS; ++v)
          sums[i][v] += factors[n + i] * load(corner + steps_[n + i] + v * LANES);
    SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) store(to + v * LANES, sums[0][v] + sums[1][v]);
  }

  // neighbour n += factors[n] * vector.
  SSRT_INLINE void spread(const float* factors, const float* vector, float* corner) const {
    Vec values[VECTORS];
    SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) values[v] = load(vector + v * LANES);
    const Index *steps = steps_, count = count_;
    for (Index n = 0; n < count; ++n) {
      float* const to = corner + steps[n];
      const float factor = factors[n];
      SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) add(to + v * LANES, factor * values[v]);
    }
  }

  // Visit each query with its softmax in `weights_`. What is added to `d_bias_` ends up in `d_table`, if any.
  template <typename Visit>
  SSRT_INLINE void for_queries(Index head, const Plane& in, float* d_table, const Visit& visit) {
    const float *table = own(head), temperature = table[offsets_ * offsets_];
    Index held = -1;  // Where in the table `bias_` starts. It changes only near the borders.
    const auto flush = [&] {
      for (Index n = 0; d_table && held >= 0 && n < count_; ++n) d_table[held + places_[n]] += d_bias_[n];
      __builtin_memset(d_bias_, 0, slots_ * sizeof(float));
    };
    for (Index y = 0; y < in.height; ++y)
      for (Index x = 0; x < in.width; ++x) {
        const Index top = clamp(y - rows_ / 2, 0, in.height - rows_);
        const Index left = clamp(x - columns_ / 2, 0, in.width - columns_);
        const Index start = (top - y + branch_.side - 1) * offsets_ + left - x + branch_.side - 1;
        if (start != held) {
          flush();
          held = start;
          for (Index n = 0; n < slots_; ++n) bias_[n] = n < count_ ? table[start + places_[n]] : MASKED;
        }
        const Index corner = in.at(top, left) - in.at(0);
        dots(in.at(y, x), in.at(0) + corner + K, weights_);
        softmax(temperature);
        visit(y, x, corner);
      }
    flush();
  }

  SSRT_INLINE void softmax(float temperature) {
    Vec top = splat(MASKED), sum{};
    for (Index n = 0; n < slots_; n += LANES) {
      store(weights_ + n, LOG2_E * (temperature * load(weights_ + n) + load(bias_ + n)));
      top = larger(top, load(weights_ + n));
    }
    for (int count = LANES; count > 1; count /= 2) top = larger(evens(top, top), odds(top, top));
    for (Index n = 0; n < slots_; n += LANES) {
      store(weights_ + n, softmax_weight(load(weights_ + n), top));
      sum += load(weights_ + n);
    }
    const float inverse = 1 / total(sum);
    for (Index n = 0; n < slots_; n += LANES) store(weights_ + n, load(weights_ + n) * inverse);
  }

  const Branch& branch_;
  const Index rows_, columns_, count_, slots_, offsets_;
  Buffer<Index> steps_, places_;  // Of each neighbour from the first: in the plane, and in the table.
  Buffer<float> bias_, weights_, d_logits_, d_bias_, inverses_;
};

}  // namespace
}  // namespace ssrt
