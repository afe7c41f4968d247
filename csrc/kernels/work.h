// Cutting a band into pieces for threads, and the memory that they work in. A pixel's arithmetic is the same
// wherever the cuts fall, so no result depends on the number of threads.
#pragma once

#include <new>

#include "simd.h"

namespace ssrt {
namespace {

// Columns that a thread works down at once. A strip's temporaries then stay within 1 MB of L2 cache.
constexpr Index STRIP = 64;

constexpr Index least(Index a, Index b) { return a < b ? a : b; }
constexpr Index most(Index a, Index b) { return a > b ? a : b; }
constexpr Index clamp(Index value, Index low, Index high) { return most(low, least(value, high)); }
constexpr Index divide_up(Index value, Index unit) { return (value + unit - 1) / unit; }
constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }
constexpr Index wrap(Index value, Index length) { return (value % length + length) % length; }
constexpr Index reflect(Index value, Index length) {
  return value < 0 ? -value : value >= length ? 2 * length - 2 - value : value;
}

SSRT_INLINE float* pixel(const Features& features, Index y, Index x) {
  return features.data + (y * features.width + x) * features.channels;
}

// Zeroed, and aligned to a cache line.
template <typename T>
class Buffer {
 public:
  explicit Buffer(Index count) : data_(static_cast<T*>(::operator new(count * sizeof(T), LINE))) {
    __builtin_memset(static_cast<void*>(data_), 0, count * sizeof(T));
  }
  ~Buffer() { ::operator delete(data_, LINE); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  operator T*() const { return data_; }

 private:
  static constexpr std::align_val_t LINE{64};
  T* const data_;
};

// Fetches memory into the L2 cache a little at a time. The CPU does not foresee the jump to a strip's next row,
// and waiting for it took a sixth of the bundled model's time on an AMD EPYC.
class Prefetcher {
 public:
  // Row y of the columns, in the given number of steps. There is nothing to fetch outside the features.
  void start(const Features& features, Index y, Index left, Index columns, Index steps) {
    const bool exists = 0 <= y && y < features.height;
    next_ = exists ? pixel(features, y, left) : nullptr;
    left_to_fetch_ = exists ? columns * features.channels / LINE : 0;
    lines_a_step_ = divide_up(left_to_fetch_, steps);
  }

  SSRT_INLINE void step() {
    const Index lines = least(lines_a_step_, left_to_fetch_);
    for (Index line = 0; line < lines; ++line) __builtin_prefetch(next_ + line * LINE, 0, 2);
    next_ += lines * LINE;
    left_to_fetch_ -= lines;
  }

 private:
  static constexpr Index LINE = 16;
  const float* next_ = nullptr;
  Index left_to_fetch_ = 0, lines_a_step_ = 0;
};

struct Piece {
  Index top, bottom, left, columns;
};

// Call `make_worker()` once on each thread, and what it returns on pieces of the band. A piece is `strip`
// columns or the rest of them, and a multiple of `unit` rows or the rest of them.
template <typename MakeWorker>
void for_pieces(Band band, Index width, Index strip, Index unit, const MakeWorker& make_worker) {
  // Each piece repeats the rows around it, so there are just enough for threads to finish together.
  constexpr Index PIECES_A_THREAD = 6, LEAST_ROWS = 32;
  const Index across = divide_up(width, strip), height = band.bottom - band.top;
  const Index wanted = band.threads == 1 ? 1 : divide_up(PIECES_A_THREAD * band.threads, across);
  const Index rows = round_up(most(divide_up(height, wanted), LEAST_ROWS), unit), down = divide_up(height, rows);
  const auto work = [&](Tasks& tasks) {
    auto worker = make_worker();
    for (Index task; take(tasks, task);) {
      const Index top = band.top + task % down * rows, left = task / down * strip;
      worker(Piece{top, least(top + rows, band.bottom), left, least(strip, width - left)});
    }
  };
  const auto call = [](const void* context, Tasks& tasks) { (*static_cast<decltype(&work)>(context))(tasks); };
  share_out(across * down, band.threads, call, &work);
}

}  // namespace
}  // namespace ssrt
