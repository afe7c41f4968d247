// The merge's two projections, and the transfer of matched patches. match.h finds the matches.
#pragma once

#include "projector.h"

namespace ssrt {
namespace {

// `write(y, piece, vector, values)` takes each row of each piece.
template <typename Write>
class ProjectionWorker {
 public:
  ProjectionWorker(const Projection& weights, Features source, const Write& write)
      : projector_(weights, source, STRIP), write_(write) {}

  void operator()(const Piece& piece) {
    projector_.start(piece.left, piece.columns);
    for (Index y = piece.top; y < piece.bottom; ++y)
      projector_.row(y, [&](Index vector, const Vec* values) { write_(y, piece, vector * LANES, values); });
  }

 private:
  Projector projector_;
  const Write& write_;
};

// The rows of `target` are the band of the projection of `source`.
void project(const Projection& weights, Features source, Features target, Band band) {
  const auto write = [=](Index y, Piece piece, Index c, const Vec* values) {
    float* to = pixel(target, y - band.top, piece.left) + c;
    for (Index x = 0, channels = target.channels; x < piece.columns; ++x) store(to + x * channels, values[x]);
  };
  for_pieces(band, source.width, STRIP, 1, [&] { return ProjectionWorker(weights, source, write); });
}

// `target` is half as wide as `source`: each pixel is the sum of two. Its channels are a multiple of 8.
void project_cells(const Projection& weights, Features source, Features target, Band band) {
  const auto write = [=](Index y, Piece piece, Index c, const Vec* values) {
    float* to = pixel(target, y, piece.left / 2) + c;
    const bool whole = c + LANES <= target.channels;
    for (Index x = 0, channels = target.channels; x < piece.columns; x += 2, to += channels) {
      const Vec sum = values[x] + values[x + 1];
      if (whole)
        store(to, sum);
      else
        __builtin_memcpy(to, &sum, sizeof sum / 2);
    }
  };
  for_pieces(band, source.width, STRIP, 1, [&] { return ProjectionWorker(weights, source, write); });
}

// target = source + the mean, over the patches that cover a cell, of score x the winner's part for that cell.
//
// `values` holds the other view's rows from `first_row` on, cyclically. Rows of the band are rows of cells.
// `target` may be `source`.
void borrow(const Candidates& candidates, Matches matches, Features values, Index first_row, Features source,
            Features target, Band band) {
  const Index height = source.height, rows = height / 2, columns = source.width / 2, channels = source.channels;
  const auto borrow_cell = [&](Index y, Index x, Index own_row) {
    const float* parts[4][9];
    float weights[9];
    int count = 0;
    for (Index near_y = most(y - 1, 0); near_y < least(y + 2, rows); ++near_y)
      for (Index near_x = most(x - 1, 0); near_x < least(x + 2, columns); ++near_x, ++count) {
        // The patch of the query to our left covers us with its right third, and so on.
        const Index entry = matches.winners[near_y * columns + near_x] + 1 + x - near_x;
        Index row = own_row + candidates.shifts[entry];
        if (row < 0 || row >= height) row = wrap(row, height);
        const Index left = 2 * candidates.columns[entry] - 2, next_row = row + 1 == height ? 0 : row + 1;
        SSRT_UNROLL for (int i = 0; i < 4; ++i)
          parts[i][count] = pixel(values, i / 2 ? next_row : row, reflect(left + i % 2, source.width));
        weights[count] = matches.scores[near_y * columns + near_x];
      }
    const float share = 1.0f / count;
    for (Index c = 0; c < channels; c += 2 * LANES) {
      Vec sums[8] = {};
      for (int near = 0; near < count; ++near) {
        SSRT_UNROLL for (int i = 0; i < 8; ++i) sums[i] += weights[near] * load(parts[i / 2][near] + c + i % 2 * LANES);
      }
      SSRT_UNROLL for (int i = 0; i < 8; ++i) {
        const Index place = ((2 * y + i / 4) * source.width + 2 * x + i / 2 % 2) * channels + c + i % 2 * LANES;
        store(target.data + place, load(source.data + place) + share * sums[i]);
      }
    }
  };
  for_pieces(band, columns, STRIP / 2, 1, [&] {
    return [&](const Piece& piece) {
      for (Index y = piece.top; y < piece.bottom; ++y) {
        const Index own_row = wrap(2 * y - first_row, height);
        for (Index x = piece.left; x < piece.left + piece.columns; ++x) borrow_cell(y, x, own_row);
      }
    };
  });
}

}  // namespace
}  // namespace ssrt
