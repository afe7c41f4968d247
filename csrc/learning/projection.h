// A 1x1 convolution and a 3x3 depthwise one as training runs them, a row at a time.
#pragma once

#include "plane.h"

namespace ssrt {
namespace {

// Row y of the 3x3 depthwise convolution of `from`. The gradient's taps are mirrored, and have no bias.
template <bool Gradient>
void convolve_row(const Plane& from, Index y, const float* taps, float* to) {
  const Index channels = from.channels, width = from.width;
  for (Index c = 0; c < channels; c += LANES) {
    Vec kernel[9];
    SSRT_UNROLL for (int tap = 0; tap < 9; ++tap) kernel[tap] = load(taps + (Gradient ? 8 - tap : tap) * channels + c);
    const Vec bias = Gradient ? Vec{} : load(taps + 9 * channels + c);
    const float* rows[3] = {from.at(y - 1, -1) + c, from.at(y, -1) + c, from.at(y + 1, -1) + c};
    Vec one_short{}, two_short{};  // The sums that still lack one or two columns.
    for (Index x = 0; x < width + 2; ++x) {
      Vec whole = one_short;
      one_short = two_short, two_short = bias;
      SSRT_UNROLL for (int r = 0; r < 3; ++r) {
        const Vec value = load(rows[r] + x * channels);
        two_short += value * kernel[3 * r], one_short += value * kernel[3 * r + 1], whole += value * kernel[3 * r + 2];
      }
      if (x >= 2) store(to + (x - 2) * channels + c, whole);
    }
  }
}

// Add row y's contribution to the gradients of the taps, their bias, and the bias before them.
void correlate_row(const Plane& from, Index y, const float* d_to, const float* d_from, float* d_taps, float* d_bias) {
  const Index channels = from.channels, width = from.width;
  for (Index c = 0; c < channels; c += LANES) {
    Vec sums[11] = {};
    const float* rows[3] = {from.at(y - 1, -1) + c, from.at(y, -1) + c, from.at(y + 1, -1) + c};
    for (Index at = 0; at < width * channels; at += channels) {
      const Vec d = load(d_to + at + c);
      SSRT_UNROLL for (int tap = 0; tap < 9; ++tap) sums[tap] += d * load(rows[tap / 3] + at + tap % 3 * channels);
      sums[9] += d, sums[10] += load(d_from + at + c);
    }
    SSRT_UNROLL for (int tap = 0; tap < 10; ++tap) add(d_taps + tap * channels + c, sums[tap]);
    add(d_bias + c, sums[10]);
  }
}

// Row y of the 1x1 convolution, whose weights `first` end with the bias.
SSRT_INLINE void mix_row(const float* from, Index channels, const float* first, const Plane& mixed, Index y) {
  multiply({from, channels, 1}, first, first + channels * mixed.channels, 0, mixed.at(y), mixed.width, channels,
           mixed.channels);
}

// Takes the gradient of a projection's result back through it.
class ProjectionGradient {
 public:
  ProjectionGradient(const Features& shape, Index outputs)
      : d_projected(shape.height, shape.width, outputs), channels_(shape.channels), d_mixed_(shape.width * outputs),
        turned_(channels_ * outputs) {}

  void start(const Projecting& weights) {
    taps_ = weights.taps;
    transpose(weights.first, turned_, channels_, d_projected.channels);
  }

  // Add row y's part to `d_first` and `d_taps`, and set `d_from` to `base`, if any, plus the row's gradient.
  void row(Index y, const float* from, const Plane& mixed, float* d_first, float* d_taps, const float* base,
           float* d_from) const {
    const Index outputs = mixed.channels;
    convolve_row<true>(d_projected, y, taps_, d_mixed_);
    correlate_row(mixed, y, d_projected.at(y), d_mixed_, d_taps, d_first + channels_ * outputs);
    sum_product({from, 1, channels_}, d_mixed_, d_first, channels_, mixed.width, outputs);
    multiply({d_mixed_, outputs, 1}, turned_, base, channels_, d_from, mixed.width, outputs, channels_);
  }

  const Plane d_projected;

 private:
  const Index channels_;
  const float* taps_ = nullptr;
  Buffer<float> d_mixed_, turned_;
};

struct Mixer {
  Mixer(const Projecting& p, const Features& f) : mixed(f.height, f.width, p.outputs) {}

  void mix(const Projecting& p, const Features& source) const {
    for (Index y = 0; y < source.height; ++y) mix_row(pixel(source, y, 0), source.channels, p.first, mixed, y);
  }

  const Plane mixed;
};

struct MixerWithGradient : Mixer, ProjectionGradient {
  MixerWithGradient(const Projecting& p, const Features& f)
      : Mixer(p, f), ProjectionGradient(f, p.outputs) {
    start(p);
  }
};

void projection_forward(const Projecting& p, Features source, Features target, Band views) {
  for_views<Mixer>(p, source, views, [&](auto& worker, Index view) {
    worker.mix(p, view_of(source, view));
    for (Index y = 0; y < source.height; ++y)
      convolve_row<false>(worker.mixed, y, p.taps, pixel(view_of(target, view), y, 0));
  });
}

void projection_backward(const Projecting& p, Features source, Features d_target, Features d_source, Gradients d,
                         Band views) {
  for_views<MixerWithGradient>(p, source, views, [&](auto& worker, Index view) {
    const Features from = view_of(source, view);
    worker.mix(p, from);
    for (Index y = 0; y < from.height; ++y)
      __builtin_memcpy(worker.d_projected.at(y), pixel(view_of(d_target, view), y, 0),
                       from.width * p.outputs * sizeof(float));
    for (Index y = 0; y < from.height; ++y)
      worker.row(y, pixel(from, y, 0), worker.mixed, d.first + view * (from.channels + 1) * p.outputs,
                 d.taps + view * 10 * p.outputs, nullptr, pixel(view_of(d_source, view), y, 0));
  });
}

}  // namespace
}  // namespace ssrt
