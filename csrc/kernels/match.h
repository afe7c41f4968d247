// For each cell, the candidate whose 3x3 patch has the highest cosine with its own; the first, in a tie.
//
// `own` and `other` hold the sums of two pixels side by side, so a cell at any row is the sum of two of them.
// A patch is three columns of three cells. Products between columns are computed once, with queries in the
// lanes, and each serves the three pairs of patches on its diagonal. Rows of the band are rows of cells.
#pragma once

#include "work.h"

namespace ssrt {
namespace {

class MatchWorker {
 public:
  static constexpr int COLUMNS = 32, QUERIES = COLUMNS - 2;

  MatchWorker(const Candidates& candidates, Features own, Features other, Matches matches)
      : candidates_(candidates), own_(own), other_(other), matches_(matches), depth_(3 * own.channels),
        pitch_(round_up(depth_, LANES)), columns_(KEY_COLUMNS * pitch_), queries_(pitch_ * COLUMNS) {}

  void operator()(const Piece& piece) {
    const Index width = own_.width, across = piece.left / candidates_.tile_width;
    for (Index y = piece.top; y < piece.bottom; ++y) {
      for (Index x = 0; x < piece.columns + 2; ++x) read_column(own_, y, 0, reflect(piece.left + x - 1, width), x);
      float own_factors[KEY_COLUMNS];
      find_factors(COLUMNS, own_factors);
      turn_queries();
      for (int v = 0; v < VECTORS; ++v) best_[v] = splat(-__builtin_inff()), winners_[v] = Ints{};
      const Index tile = y / candidates_.tile_height * candidates_.tiles_across + across;
      for (Index run = 0; run < candidates_.runs; ++run) {
        const Index start = candidates_.starts[tile * candidates_.runs + run], stop = start + candidates_.span;
        for (Index first = start; first < stop; first += KEYS) compare(y, first, least(KEYS, stop - first));
      }
      for (Index x = 0; x < piece.columns; ++x) {
        matches_.scores[y * width + piece.left + x] = best_[x / LANES][x % LANES] * own_factors[x];
        matches_.winners[y * width + piece.left + x] = winners_[x / LANES][x % LANES];
      }
    }
  }

 private:
  static constexpr int VECTORS = COLUMNS / LANES, GROUP = REGISTERS == 32 ? 8 : 4;
  static constexpr int KEY_COLUMNS = 96, KEYS = KEY_COLUMNS - 2;

  // The three cells around row y of cells, moved down by `shift` pixels cyclically.
  SSRT_INLINE void read_column(const Features& from, Index y, Index shift, Index x, Index slot) {
    using Eight = float __attribute__((vector_size(32), aligned(4)));
    const Index height = from.height, channels = from.channels;
    if (y != read_y_ || shift != read_shift_) {
      for (int row = 0; row < 6; ++row)
        rows_[row] = wrap(2 * reflect(y + row / 2 - 1, height / 2) + row % 2 + shift, height) * from.width * channels;
      read_y_ = y, read_shift_ = shift;
    }
    Eight* to = reinterpret_cast<Eight*>(columns_ + slot * pitch_);
    const float* column = from.data + x * channels;
    SSRT_UNROLL for (int row = 0; row < 6; row += 2) {
      const Eight* upper = reinterpret_cast<const Eight*>(column + rows_[row]);
      const Eight* lower = reinterpret_cast<const Eight*>(column + rows_[row + 1]);
      for (Index c = 0; c < channels / 8; ++c) *to++ = upper[c] + lower[c];
    }
  }

  // The inverse length of the patch that starts at each of `count` columns.
  void find_factors(Index count, float* factors) const {
    float squares[KEY_COLUMNS + 2 * LANES] = {};
    for (Index x = 0; x < count; x += LANES) {
      Vec sums[LANES] = {};
      for (Index c = 0; c < pitch_; c += LANES) {
        SSRT_UNROLL for (int i = 0; i < LANES; ++i) {
          const Vec value = load(columns_ + (x + i) * pitch_ + c);
          sums[i] += value * value;
        }
      }
      store(squares + x, sum_each(sums));
    }
    for (Index x = 0; x < count; x += LANES)
      store(factors + x, inverse_length(load(squares + x) + load(squares + x + 1) + load(squares + x + 2)));
  }

  void turn_queries() {
    for (Index x = 0; x < COLUMNS; x += LANES)
      for (Index c = 0; c < pitch_; c += LANES) {
        Vec square[LANES];
        SSRT_UNROLL for (int i = 0; i < LANES; ++i) square[i] = load(columns_ + (x + i) * pitch_ + c);
        transpose(square);
        SSRT_UNROLL for (int i = 0; i < LANES; ++i) store(queries_ + (c + i) * COLUMNS + x, square[i]);
      }
  }

  void compare(Index y, Index first, Index keys) {
    for (Index i = 0; i < keys + 2; ++i) {
      const Index x = reflect(candidates_.columns[first + i] - 1, other_.width);
      read_column(other_, y, candidates_.shifts[first + i], x, i);
    }
    float factors[KEY_COLUMNS];
    find_factors(keys + 2, factors);
    multiply(keys + 2);
    for (int v = 0; v < VECTORS; ++v) {
      Vec best = best_[v];
      Ints winners = winners_[v];
      const float* products = products_ + v * LANES;
      for (Index key = 0; key < keys; ++key, products += COLUMNS) {
        const Vec score = (load(products) + load(products + COLUMNS + 1) + load(products + 2 * COLUMNS + 2)) * factors[key];
        winners = score > best ? Ints{} + std::int32_t(first + key) : winners;
        best = larger(score, best);
      }
      best_[v] = best, winners_[v] = winners;
    }
  }

  __attribute__((noinline)) void multiply(Index count) {
    const Index depth = depth_, pitch = pitch_;
    for (Index first = 0; first < count; first += GROUP)
      for (int x = 0; x < COLUMNS; x += 2 * LANES) {
        Vec sums[GROUP][2] = {};
        const float *keys = columns_ + first * pitch, *queries = queries_ + x;
        for (Index c = 0; c < depth; ++c, queries += COLUMNS) {
          SSRT_UNROLL for (int i = 0; i < GROUP; ++i) {
            SSRT_UNROLL for (int v = 0; v < 2; ++v) sums[i][v] += keys[i * pitch + c] * load(queries + v * LANES);
          }
        }
        SSRT_UNROLL for (int i = 0; i < GROUP; ++i) {
          SSRT_UNROLL for (int v = 0; v < 2; ++v) store(products_ + (first + i) * COLUMNS + x + v * LANES, sums[i][v]);
        }
      }
  }

  const Candidates& candidates_;
  const Features own_, other_;
  const Matches matches_;
  const Index depth_, pitch_;
  Buffer<float> columns_;  // (columns, pitch): first of the queries, then of each lot of keys.
  Buffer<float> queries_;  // (pitch, COLUMNS)
  Buffer<float> products_{(KEY_COLUMNS + 1) * COLUMNS};
  Index read_y_ = -1, read_shift_ = 0, rows_[6] = {};
  Vec best_[VECTORS] = {};
  Ints winners_[VECTORS] = {};
};

void match(const Candidates& candidates, Features own, Features other, Matches matches, Band band) {
  for_pieces(band, own.width, MatchWorker::QUERIES, 1, [&] { return MatchWorker(candidates, own, other, matches); });
}

}  // namespace
}  // namespace ssrt
