// A residual branch as training runs it, forward and backward. A thread takes a whole view, which as a training
// patch is small, and one group of channels at a time, so that everything stays in its cache. The backward pass
// keeps nothing from the forward one, and computes it again.
#pragma once

#include "channel.h"
#include "gate.h"
#include "neighbourhood.h"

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
    Vec one_short{}, two_short{};  // The sums that still lack so many columns.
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

// Add row y's share of the gradients of the taps, their bias, and the bias before them.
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

template <typename Core>
class BranchWorker {
 public:
  BranchWorker(const Branch& b, const Features& f)
      : b_(b), h_(f.height), w_(f.width), c_(f.channels), core_(b, h_, w_), standard_(h_, w_, c_),
        mixed_(h_, w_, b.inner), projected_(h_, w_, b.inner), result_(h_, w_, b.outer), inverses_(h_ * w_) {}

  void forward(const Features& source, const Features& target) {
    standardise(source);
    for (Index at = 0; at < h_ * w_ * c_; at += c_)
      for (Index c = 0; c < c_; c += LANES) store(target.data + at + c, load(source.data + at + c) + load(b_.bias + c));
    for (Index group = 0; group < b_.groups; ++group) {
      project(group);
      core_.forward(group, projected_, result_);
      const float* last = b_.last + group * b_.outer * c_;
      for (Index y = 0; y < h_; ++y)
        sum_product({result_.at(y), b_.outer, 1}, last, pixel(target, y, 0), w_, b_.outer, c_);
    }
  }

 protected:
  void standardise(const Features& source) {
    for (Index y = 0; y < h_; ++y)
      for (Index x = 0; x < w_; ++x) {
        const float* from = pixel(source, y, x);
        Vec sum{}, squares{};
        for (Index c = 0; c < c_; c += LANES) sum += load(from + c);
        const float mean = total(sum) / c_;
        for (Index c = 0; c < c_; c += LANES) squares += (load(from + c) - mean) * (load(from + c) - mean);
        const float inverse = inverses_[y * w_ + x] = 1 / __builtin_sqrtf(total(squares) / c_ + 1e-5f);
        for (Index c = 0; c < c_; c += LANES) store(standard_.at(y, x) + c, (load(from + c) - mean) * inverse);
      }
  }

  void project(Index group) {
    const Index inner = b_.inner;
    const float* first = b_.first + group * (c_ + 1) * inner;
    for (Index y = 0; y <= h_; ++y) {
      if (y < h_) multiply({standard_.at(y), c_, 1}, first, first + c_ * inner, 0, mixed_.at(y), w_, c_, inner);
      if (y > 0) convolve_row<false>(mixed_, y - 1, b_.taps + group * 10 * inner, projected_.at(y - 1));
    }
  }

  const Branch& b_;
  const Index h_, w_, c_;
  Core core_;
  Plane standard_, mixed_, projected_, result_;
  Buffer<float> inverses_;
};

template <typename Core>
class GradientWorker : BranchWorker<Core> {
  using Base = BranchWorker<Core>;
  using Base::b_, Base::c_, Base::core_, Base::h_, Base::w_, Base::standard_, Base::mixed_, Base::result_;

 public:
  GradientWorker(const Branch& b, const Features& f)
      : Base(b, f), d_projected_(h_, w_, b.inner), d_result_(h_, w_, b.outer), d_mixed_(w_ * b.inner),
        turned_(c_ * b.inner) {}

  void backward(const Features& source, const Features& d_target, const Features& d_source, const Gradients& d,
                Index view) {
    const Index inner = b_.inner, outer = b_.outer;
    this->standardise(source);
    for (Index group = 0; group < b_.groups; ++group) {
      const Index slot = view * b_.groups + group;
      float* d_first = d.first + slot * (c_ + 1) * inner;
      this->project(group);
      transpose(b_.last + group * outer * c_, turned_, outer, c_);
      for (Index y = 0; y < h_; ++y)
        set_product({pixel(d_target, y, 0), c_, 1}, turned_, d_result_.at(y), w_, c_, outer);
      core_.backward(group, this->projected_, result_, d_result_, d_projected_, d.own + slot * b_.own_count);
      transpose(b_.first + group * (c_ + 1) * inner, turned_, c_, inner);
      for (Index y = 0; y < h_; ++y) {
        float* d_standard = pixel(d_source, y, 0);
        sum_product({result_.at(y), 1, outer}, pixel(d_target, y, 0), d.last + slot * outer * c_, outer, w_, c_);
        convolve_row<true>(d_projected_, y, b_.taps + group * 10 * inner, d_mixed_);
        correlate_row(mixed_, y, d_projected_.at(y), d_mixed_, d.taps + slot * 10 * inner, d_first + c_ * inner);
        sum_product({standard_.at(y), 1, c_}, d_mixed_, d_first, c_, w_, inner);
        multiply({d_mixed_, inner, 1}, turned_, group ? d_standard : nullptr, c_, d_standard, w_, inner, c_);
      }
    }
    through_norm(d_target, d_source);
  }

 private:
  // Turn `d_source` from the gradient of the standardised features into that of the branch's input.
  void through_norm(const Features& d_target, const Features& d_source) const {
    for (Index y = 0; y < h_; ++y)
      for (Index x = 0; x < w_; ++x) {
        const float *unit = standard_.at(y, x), *skipped = pixel(d_target, y, x);
        float* d = pixel(d_source, y, x);
        Vec sum{}, product{};
        for (Index c = 0; c < c_; c += LANES) sum += load(d + c), product += load(d + c) * load(unit + c);
        const float mean = total(sum) / c_, along = total(product) / c_, inverse = this->inverses_[y * w_ + x];
        for (Index c = 0; c < c_; c += LANES)
          store(d + c, load(skipped + c) + inverse * (load(d + c) - mean - along * load(unit + c)));
      }
  }

  Plane d_projected_, d_result_;
  Buffer<float> d_mixed_, turned_;
};

// View `index` of those that start with `first`.
Features view_of(const Features& first, Index index) {
  return {pixel(first, index * first.height, 0), first.height, first.width, first.channels};
}

template <template <typename> class Worker, typename Run>
void for_views_by_core(const Branch& b, const Features& shape, Band views, const Run& run) {
  switch (b.core) {
    case Branch::GATE: return for_views<Worker<GateCore>>(b, shape, views, run);
    case Branch::NEIGHBOURHOOD: return for_views<Worker<NeighbourhoodCore>>(b, shape, views, run);
    case Branch::CHANNEL: return for_views<Worker<ChannelCore>>(b, shape, views, run);
  }
}

void branch_forward(const Branch& b, Features source, Features target, Band views) {
  for_views_by_core<BranchWorker>(b, source, views, [&](auto& worker, Index view) {
    worker.forward(view_of(source, view), view_of(target, view));
  });
}

void branch_backward(const Branch& b, Features source, Features d_target, Features d_source, Gradients d, Band views) {
  for_views_by_core<GradientWorker>(b, source, views, [&](auto& worker, Index view) {
    worker.backward(view_of(source, view), view_of(d_target, view), view_of(d_source, view), d, view);
  });
}

}  // namespace
}  // namespace ssrt
