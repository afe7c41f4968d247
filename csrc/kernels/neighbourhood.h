// target = source + output(softmax((q·k + bias) * temperature) v), over each pixel's side x side neighbours.
//
// A tile of queries, four wide, fills the lanes of a vector. Each key that any of them reaches gives a vector of
// logits, masked by the bias, so the softmax needs no sum across lanes. Rows of q, k and v are kept in rings.
#pragma once

#include "functions.h"
#include "projector.h"

namespace ssrt {
namespace {

constexpr int TILE_WIDTH = 4, TILE_HEIGHT = LANES / TILE_WIDTH;

// At a border the neighbourhood slides inwards; on a shorter axis it is the whole axis.
struct Axis {
  Index length, side;

  Index first_key(Index query) const { return clamp(query - side / 2, 0, length - side); }
  Index stop_key(Index query) const { return first_key(query) + side; }
};

class NeighbourhoodWorker {
 public:
  NeighbourhoodWorker(const Neighbourhood& weights, Features source, Features target)
      : weights_(weights), source_(source), target_(target), heads_(source.channels / HEAD_WIDTH),
        down_{source.height, least(weights.side, source.height)},
        across_{source.width, least(weights.side, source.width)},
        ring_rows_(down_.side + TILE_HEIGHT - 1), pitch_(round_up(STRIP + across_.side + 1, LANES)),
        most_keys_(round_up(ring_rows_ * (across_.side + TILE_WIDTH + 1), GROUP)),
        projector_(weights.project, source, STRIP + across_.side + 1, target),
        queries_(heads_ * ring_rows_ * pitch_ * HEAD_WIDTH), keys_(heads_ * ring_rows_ * pitch_ * HEAD_WIDTH),
        values_(heads_ * ring_rows_ * pitch_ * WORDS), squares_(pitch_), inverse_lengths_(heads_ * ring_rows_ * pitch_),
        inner_bias_(heads_ * most_keys_), border_bias_(most_keys_), logits_(most_keys_), places_(most_keys_),
        row_places_(ring_rows_), attended_(TILE_HEIGHT * OUTPUT_PITCH, source.channels) {}

  void operator()(const Piece& piece) {
    const Index right = piece.left + piece.columns;
    const Span columns = key_columns(piece.left, right);
    left_ = columns.first;
    projector_.start(left_, columns.count);
    Index projected = down_.first_key(piece.top);
    for (Index top = piece.top; top < piece.bottom; top += TILE_HEIGHT) {
      const Index height = least(TILE_HEIGHT, piece.bottom - top), first = down_.first_key(top);
      const Span rows{first, down_.stop_key(top + height - 1) - first};
      for (; projected < first + rows.count; ++projected) project(projected, columns.count);
      for (Index row = 0; row < rows.count; ++row) row_places_[row] = (first + row) % ring_rows_ * pitch_;
      for (Index head = 0; head < heads_; ++head)
        for (Index x = piece.left; x < right; x += TILE_WIDTH) {
          const Index width = least(TILE_WIDTH, right - x);
          attend(Tile{{top, height}, {x, width}, rows, key_columns(x, x + width)}, head, x - piece.left);
        }
      for (Index row = 0; row < height; ++row)
        add_product(attended_, weights_.output, source_, target_, top + row, piece, row * OUTPUT_PITCH);
    }
  }

 private:
  static constexpr int GROUP = 8;  // Keys whose logits are summed together.
  static constexpr int WORDS = HEAD_WIDTH / PER_WORD, VECTORS = HEAD_WIDTH / LANES;
  static constexpr Index OUTPUT_PITCH = round_up(STRIP, ROWS);

  struct Span {
    Index first, count;
  };

  struct Tile {
    Span rows, columns, key_rows, key_columns;

    // The query in a lane. Lanes past the edge repeat the last one.
    Index y(int lane) const { return rows.first + least(lane / TILE_WIDTH, rows.count - 1); }
    Index x(int lane) const { return columns.first + least(lane % TILE_WIDTH, columns.count - 1); }
    Index keys() const { return key_rows.count * key_columns.count; }
  };

  // A word of values holds adjacent columns, so keys are taken in whole words. Widths are even.
  Span key_columns(Index left, Index right) const {
    const Index first = across_.first_key(left) / PER_WORD * PER_WORD;
    return {first, round_up(across_.stop_key(right - 1), PER_WORD) - first};
  }

  void project(Index y, Index columns) {
    projector_.row(y, [&](Index vector, const Vec* values) {
      const Index part = vector / VECTORS / heads_, head = vector / VECTORS % heads_, c = vector % VECTORS * LANES;
      const Index place = (head * ring_rows_ + y % ring_rows_) * pitch_;
      if (part == 0) {
        float* to = queries_ + place * HEAD_WIDTH + c;
        for (Index x = 0; x < columns; ++x) store(to + x * HEAD_WIDTH, values[x]);
      } else if (part == 1) {
        Narrow* to = keys_ + place * HEAD_WIDTH + c;
        Vec* squares = squares_;
        for (Index x = 0; x < columns; ++x) {
          store_narrow(to + x * HEAD_WIDTH, values[x]);
          squares[x] = (c ? squares[x] : Vec{}) + values[x] * values[x];
        }
        if (c + LANES == HEAD_WIDTH)
          for (Index x = 0; x < columns; x += LANES)
            store(inverse_lengths_ + place + x, inverse_length(sum_each(squares + x)));
      } else {
        float* to = values_ + place * WORDS + c;
        for (Index x = 0; x < columns; x += PER_WORD) store(to + x * WORDS, to_words(values + x));
      }
    });
  }

  void attend(const Tile& tile, Index head, Index output_x) {
    const Index origin = head * ring_rows_ * pitch_ - left_, keys = tile.keys();
    Index key = 0;
    for (Index row = 0; row < tile.key_rows.count; ++row) {
      const Index first = origin + row_places_[row] + tile.key_columns.first;
      for (Index column = 0; column < tile.key_columns.count; ++column) places_[key++] = first + column;
    }
    for (; key % GROUP; ++key) places_[key] = places_[0];
    Vec queries[WORDS];
    read_queries(tile, origin, weights_.temperature[head] * LOG2_E, queries);
    const Vec most = find_logits(queries, bias(tile, head), keys);

    Vec total{}, *logits = logits_;
    for (key = 0; key < keys; key += PER_WORD) {
      Vec weights[PER_WORD];
      SSRT_UNROLL for (int i = 0; i < PER_WORD; ++i) total += weights[i] = softmax_weight(logits[key + i], most);
      logits[key / PER_WORD] = to_words(weights);
    }
    weigh_values(tile, head, 1 / total, output_x);
  }

  // Word i of each lane's query, scaled to the length `temperature`.
  SSRT_INLINE void read_queries(const Tile& tile, Index origin, float temperature, Vec* words) const {
    Vec channels[VECTORS][LANES], squares{};
    SSRT_UNROLL for (int lane = 0; lane < LANES; ++lane) {
      const Index place = origin + row_places_[tile.y(lane) - tile.key_rows.first] + tile.x(lane);
      SSRT_UNROLL for (int v = 0; v < VECTORS; ++v) channels[v][lane] = load(queries_ + place * HEAD_WIDTH + v * LANES);
    }
    for (auto& square : channels) {
      transpose(square);
      SSRT_UNROLL for (Vec channel : square) squares += channel * channel;
    }
    const Vec factor = temperature * inverse_length(squares);
    SSRT_UNROLL for (int word = 0; word < WORDS; ++word) {
      Vec scaled[PER_WORD];
      SSRT_UNROLL for (int i = 0, c = word * PER_WORD; i < PER_WORD; ++i, ++c)
        scaled[i] = channels[c / LANES][c % LANES] * factor;
      words[word] = to_words(scaled);
    }
  }

  // Fills `logits_`, and returns the largest. Keys that pad the last group are masked.
  __attribute__((noinline)) Vec find_logits(const Vec* queries, const Vec* bias, Index keys) const {
    Vec most = splat(MASKED), *logits = logits_;
    const Index* places = places_;
    const Narrow* all_keys = keys_;
    const float* inverse_lengths = inverse_lengths_;
    for (Index first = 0; first < keys; first += GROUP) {
      Vec sums[GROUP] = {};
      const Narrow* group[GROUP];
      SSRT_UNROLL for (int i = 0; i < GROUP; ++i) group[i] = all_keys + places[first + i] * HEAD_WIDTH;
      SSRT_UNROLL for (int word = 0; word < WORDS; ++word) {
        SSRT_UNROLL for (int i = 0; i < GROUP; ++i)
          sums[i] = dot(sums[i], splat_word(group[i] + word * PER_WORD), queries[word]);
      }
      SSRT_UNROLL for (int i = 0; i < GROUP; ++i) {
        const Vec logit = bias[first + i] + sums[i] * inverse_lengths[places[first + i]];
        most = larger(most, logits[first + i] = logit);
      }
    }
    return most;
  }

  // Each row of the tile sums only the rows of values that it reaches.
  __attribute__((noinline)) void weigh_values(const Tile& tile, Index head, Vec factors, Index output_x) {
    const Index words_across = tile.key_columns.count / PER_WORD;
    const float* weights = reinterpret_cast<const float*>(static_cast<Vec*>(logits_));
    for (Index row = 0; row < tile.rows.count; ++row) {
      const Index first = down_.first_key(tile.rows.first + row) - tile.key_rows.first;
      for (int c = 0; c < HEAD_WIDTH; c += 2 * LANES) {
        Vec sums[TILE_WIDTH][2] = {};
        const float* weight = weights + first * words_across * LANES + row * TILE_WIDTH;
        for (Index key_row = first; key_row < first + down_.side; ++key_row) {
          const float* value = values_ + places_[key_row * tile.key_columns.count] * WORDS + c;
          for (Index word = 0; word < words_across; ++word, value += HEAD_WIDTH, weight += LANES) {
            SSRT_UNROLL for (int x = 0; x < TILE_WIDTH; ++x) {
              SSRT_UNROLL for (int v = 0; v < 2; ++v)
                sums[x][v] = dot(sums[x][v], splat_word(weight + x), load(value + v * LANES));
            }
          }
        }
        SSRT_UNROLL for (int x = 0; x < TILE_WIDTH; ++x) {
          SSRT_UNROLL for (int v = 0; v < 2; ++v)
            store_narrow(attended_.at(row * OUTPUT_PITCH + output_x + x, head * HEAD_WIDTH + c + v * LANES),
                         sums[x][v] * factors[row * TILE_WIDTH + x]);
        }
      }
    }
  }

  // A vector for each key. All whole tiles away from the borders share theirs.
  const Vec* bias(const Tile& tile, Index head) {
    const Index reach = weights_.side / 2;
    const auto is_inner = [&](Span span, Index whole, Index length) {
      return span.count == whole && span.first >= reach && span.first + whole + reach <= length;
    };
    if (!is_inner(tile.rows, TILE_HEIGHT, down_.length) || !is_inner(tile.columns, TILE_WIDTH, across_.length)) {
      fill_bias(tile, head, border_bias_);
      return border_bias_;
    }
    if (!has_inner_bias_)
      for (Index each = 0; each < heads_; ++each) fill_bias(tile, each, inner_bias_ + each * most_keys_);
    has_inner_bias_ = true;
    return inner_bias_ + head * most_keys_;
  }

  __attribute__((noinline)) void fill_bias(const Tile& tile, Index head, Vec* to) const {
    const Index side = weights_.side, offsets = 2 * side - 1;
    const float* table = weights_.bias + head * offsets * offsets;
    const float factor = weights_.temperature[head] * LOG2_E;
    for (Index key = 0; key < round_up(tile.keys(), GROUP); ++key) to[key] = splat(MASKED);
    for (int lane = 0; lane < LANES; ++lane) {
      const Index y = tile.y(lane), x = tile.x(lane), left = across_.first_key(x);
      for (Index key_y = down_.first_key(y); key_y < down_.stop_key(y); ++key_y) {
        const float* from = table + (key_y - y + side - 1) * offsets + left - x + side - 1;
        Vec* row = to + (key_y - tile.key_rows.first) * tile.key_columns.count + left - tile.key_columns.first;
        for (Index column = 0; column < across_.side; ++column) row[column][lane] = from[column] * factor;
      }
    }
  }

  const Neighbourhood& weights_;
  const Features source_, target_;
  const Index heads_;
  const Axis down_, across_;
  const Index ring_rows_, pitch_, most_keys_;
  Projector projector_;
  // A place is an index into (heads, ring rows, pitch).
  Buffer<float> queries_;  // (places, 32)
  Buffer<Narrow> keys_;    // (places, 32)
  Buffer<float> values_;   // (places / PER_WORD, 32) words
  Buffer<Vec> squares_;
  Buffer<float> inverse_lengths_;  // (places), of the keys
  Buffer<Vec> inner_bias_, border_bias_;
  Buffer<Vec> logits_;  // (keys), and after the softmax (keys / PER_WORD) words of weights
  Buffer<Index> places_, row_places_;
  Input attended_;
  Index left_ = 0;
  bool has_inner_bias_ = false;
};

void neighbourhood(const Neighbourhood& weights, Features source, Features target, Band band) {
  for_pieces(band, source.width, STRIP, TILE_HEIGHT, [&] { return NeighbourhoodWorker(weights, source, target); });
}

}  // namespace
}  // namespace ssrt
