// What the bindings and the kernels of every instruction set agree on. The file holds no code, because the linker
// would keep one copy of an inline function, perhaps one that this CPU cannot run.
#pragma once

#include <cstdint>

namespace ssrt {

using Index = std::int64_t;

constexpr int HEAD_WIDTH = 32;

// (height, width, channels), dense.
struct Features {
  float* data;
  Index height, width, channels;
};

// The rows that one call computes, and the threads that it may use.
struct Band {
  Index top, bottom;
  int threads;
};

// A 1x1 convolution. A word is one float32 input or adjacent narrow ones, and a vector is `lanes` outputs.
struct Matrix {
  const float* words;  // (vectors, words, lanes)
  const float* bias;   // (vectors, lanes)
  Index vectors, inputs, words_per_vector;
  float unit;  // What an int16 weight of 1 stands for.
};

// In int16, an output's weights may add up to 2^18 in magnitude, so that its sum fits 32 bits.
constexpr float LARGEST_INPUT = 8191;

// Perhaps a layer norm with no gain, then a 1x1 convolution and a 3x3 depthwise one.
struct Projection {
  Matrix pointwise;
  const float* taps;  // (vectors, nine taps and a bias, lanes)
  bool normalises;
};

struct Neighbourhood {
  Projection project;  // To (q, k, v) x heads x 32.
  Matrix output;
  const float* bias;         // (heads, 2 side - 1, 2 side - 1)
  const float* temperature;  // (heads)
  Index side;
};

// The heads of channel attention that share a grid of windows. Together they are `width` channels wide.
struct Windows {
  Projection project;        // To (q, k, v) x width.
  const float* temperature;  // (width)
  const float* output;       // (width, channels)
  const float* bias;         // (channels)
  Index width, head_width, side, shift;
};

// Where one view's patches are looked for; see `Candidates` in engines/search.py.
struct Candidates {
  const std::int32_t* shifts;   // (entries)
  const std::int32_t* columns;  // (entries)
  const std::int32_t* starts;   // (tiles down, tiles across, runs)
  Index tiles_across, runs, span, tile_height, tile_width;
};

// Scores and winners, each (rows of cells, columns of cells).
struct Matches {
  float* scores;
  std::int32_t* winners;
};

// (planes, height, width), dense. There are three planes, unless a kernel is told otherwise.
struct Picture {
  float* data;
  Index height, width;
};

// (planes, height, width) of 8 bits or, if deep, of 16, in any order in memory.
struct Samples {
  void* data;
  Index plane_step, row_step, step;
  bool is_deep;
};

struct Upsampler {
  Matrix taps;  // Inputs are (side, side, channels), and outputs (3, scale x unshuffle, scale x unshuffle).
  Index side, scale, unshuffle;
  bool skips_rim;  // The outermost features add no detail; the caller does that.
};

// For training: features + bias + the sum over groups of core(depthwise(standardised features · first)) · last.
struct Branch {
  enum Core { GATE, NEIGHBOURHOOD, CHANNEL } core;
  Index side, head_width, groups, inner, outer, own_count;
  const float* own;    // (groups, own_count): the core's own weights
  const float* first;  // (groups, channels and a bias, inner)
  const float* taps;   // (groups, nine taps and a bias, inner)
  const float* last;   // (groups, outer, channels)
  const float* bias;   // (channels)
};

// For training: a projection with no norm.
struct Projecting {
  const float* first;  // (channels and a bias, outputs)
  const float* taps;   // (nine taps and a bias, outputs)
  Index outputs;
};

// Zeroed arrays for the gradients of those weights, one for each view, so that threads never share a sum.
struct Gradients {
  float *own, *first, *taps, *last;
};

// For training: the first of several views, each with the other's matching features and values.
struct Transfer {
  Features own, other, values;
  const std::int64_t* winners;  // (views, rows of cells, columns of cells)
};

// One instruction set at one precision. Each function is described in its header under kernels/ or learning/.
struct Kernels {
  const char *name, *precision;
  int lanes, inputs_per_word, normalised_inputs_per_word;
  void (*feed_forward)(const Projection&, const Matrix&, Features source, Features target, Band);
  void (*neighbourhood)(const Neighbourhood&, Features source, Features target, Band);
  void (*channel)(const Windows&, Features source, Features base, Features target, Band);
  void (*project)(const Projection&, Features source, Features target, Band);
  void (*project_cells)(const Projection&, Features source, Features target, Band);
  void (*match)(const Candidates&, Features own, Features other, Matches, Band);
  void (*borrow)(const Candidates&, Matches, Features values, Index first_row, Features source, Features target,
                 Band);
  void (*upsample)(const Upsampler&, Features source, Picture small, Picture large, Band);
  // `places` is (x and y, height, width) of the target, in the source's pixels.
  void (*sample)(Picture source, Index planes, const float* places, Picture target, Band);
  void (*quantise)(Picture source, Index planes, const Samples& target, Band);
  // The training kernels, which take the first of several views and a band of views.
  void (*branch_forward)(const Branch&, Features source, Features target, Band);
  void (*branch_backward)(const Branch&, Features source, Features d_target, Features d_source, Gradients, Band);
  void (*projection_forward)(const Projecting&, Features source, Features target, Band);
  void (*projection_backward)(const Projecting&, Features source, Features d_target, Features d_source, Gradients,
                              Band);
  void (*transfer_forward)(const Transfer&, Features target, Band);
  void (*transfer_backward)(const Transfer&, Features d_target, const Transfer& gradients, Band);
};

// A count of tasks that threads take from.
class Tasks;
bool take(Tasks& tasks, Index& task);

// Call `work(context, tasks)` on up to `threads` threads, and rethrow what any of them threw.
void share_out(Index count, int threads, void (*work)(const void* context, Tasks& tasks), const void* context);

}  // namespace ssrt
