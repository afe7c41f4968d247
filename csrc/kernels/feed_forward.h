// target = source + output(gelu(gate) * value), where the projection's vectors are gates and values in turn.
#pragma once

#include "functions.h"
#include "projector.h"

namespace ssrt {
namespace {

class FeedForwardWorker {
 public:
  FeedForwardWorker(const Projection& project, const Matrix& output, Features source, Features target)
      : output_(output), source_(source), target_(target), projector_(project, source, STRIP, target),
        hidden_(STRIP, output.inputs) {}

  void operator()(const Piece& piece) {
    projector_.start(piece.left, piece.columns);
    for (Index y = piece.top; y < piece.bottom; ++y) {
      const Vec* gates = nullptr;
      projector_.row(y, [&](Index vector, const Vec* values) {
        if (vector % 2 == 0)
          gates = values;
        else
          gate(gates, values, piece.columns, hidden_.at(0, vector / 2 * LANES));
      });
      add_product(hidden_, output_, source_, target_, y, piece);
    }
  }

 private:
  __attribute__((noinline)) static void gate(const Vec* gates, const Vec* values, Index columns, Narrow* to) {
    _Pragma("GCC unroll 2") for (Index x = 0; x < columns; ++x)
      store_narrow(to + x * BLOCK, gelu(gates[x]) * values[x]);
  }

  const Matrix& output_;
  const Features source_, target_;
  Projector projector_;
  Input hidden_;
};

void feed_forward(const Projection& project, const Matrix& output, Features source, Features target, Band band) {
  for_pieces(band, source.width, STRIP, 1, [&] { return FeedForwardWorker(project, output, source, target); });
}

}  // namespace
}  // namespace ssrt
