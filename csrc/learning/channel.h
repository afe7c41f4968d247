// The core of channel attention, for the heads that share a grid of windows; the second group's is shifted. Its own
// weights are a temperature for each channel. Square matrices are (key's channel j, query's channel i).
#pragma once

#include "../kernels/functions.h"
#include "plane.h"

namespace ssrt {
namespace {

class ChannelCore {
 public:
  ChannelCore(const Branch& branch, Index, Index)
      : branch_(branch), n_(branch.outer), pixels_(branch.side * branch.side), size_(pixels_ * n_), qkv_(3 * size_),
        d_qkv_(3 * size_), out_(size_), inverses_(2 * n_), along_(2 * n_), cosines_(n_ * n_), weights_(n_ * n_),
        d_(n_ * n_), turned_(n_ * n_), mask_(n_ * n_), places_(2 * pixels_) {
    for (Index j = 0; j < n_; ++j)
      for (Index i = 0; i < n_; ++i) mask_[j * n_ + i] = i / branch.head_width == j / branch.head_width ? 0 : MASKED;
  }

  void forward(Index group, const Plane& in, const Plane& out) {
    for_windows(group, in, out, [] {});
  }

  void backward(Index group, const Plane& in, const Plane& out, const Plane& d_out, const Plane& d_in, float* d_own) {
    const float *q = qkv_, *k = q + size_, *v = k + size_;
    for_windows(group, in, out, [&] {
      exchange<true>(d_out, out_);
      set_product({v, 1, n_}, out_, d_, n_, pixels_, n_);
      transpose(weights_, turned_, n_, n_);
      set_product({out_, n_, 1}, turned_, d_qkv_ + 2 * size_, pixels_, n_, n_);
      through_softmax(branch_.own + group * n_, d_own);
      for (Index part = 0; part < 2; ++part)
        for (Index p = 0; p < pixels_; ++p)
          for (Index c = 0; c < n_; c += LANES) {
            const Index place = part * size_ + p * n_ + c;
            const Vec inverse = load(inverses_ + part * n_ + c);
            store(d_qkv_ + place, -load(qkv_ + place) * inverse * (inverse * load(along_ + part * n_ + c)));
          }
      transpose(d_, turned_, n_, n_);
      sum_product({k, n_, 1}, d_, d_qkv_, pixels_, n_, n_);
      sum_product({q, n_, 1}, turned_, d_qkv_ + size_, pixels_, n_, n_);
      exchange<false>(d_in, d_qkv_);
    });
  }

 private:
  // Copy the current window from or to `plane`. `window` is (parts of n channels, pixels, n).
  template <bool Reads>
  void exchange(const Plane& plane, float* window) const {
    const Index n = n_, size = size_, channels = plane.channels;
    for (Index p = 0; p < pixels_; ++p) {
      float *there = plane.at(places_[2 * p], places_[2 * p + 1]), *here = window + p * n;
      for (Index first = 0; first < channels; first += n, here += size)
        for (Index c = 0; c < n; c += LANES)
          Reads ? store(here + c, load(there + first + c)) : store(there + first + c, load(here + c));
    }
  }

  // Write each window's result, and then call `visit`.
  template <typename Visit>
  void for_windows(Index group, const Plane& in, const Plane& out, const Visit& visit) {
    const Index side = branch_.side, shift = group * (side / 2);
    for (Index top = shift; top < in.height; top += side)
      for (Index left = shift; left < in.width; left += side) {
        Index* place = places_;
        for (Index y = top; y < top + side; ++y)
          for (Index x = left; x < left + side; ++x) {
            *place++ = y < in.height ? y : y - in.height;
            *place++ = x < in.width ? x : x - in.width;
          }
        exchange<true>(in, qkv_);
        attend(branch_.own + group * n_);
        exchange<false>(out, out_);
        visit();
      }
  }

  void attend(const float* temperature) {
    for (Index part = 0; part < 2; ++part)
      for (Index c = 0; c < n_; c += LANES) {
        Vec squares{};
        for (const float* p = qkv_ + part * size_ + c; p < qkv_ + (part + 1) * size_; p += n_)
          squares += load(p) * load(p);
        store(inverses_ + part * n_ + c, inverse_length(squares));
      }
    set_product({qkv_ + size_, 1, n_}, qkv_, cosines_, n_, pixels_, n_);
    for (Index i = 0; i < n_; i += LANES) {
      Vec top = splat(MASKED), sum{};
      for (Index j = 0, at = i; j < n_; ++j, at += n_) {
        store(cosines_ + at, load(cosines_ + at) * load(inverses_ + i) * inverses_[n_ + j]);
        store(weights_ + at, LOG2_E * load(temperature + i) * load(cosines_ + at) + load(mask_ + at));
        top = larger(top, load(weights_ + at));
      }
      for (Index at = i; at < n_ * n_; at += n_) {
        store(weights_ + at, load(mask_ + at) == 0 ? softmax_weight(load(weights_ + at), top) : Vec{});
        sum += load(weights_ + at);
      }
      for (Index at = i; at < n_ * n_; at += n_) store(weights_ + at, load(weights_ + at) * (1 / sum));
    }
    set_product({qkv_ + 2 * size_, n_, 1}, weights_, out_, pixels_, n_, n_);
  }

  // Turn `d_` from the weights' gradient into that of kᵀq, with in `along_` what the norms take back.
  void through_softmax(const float* temperature, float* d_temperature) {
    __builtin_memset(along_, 0, 2 * n_ * sizeof(float));
    for (Index i = 0; i < n_; i += LANES) {
      Vec mean{};
      for (Index at = i; at < n_ * n_; at += n_) mean += load(weights_ + at) * load(d_ + at);
      for (Index j = 0, at = i; j < n_; ++j, at += n_) {
        const Vec d_logit = load(weights_ + at) * (load(d_ + at) - mean), cosine = load(cosines_ + at);
        const Vec d_cosine = d_logit * load(temperature + i);
        add(d_temperature + i, d_logit * cosine);
        add(along_ + i, d_cosine * cosine);
        along_[n_ + j] += total(d_cosine * cosine);
        store(d_ + at, d_cosine * load(inverses_ + i) * inverses_[n_ + j]);
      }
    }
  }

  const Branch& branch_;
  const Index n_, pixels_, size_;
  Buffer<float> qkv_, d_qkv_, out_, inverses_, along_, cosines_, weights_, d_, turned_, mask_;
  Buffer<Index> places_;  // The row and column of each pixel of the current window.
};

}  // namespace
}  // namespace ssrt
