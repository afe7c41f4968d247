// large = bicubic(small) + shuffle(convolution(source)), cropped to `small`. The band counts rows of `source`,
// each pixel of which stands for `Unshuffle` by `Unshuffle` of `small`.
#pragma once

#include "product.h"

namespace ssrt {
namespace {

// PyTorch's bicubic kernel, with a = -0.75.
constexpr float cubic(double distance) {
  const double d = distance < 0 ? -distance : distance;
  return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : d < 2 ? -0.75 * (((d - 5) * d + 8) * d - 4) : 0;
}

template <int Scale, int Unshuffle>
class UpsamplerWorker {
 public:
  UpsamplerWorker(const Upsampler& weights, Features source, Picture small, Picture large)
      : weights_(weights), source_(source), small_(small), large_(large), side_(weights.side),
        pitch_(round_up(STRIP, ROWS) + side_ - 1), outputs_(weights.taps.vectors * LANES),
        ring_(side_ * pitch_, source.channels), units_(side_), detail_(round_up(STRIP, ROWS) * outputs_) {
    for (int place = 0; place < Scale; ++place)
      for (int tap = 0; tap < TAPS; ++tap) bicubic_[place][tap] = cubic((place + 0.5) / Scale - 0.5 - (tap - 2));
  }

  void operator()(const Piece& piece) {
    const Index reach = side_ / 2;
    for (Index y = piece.top - reach; y < piece.top + reach; ++y) read(y, piece);
    for (Index y = piece.top; y < piece.bottom; ++y) {
      read(y + reach, piece);
      ahead_.start(source_, y + reach + 1, piece.left, piece.columns, divide_up(piece.columns, ROWS));
      convolve(y, piece.columns);
      if (weights_.skips_rim) clear_rim(y, piece);
      const Index left = Unshuffle * piece.left, columns = least(Unshuffle * piece.columns, small_.width - left);
      for (int colour = 0; colour < 3; ++colour)
        for (Index row = Unshuffle * y; row < least(Unshuffle * (y + 1), small_.height); ++row)
          write(colour, row, left, columns);
    }
  }

 private:
  static constexpr int TAPS = 5, SHUFFLE = Scale * Unshuffle;

  Index ring_start(Index y) const { return (y + side_) % side_ * pitch_; }

  void read(Index y, const Piece& piece) {
    const Index start = ring_start(y), left = piece.left - side_ / 2;
    for (Index i = 0, x = left; i < piece.columns + side_ - 1; ++i, ++x) {
      const bool inside = 0 <= y && y < source_.height && 0 <= x && x < source_.width;
      for (Index c = 0; c < source_.channels; c += LANES)
        store_narrow(ring_.at(start + i, c), inside ? load(pixel(source_, y, x) + c) : Vec{});
    }
    units_[start / pitch_] = ring_.finish(start, piece.columns + side_ - 1) * weights_.taps.unit;
  }

  void convolve(Index y, Index columns) {
    const Index tap_stride = source_.channels / Input::INPUTS_PER_WORD * LANES, outputs = outputs_;
    const Index top = ring_start(y - side_ / 2) / pitch_;
    const auto add = [&](auto& sums, Index x, const float* words, Index vector_stride) __attribute__((always_inline)) {
      ahead_.step();
      for (Index row = 0, slot = top; row < side_; ++row, slot = slot + 1 < side_ ? slot + 1 : 0)
        for (Index column = 0; column < side_; ++column, words += tap_stride)
          ring_.accumulate(sums, slot * pitch_ + x + column, words, vector_stride, units_[slot]);
    };
    float* detail = detail_;
    for (Index first = 0; first < weights_.taps.vectors; first += 2)
      multiply_pair(columns, weights_.taps, first, add,
                    [=](Index x, Index vector, Vec value) { store(detail + x * outputs + vector * LANES, value); });
  }

  void clear_rim(Index y, const Piece& piece) {
    for (Index i = 0, x = piece.left; i < piece.columns; ++i, ++x)
      if (y == 0 || y == source_.height - 1 || x == 0 || x == source_.width - 1)
        __builtin_memset(detail_ + i * outputs_, 0, outputs_ * sizeof(float));
  }

  // Enlarges part of a row of `small`. Whole vectors are computed, so that a column rounds alike wherever it lies.
  void write(int colour, Index y, Index first_column, Index columns) const {
    constexpr Index WIDTH = Unshuffle * STRIP, PADDED = WIDTH + LANES;
    float near[TAPS][PADDED] = {}, tall[PADDED], wide[Scale][WIDTH];
    for (int tap = 0; tap < TAPS; ++tap) {
      const float* row = small_.data + (colour * small_.height + clamp(y + tap - 2, 0, small_.height - 1)) * small_.width;
      const Index left = first_column - 2, first = most(-left, 0), stop = least(columns + 4, small_.width - left);
      __builtin_memcpy(near[tap] + first, row + left + first, (stop - first) * sizeof(float));
      for (Index x = 0; x < first; ++x) near[tap][x] = row[0];
      for (Index x = stop; x < columns + 4; ++x) near[tap][x] = row[small_.width - 1];
    }
    const auto interpolate = [&](int place, const float* from, Index step, Index count, float* to) {
      for (Index x = 0; x < count; x += LANES) {
        Vec sum{};
        SSRT_UNROLL for (int tap = 0; tap < TAPS; ++tap) sum += bicubic_[place][tap] * load(from + tap * step + x);
        store(to + x, sum);
      }
    };
    for (int down = 0; down < Scale; ++down) {
      interpolate(down, near[0], PADDED, PADDED, tall);
      for (int across = 0; across < Scale; ++across) interpolate(across, tall, 1, WIDTH, wide[across]);
      float* to = large_.data + (colour * large_.height + y * Scale + down) * large_.width + first_column * Scale;
      const float* detail = detail_ + (colour * SHUFFLE + y % Unshuffle * Scale + down) * SHUFFLE;
      Index x = 0;
      for (const Index outputs = outputs_; x + Unshuffle <= columns; x += Unshuffle, detail += outputs) {
        SSRT_UNROLL for (int i = 0; i < SHUFFLE; ++i) *to++ = wide[i % Scale][x + i / Scale] + detail[i];
      }
      for (int i = 0; x < columns && i < Scale; ++i) *to++ = wide[i][x] + detail[i];
    }
  }

  const Upsampler& weights_;
  const Features source_;
  const Picture small_, large_;
  const Index side_, pitch_, outputs_;
  Input ring_;  // The last `side` rows, with their zero padding.
  Buffer<float> units_;
  Buffer<float> detail_;
  Prefetcher ahead_;
  float bicubic_[Scale][TAPS];
};

template <int Scale>
void upsample_by(const Upsampler& weights, Features source, Picture small, Picture large, Band band) {
  const Index width = divide_up(small.width, weights.unshuffle);
  if (weights.unshuffle == 1)
    for_pieces(band, width, STRIP, 1, [&] { return UpsamplerWorker<Scale, 1>(weights, source, small, large); });
  else
    for_pieces(band, width, STRIP, 1, [&] { return UpsamplerWorker<Scale, 2>(weights, source, small, large); });
}

void upsample(const Upsampler& weights, Features source, Picture small, Picture large, Band band) {
  const auto by = weights.scale == 2 ? upsample_by<2> : weights.scale == 3 ? upsample_by<3> : upsample_by<4>;
  by(weights, source, small, large, band);
}

}  // namespace
}  // namespace ssrt
