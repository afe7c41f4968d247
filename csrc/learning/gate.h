// The core of the feed-forward branch: gelu(first half) * second half.
#pragma once

#include "../kernels/functions.h"
#include "plane.h"

namespace ssrt {
namespace {

struct GateCore {
  GateCore(const Branch&, Index, Index) {}

  void forward(Index, const Plane& in, const Plane& out) const {
    for (Index y = 0; y < in.height; ++y)
      for (Index x = 0; x < in.width; ++x) {
        const float* gate = in.at(y, x);
        for (Index c = 0; c < out.channels; c += LANES)
          store(out.at(y, x) + c, gelu(load(gate + c)) * load(gate + out.channels + c));
      }
  }

  void backward(Index, const Plane& in, const Plane& out, const Plane& d_out, const Plane& d_in, float*) const {
    const Index half = out.channels;
    for (Index y = 0; y < in.height; ++y)
      for (Index x = 0; x < in.width; ++x)
        for (Index c = 0; c < half; c += LANES) {
          const Vec gate = load(in.at(y, x) + c), value = load(in.at(y, x) + half + c), d = load(d_out.at(y, x) + c);
          const Vec a = smaller(magnitude(gate), splat(6)), tail = normal_tail(a);
          const Vec below = gate > 0 ? 1 - tail : tail;
          const Vec density = 0.398942280f * power_of_two(-0.5f * LOG2_E * a * a);
          store(out.at(y, x) + c, gate * below * value);
          store(d_in.at(y, x) + c, d * value * (below + gate * density));
          store(d_in.at(y, x) + half + c, d * gate * below);
        }
  }
};

}  // namespace
}  // namespace ssrt
