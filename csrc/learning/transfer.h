// For training: what each view borrows from the other at n = 0, given the winners. See model/merge.py.
#pragma once

#include "plane.h"

namespace ssrt {
namespace {

class TransferWorker {
 public:
  TransferWorker(const Transfer& t, const Features&)
      : t_(t), rows_(t.own.height), columns_(t.own.width), scores_(rows_ * columns_), d_scores_(rows_ * columns_),
        inverses_(2 * rows_ * columns_) {}

  // Adds to `target`.
  void forward(Index view, const Features& target) {
    score(view);
    for_contributions(view, [&](Index cell, float share, Index from, Index to) {
      const float weight = scores_[cell] * share;
      for (Index c = 0; c < t_.values.channels; c += LANES)
        add(target.data + to + c, weight * load(t_.values.data + from + c));
    });
  }

  // `d` has zeroed arrays.
  void backward(Index view, const Features& d_target, const Transfer& d) {
    score(view);
    __builtin_memset(d_scores_, 0, rows_ * columns_ * sizeof(float));
    for_contributions(view, [&](Index cell, float share, Index from, Index to) {
      const float weight = scores_[cell] * share;
      Vec sum{};
      for (Index c = 0; c < t_.values.channels; c += LANES) {
        sum += load(d_target.data + to + c) * load(t_.values.data + from + c);
        add(d.values.data + from + c, weight * load(d_target.data + to + c));
      }
      d_scores_[cell] += share * total(sum);
    });
    for_cells(view, [&](Index cell, const auto& for_patches) {
      const float own = inverses_[2 * cell], other = inverses_[2 * cell + 1], gradient = d_scores_[cell];
      const float across = gradient * own * other, along = gradient * scores_[cell];
      for_patches([&](Index a, Index b) {
        d.own.data[a] += across * t_.other.data[b] - along * own * (own * t_.own.data[a]);
        d.other.data[b] += across * t_.own.data[a] - along * other * (other * t_.other.data[b]);
      });
    });
  }

 private:
  // Each cell, with a function that visits the offsets of its patch's values and of its winner's.
  template <typename Visit>
  SSRT_INLINE void for_cells(Index view, const Visit& visit) const {
    for (Index cell = 0; cell < rows_ * columns_; ++cell)
      visit(cell, [&](const auto& each) {
        const Index y = cell / columns_, x = cell % columns_, winner = t_.winners[view * rows_ * columns_ + cell];
        const Index channels = t_.own.channels;
        for (Index down = -1; down <= 1; ++down)
          for (Index across = -1; across <= 1; ++across) {
            const Index row = (view * rows_ + reflect(y + down, rows_)) * columns_;
            const Index a = row + reflect(x + across, columns_), b = row + reflect(winner + across, columns_);
            for (Index c = 0; c < channels; ++c) each(a * channels + c, b * channels + c);
          }
      });
  }

  void score(Index view) {
    for_cells(view, [&](Index cell, const auto& for_patches) {
      Vec squares{};
      float own = 0, other = 0, product = 0;
      for_patches([&](Index a, Index b) {
        const float mine = t_.own.data[a], theirs = t_.other.data[b];
        own += mine * mine, other += theirs * theirs, product += mine * theirs;
      });
      squares[0] = own, squares[1] = other;
      const Vec inverses = inverse_length(squares);
      inverses_[2 * cell] = inverses[0], inverses_[2 * cell + 1] = inverses[1];
      scores_[cell] = product * inverses[0] * inverses[1];
    });
  }

  // Each pixel `to` receives the values at `from`, times a fraction of the score of a cell whose patch covers it.
  template <typename Visit>
  SSRT_INLINE void for_contributions(Index view, const Visit& visit) const {
    const Index width = 2 * columns_, channels = t_.values.channels;
    for (Index y = 0; y < rows_; ++y)
      for (Index x = 0; x < columns_; ++x) {
        const Index top = most(y - 1, 0), bottom = least(y + 2, rows_);
        const Index left = most(x - 1, 0), right = least(x + 2, columns_);
        const float share = 1.0f / ((bottom - top) * (right - left));
        for (Index row = top; row < bottom; ++row)
          for (Index column = left; column < right; ++column) {
            const Index cell = row * columns_ + column;
            const Index source = t_.winners[view * rows_ * columns_ + cell] + x - column;
            SSRT_UNROLL for (Index i = 0; i < 4; ++i) {
              const Index line = (2 * (view * rows_ + y) + i / 2) * width;
              visit(cell, share, (line + reflect(2 * source + i % 2, width)) * channels,
                    (line + 2 * x + i % 2) * channels);
            }
          }
      }
  }

  const Transfer& t_;
  const Index rows_, columns_;
  Buffer<float> scores_, d_scores_, inverses_;
};

void transfer_forward(const Transfer& t, Features target, Band views) {
  for_views<TransferWorker>(t, target, views, [&](auto& worker, Index view) { worker.forward(view, target); });
}

void transfer_backward(const Transfer& t, Features d_target, const Transfer& d, Band views) {
  for_views<TransferWorker>(t, d_target, views, [&](auto& worker, Index view) { worker.backward(view, d_target, d); });
}

}  // namespace
}  // namespace ssrt
