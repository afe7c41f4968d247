// A residual branch as training runs it, forward and backward. A thread takes a whole view, which as a training
// patch is small, and one group of channels at a time, so that everything stays in its cache. The backward pass
// keeps nothing from the forward one, and computes it again.
#pragma once

#include "channel.h"
#include "gate.h"
#include "neighbourhood.h"
#include "projection.h"

namespace ssrt {
namespace {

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
    const Index channels = c_;
    const float share = 1.0f / channels;
    for (Index y = 0; y < h_; ++y) {
      const float* from = pixel(source, y, 0);
      float *to = standard_.at(y), *inverses = inverses_ + y * w_;
      const auto each = [channels](Index x, const auto& visit) {
        for (Index c = x * channels; c < (x + 1) * channels; c += LANES) visit(c);
      };
      for_sums<1>(
          w_, [&](Index x, Vec* sum) { each(x, [&](Index c) { *sum += load(from + c); }); },
          [&](Vec sum) { return sum * share; },
          [&](Index x, const float* mean) { each(x, [&](Index c) { store(to + c, load(from + c) - *mean); }); });
      for_sums<1>(
          w_, [&](Index x, Vec* sum) { each(x, [&](Index c) { *sum += load(to + c) * load(to + c); }); },
          [&](Vec squares) { return inverse_root(squares * share + 1e-5f); },
          [&](Index x, const float* inverse) {
            inverses[x] = *inverse;
            each(x, [&](Index c) { store(to + c, load(to + c) * *inverse); });
          });
    }
  }

  Projecting projecting(Index group) const {
    return {b_.first + group * (c_ + 1) * b_.inner, b_.taps + group * 10 * b_.inner, b_.inner};
  }

  void project(Index group) {
    const Projecting p = projecting(group);
    for (Index y = 0; y <= h_; ++y) {
      if (y < h_) mix_row(standard_.at(y), c_, p.first, mixed_, y);
      if (y > 0) convolve_row<false>(mixed_, y - 1, p.taps, projected_.at(y - 1));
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
      : Base(b, f), projection_(f, b.inner), d_result_(h_, w_, b.outer), turned_(c_ * b.outer) {}

  void backward(const Features& source, const Features& d_target, const Features& d_source, const Gradients& d,
                Index view) {
    const Index inner = b_.inner, outer = b_.outer;
    this->standardise(source);
    for (Index group = 0; group < b_.groups; ++group) {
      const Index slot = view * b_.groups + group;
      this->project(group);
      transpose(b_.last + group * outer * c_, turned_, outer, c_);
      for (Index y = 0; y < h_; ++y)
        set_product({pixel(d_target, y, 0), c_, 1}, turned_, d_result_.at(y), w_, c_, outer);
      core_.backward(group, this->projected_, result_, d_result_, projection_.d_projected,
                     d.own + slot * b_.own_count);
      projection_.start(this->projecting(group));
      for (Index y = 0; y < h_; ++y) {
        float* d_standard = pixel(d_source, y, 0);
        sum_product({result_.at(y), 1, outer}, pixel(d_target, y, 0), d.last + slot * outer * c_, outer, w_, c_);
        projection_.row(y, standard_.at(y), mixed_, d.first + slot * (c_ + 1) * inner, d.taps + slot * 10 * inner,
                        group ? d_standard : nullptr, d_standard);
      }
    }
    through_norm(d_target, d_source);
  }

 private:
  // Turn `d_source` from the gradient of the standardised features into that of the branch's input.
  void through_norm(const Features& d_target, const Features& d_source) const {
    const Index channels = c_;
    for (Index y = 0; y < h_; ++y) {
      const float *unit = standard_.at(y), *skipped = pixel(d_target, y, 0), *inverses = this->inverses_ + y * w_;
      float* d = pixel(d_source, y, 0);
      for_sums<2>(
          w_,
          [&](Index x, Vec* sums) {
            for (Index c = x * channels; c < (x + 1) * channels; c += LANES)
              sums[0] += load(d + c), sums[1] += load(d + c) * load(unit + c);
          },
          [share = 1.0f / channels](Vec sum) { return sum * share; },
          [&](Index x, const float* means) {
            for (Index c = x * channels; c < (x + 1) * channels; c += LANES)
              store(d + c, load(skipped + c) + inverses[x] * (load(d + c) - means[0] - means[1] * load(unit + c)));
          });
    }
  }

  ProjectionGradient projection_;
  Plane d_result_;
  Buffer<float> turned_;
};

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
