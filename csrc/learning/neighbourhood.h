// The core of neighbourhood attention, for one head. The weights are the bias table times the temperature, and
// then the temperature. A step takes `LANES` queries of a row at once, and keeps their logits as (neighbours, queries),
// so that the softmax needs no sum across lanes.
#pragma once

#include "../kernels/functions.h"
#include "plane.h"

namespace ssrt {
namespace {

class NeighbourhoodCore {
 public:
  NeighbourhoodCore(const Branch& branch, Index height, Index width)
      : branch_(branch), rows_(least(branch.side, height)), columns_(least(branch.side, width)),
        count_(rows_ * columns_), offsets_(2 * branch.side - 1), steps_(count_), places_(count_),
        bias_(count_ * LANES), weights_(count_ * LANES), d_logits_(count_ * LANES), d_bias_(count_ * LANES),
        inverses_(2 * height * width) {
    for (Index n = 0; n < count_; ++n) {
      steps_[n] = (n / columns_ * (width + 2) + n % columns_) * PIXEL;
      places_[n] = n / columns_ * offsets_ + n % columns_;
    }
  }

  void forward(Index head, const Plane& in, const Plane& out) {
    normalise(in);
    for_queries(head, in, nullptr, [&](const Queries& at) {
      for (int i = 0; i < at.count; ++i) mix(weights_ + i, in.at(at.top) + at.corners[i] + V, out.at(at.y, at.x + i));
    });
  }

  void backward(Index head, const Plane& in, const Plane& out, const Plane& d_out, const Plane& d_in, float* d_own) {
    const float temperature = own(head)[offsets_ * offsets_];
    normalise(in);
    for (Index y = 0; y < in.height; ++y) __builtin_memset(d_in.at(y), 0, in.width * PIXEL * sizeof(float));
    Vec d_temperature{};
    for_queries(head, in, d_own, [&](const Queries& at) {
      dots(at, d_out, in.at(at.top) + V, d_logits_);
      through_softmax();
      for (int i = 0; i < at.count; ++i) {
        const Index x = at.x + i;
        const float *around = in.at(at.top) + at.corners[i], *q = in.at(at.y, x);
        float *d_around = d_in.at(at.top) + at.corners[i], *d_q = d_in.at(at.y, x);
        mix(weights_ + i, around + V, out.at(at.y, x));
        mix(d_logits_ + i, around + K, d_q);
        d_temperature += product(q, d_q);
        spread(d_logits_ + i, q, d_around + K);
        spread(weights_ + i, d_out.at(at.y, x), d_around + V);
      }
    });
    d_own[offsets_ * offsets_] = total(d_temperature);
    for (Index y = 0; y < in.height; ++y) {
      const float *units = in.at(y), *inverses = inverses_ + 2 * y * in.width;
      float* d = d_in.at(y);
      for_sums<1>(
          2 * in.width, [&](Index i, Vec* sum) { *sum = product(units + unit_at(i), d + unit_at(i)); },
          [](Vec sum) { return sum; },
          [&](Index i, const float* along) {
            for (Index c = unit_at(i); c < unit_at(i) + HEAD_WIDTH; c += LANES)
              store(d + c, (load(d + c) - *along * load(units + c)) * (temperature * inverses[i]));
          });
    }
  }

 private:
  static constexpr int K = HEAD_WIDTH, V = 2 * HEAD_WIDTH, PIXEL = 3 * HEAD_WIDTH, VECTORS = HEAD_WIDTH / LANES;

  // `count` queries from (y, x). Their neighbourhoods start in row `top`, `corners` floats along it.
  struct Queries {
    Index y, x, top, count, corners[LANES];
  };

  const float* own(Index head) const { return branch_.own + head * branch_.own_count; }

  // Where in a row its q and k vectors lie, counted together.
  static SSRT_INLINE Index unit_at(Index i) { return (i >> 1) * PIXEL + (i & 1) * K; }

  static SSRT_INLINE Vec product(const float* a, const float* b) {
    Vec sum = load(a) * load(b);
    SSRT_UNROLL for (int c = LANES; c < HEAD_WIDTH; c += LANES) sum += load(a + c) * load(b + c);
    return sum;
  }

  void normalise(const Plane& in) {
    for (Index y = 0; y < in.height; ++y) {
      float *row = in.at(y), *inverses = inverses_ + 2 * y * in.width;
      for_sums<1>(
          2 * in.width, [&](Index i, Vec* sum) { *sum = product(row + unit_at(i), row + unit_at(i)); },
          [](Vec squares) { return inverse_length(squares); },
          [&](Index i, const float* inverse) {
            inverses[i] = *inverse;
            for (Index c = unit_at(i); c < unit_at(i) + HEAD_WIDTH; c += LANES) store(row + c, load(row + c) * *inverse);
          });
    }
  }

  // to[n][i] = the vector of query i in `vectors` · its neighbour n, for neighbourhoods that start in `row`.
  void dots(const Queries& at, const Plane& vectors, const float* row, float* to) const {
    for (Index first = 0; first < count_; first += LANES) {
      const Index* steps = steps_ + first;
      const Index count = least(LANES, count_ - first);
      Vec parts[LANES][LANES];
      for (int i = 0; i < LANES; ++i) {
        const float *from = vectors.at(at.y, at.x + least(i, at.count - 1)), *corner = row + at.corners[i];
        Vec vector[VECTORS];
        SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) vector[v] = load(from + v * LANES);
        for (Index n = 0; n < count; ++n) {
          Vec sum = vector[0] * load(corner + steps[n]);
          SSRT_UNROLL for (int v = 1; v < VECTORS; ++v) sum += vector[v] * load(corner + steps[n] + v * LANES);
          parts[n][i] = sum;
        }
      }
      for (Index n = 0; n < count; ++n) store(to + (first + n) * LANES, sum_each(parts[n]));
    }
  }

  // to = the sum of factors[n] * neighbour n, with the factors a vector apart.
  SSRT_INLINE void mix(const float* factors, const float* corner, float* to) const {
    const Index *steps = steps_, count = count_;
    Vec sums[2][VECTORS] = {};
    const auto take = [&](Index n, Vec* sum) {
      SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) sum[v] += factors[n * LANES] * load(corner + steps[n] + v * LANES);
    };
    for (Index n = 1; n < count; n += 2) take(n - 1, sums[0]), take(n, sums[1]);
    if (count % 2) take(count - 1, sums[0]);
    SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) store(to + v * LANES, sums[0][v] + sums[1][v]);
  }

  // neighbour n += factors[n] * vector.
  SSRT_INLINE void spread(const float* factors, const float* vector, float* corner) const {
    Vec values[VECTORS];
    SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) values[v] = load(vector + v * LANES);
    const Index *steps = steps_, count = count_;
    for (Index n = 0; n < count; ++n) {
      float* const to = corner + steps[n];
      const float factor = factors[n * LANES];
      SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) add(to + v * LANES, factor * values[v]);
    }
  }

  // Visit the queries with their softmax in `weights_`. What is added to `d_bias_` ends up in `d_table`, if any.
  template <typename Visit>
  SSRT_INLINE void for_queries(Index head, const Plane& in, float* d_table, const Visit& visit) {
    const float *table = own(head), temperature = table[offsets_ * offsets_];
    for (Index x = 0; x < in.width; x += LANES) {
      Queries at{0, x, 0, least(LANES, in.width - x), {}};
      Index starts[LANES];  // In a row of the table.
      for (int i = 0; i < LANES; ++i) {
        const Index column = x + least(i, at.count - 1), left = clamp(column - columns_ / 2, 0, in.width - columns_);
        at.corners[i] = left * PIXEL, starts[i] = left - column + branch_.side - 1;
      }
      const auto top_of = [&](Index y) { return clamp(y - rows_ / 2, 0, in.height - rows_); };
      // Rows share their biases, except near the top and the bottom.
      while (at.y < in.height) {
        const Index rise = top_of(at.y) - at.y, start = (rise + branch_.side - 1) * offsets_;
        for (Index n = 0; n < count_; ++n)
          for (int i = 0; i < LANES; ++i) bias_[n * LANES + i] = table[start + starts[i] + places_[n]];
        __builtin_memset(d_bias_, 0, count_ * LANES * sizeof(float));
        for (; at.y < in.height && top_of(at.y) - at.y == rise; ++at.y) {
          at.top = at.y + rise;
          dots(at, in, in.at(at.top) + K, weights_);
          softmax(temperature);
          visit(at);
        }
        for (Index n = 0; d_table && n < count_; ++n)
          for (int i = 0; i < at.count; ++i) d_table[start + starts[i] + places_[n]] += d_bias_[n * LANES + i];
      }
    }
  }

  void softmax(float temperature) const {
    float *const weights = weights_, *const bias = bias_;
    const Index end = count_ * LANES;
    Vec top = splat(MASKED), sum{};
    for (Index n = 0; n < end; n += LANES) {
      store(weights + n, LOG2_E * (temperature * load(weights + n) + load(bias + n)));
      top = larger(top, load(weights + n));
    }
    for (Index n = 0; n < end; n += LANES) {
      store(weights + n, softmax_weight(load(weights + n), top));
      sum += load(weights + n);
    }
    const Vec inverse = 1 / sum;
    for (Index n = 0; n < end; n += LANES) store(weights + n, load(weights + n) * inverse);
  }

  // Turn `d_logits_` from the gradient of the weights into that of the logits.
  void through_softmax() const {
    float *const weights = weights_, *const d = d_logits_, *const d_bias = d_bias_;
    const Index end = count_ * LANES;
    Vec mean{};
    for (Index n = 0; n < end; n += LANES) mean += load(weights + n) * load(d + n);
    for (Index n = 0; n < end; n += LANES) {
      store(d + n, load(weights + n) * (load(d + n) - mean));
      add(d_bias + n, load(d + n));
    }
  }

  const Branch& branch_;
  const Index rows_, columns_, count_, offsets_;
  Buffer<Index> steps_, places_;  // Of each neighbour from the first: in the plane, and in the table.
  Buffer<float> bias_, weights_, d_logits_, d_bias_, inverses_;
};

}  // namespace
}  // namespace ssrt
