// target = base + output(softmax(q kᵀ * temperature) v), in each window of a grid moved cyclically by `shift`.
//
// q kᵀ is summed as rows arrive, so only v is kept. The softmax and the output convolution then become one
// matrix for each window. The band's rows are counted on the moved grid.
#pragma once

#include "functions.h"
#include "projector.h"

namespace ssrt {
namespace {

class ChannelWorker {
 public:
  static Index strip(const Windows& weights) { return most(STRIP / weights.side, 1) * weights.side; }

  ChannelWorker(const Windows& weights, Features source, Features base, Features target)
      : weights_(weights), base_(base), target_(target), width_(weights.width), side_(weights.side),
        strip_(strip(weights)), window_pitch_(round_up(side_ * side_, ROWS)),
        inside_(weights.project, source, strip_, target), wrapped_(weights.project, source, weights.shift),
        qk_(2 * width_ * strip_), values_(strip_ / side_ * window_pitch_, width_),
        products_(strip_ / side_ * width_ * width_), squares_(strip_ / side_ * 2 * width_),
        mask_(width_ * width_), partners_(width_ / UNIT), words_(width_ / PER_WORD * source.channels),
        value_places_(strip_), offsets_(side_ * side_) {
    const Index head = weights.head_width;
    for (Index i = 0; i < width_ * width_; ++i) mask_[i] = i / width_ / head == i % width_ / head ? 0 : MASKED;
    for (Index c = 0; c < width_; c += UNIT)
      partners_[c / UNIT] = {c / head * head / UNIT * UNIT, round_up(round_up(c + UNIT, head), UNIT)};
    for (Index x = 0; x < strip_; ++x) value_places_[x] = (x / side_ * window_pitch_ + x % side_) * BLOCK;
  }

  void operator()(const Piece& piece) {
    const Index left = piece.left + weights_.shift, windows = piece.columns / side_;
    const Index unwrapped = least(piece.columns, target_.width - left);
    inside_.start(left, unwrapped);
    wrapped_.start(0, piece.columns - unwrapped);
    for (Index top = piece.top + weights_.shift; top < piece.bottom + weights_.shift; top += side_) {
      __builtin_memset(products_, 0, windows * width_ * width_ * sizeof(float));
      __builtin_memset(squares_, 0, windows * 2 * width_ * sizeof(float));
      for (Index row = 0; row < side_; ++row) {
        const Index y = (top + row) % target_.height;
        project(inside_, y, row, 0, unwrapped);
        if (unwrapped < piece.columns) project(wrapped_, y, row, unwrapped, piece.columns - unwrapped);
        for (Index window = 0; window < windows; ++window) add_row(window);
      }
      for (Index window = 0; window < windows; ++window) {
        softmax(window);
        fold(window);
        apply(window, top, left + window * side_);
      }
    }
  }

 private:
  static constexpr int KEYS = 8;                           // Key channels that are summed together.
  static constexpr int UNIT = LANES > KEYS ? LANES : KEYS;  // Channels whose partners are taken together.

  // The channels, in whole units, that share a head with some channel of a unit.
  struct Range {
    Index first, stop;
  };

  // (2 x width / LANES, strip, LANES).
  float* qk(Index x, std::uint64_t channel) const {
    return qk_ + (channel / LANES * strip_ + x) * LANES + channel % LANES;
  }

  void project(Projector& projector, Index y, Index row, Index first, Index columns) {
    projector.row(y, [&](Index vector, const Vec* values) {
      const Index c = vector * LANES;
      if (c < 2 * width_) {
        __builtin_memcpy(qk(first, c), values, columns * sizeof(Vec));
      } else {
        Narrow* to = values_.at(row * side_, c - 2 * width_);
        const Index* places = value_places_ + first;
        for (Index x = 0; x < columns; ++x) store_narrow(to + places[x], values[x]);
      }
    });
  }

  // Products are (key channel, query channel), so that the softmax runs down the rows.
  __attribute__((noinline)) void add_row(Index window) {
    const Index left = window * side_, side = side_, width = width_;
    for (Index c = 0; c < 2 * width; c += LANES) {
      const float* from = qk(left, c);
      float* to = squares_ + window * 2 * width + c;
      Vec sum = load(to);
      for (Index x = 0; x < side; ++x) sum += load(from + x * LANES) * load(from + x * LANES);
      store(to, sum);
    }
    for (Index q = 0; q < width; q += LANES)
      for (Index k = partners_[q / UNIT].first; k < partners_[q / UNIT].stop; k += KEYS) {
        float* to = products_ + (window * width + k) * width + q;
        const float *queries = qk(left, q), *keys = qk(left, width + k);
        const Index next_vector = strip_ * LANES;
        Vec sums[KEYS];
        SSRT_UNROLL for (int i = 0; i < KEYS; ++i) sums[i] = load(to + i * width);
        for (Index x = 0; x < side; ++x, queries += LANES, keys += LANES) {
          SSRT_UNROLL for (int i = 0; i < KEYS; ++i)
            sums[i] += keys[i / LANES * next_vector + i % LANES] * load(queries);
        }
        SSRT_UNROLL for (int i = 0; i < KEYS; ++i) store(to + i * width, sums[i]);
      }
  }

  void softmax(Index window) {
    float* inverse = squares_ + window * 2 * width_;
    for (Index c = 0; c < 2 * width_; c += LANES) store(inverse + c, inverse_length(load(inverse + c)));
    for (Index q = 0; q < width_; q += LANES) {
      const auto [first, stop] = partners_[q / UNIT];
      float* column = products_ + window * width_ * width_ + q;
      const auto update = [&, first = first, stop = stop](const auto& change) {
        for (Index k = first; k < stop; ++k) store(column + k * width_, change(k, load(column + k * width_)));
      };
      const Vec factor = load(inverse + q) * load(weights_.temperature + q) * LOG2_E;
      Vec most = splat(MASKED), total{};
      update([&](Index k, Vec product) {
        const Vec logit = load(mask_ + k * width_ + q) + product * inverse[width_ + k] * factor;
        most = larger(most, logit);
        return logit;
      });
      update([&](Index, Vec logit) {
        const Vec weight = softmax_weight(logit, most);
        total += weight;
        return weight;
      });
      update([share = 1 / total](Index, Vec weight) { return weight * share; });
    }
  }

  // words = softmaxᵀ output, as the words of a `Matrix`.
  void fold(Index window) {
    const Index channels = target_.channels, width = width_;
    for (Index c = 0; c < channels; c += LANES)
      for (Index k = 0; k < width; k += KEYS) {
        const float* weights = products_ + (window * width + k) * width;
        Vec sums[KEYS] = {};
        for (Index q = partners_[k / UNIT].first; q < partners_[k / UNIT].stop; ++q) {
          const Vec output = load(weights_.output + q * channels + c);
          SSRT_UNROLL for (int i = 0; i < KEYS; ++i) sums[i] += weights[i * width + q] * output;
        }
        SSRT_UNROLL for (int i = 0; i < KEYS; i += PER_WORD)
          store(words_ + (c * width + (k + i) * LANES) / PER_WORD, to_words(sums + i));
      }
  }

  void apply(Index window, Index top, Index left) {
    const Index width = target_.width, channels = target_.channels, side = side_;
    Index* offsets = offsets_;
    for (Index row = 0; row < side; ++row) {
      const Index first = (top + row) % target_.height * width;
      for (Index x = left; x < left + side; ++x) *offsets++ = (first + (x < width ? x : x - width)) * channels;
    }
    const Matrix matrix{words_, weights_.bias, channels / LANES, width_, width_ / PER_WORD, 1};
    add_product(values_, window * window_pitch_, side * side, matrix, base_.data, target_.data,
                [offsets = static_cast<const Index*>(offsets_)](Index x) { return offsets[x]; });
  }

  const Windows& weights_;
  const Features base_, target_;
  const Index width_, side_, strip_, window_pitch_;
  Projector inside_, wrapped_;  // The second is for the columns that the last window takes from the left edge.
  Buffer<float> qk_;
  Operand values_;  // Window by window.
  Buffer<float> products_, squares_, mask_;
  Buffer<Range> partners_;
  Buffer<float> words_;
  Buffer<Index> value_places_, offsets_;
};

void channel(const Windows& weights, Features source, Features base, Features target, Band band) {
  for_pieces(band, source.width, ChannelWorker::strip(weights), weights.side,
             [&] { return ChannelWorker(weights, source, base, target); });
}

}  // namespace
}  // namespace ssrt
