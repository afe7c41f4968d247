// The Python module `ssrt.engines.native._kernels`: checks shapes, then calls a kernel without the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "targets.h"

namespace nb = nanobind;

namespace ssrt {
namespace {

template <int Dimensions, typename T = float>
using Array = nb::ndarray<T, nb::ndim<Dimensions>, nb::c_contig, nb::device::cpu>;

using MatrixArrays = std::tuple<Array<3>, Array<2>, double>;            // words, bias, unit
using ProjectionArrays = std::tuple<MatrixArrays, Array<3>, bool>;      // pointwise, taps, normalises
using MatchArrays = std::tuple<Array<2>, Array<2, std::int32_t>>;       // scores, winners
using Rows = std::tuple<Index, Index, int>;                             // top, bottom, threads
using CandidateArrays =  // shifts, columns, starts, span, tile height, tile width
    std::tuple<Array<1, std::int32_t>, Array<1, std::int32_t>, Array<3, std::int32_t>, Index, Index, Index>;
using BranchArrays =  // core, side, head width, own, first, taps, last, bias
    std::tuple<int, Index, Index, Array<2>, Array<3>, Array<3>, Array<2>, Array<1>>;
using GradientArrays = std::tuple<Array<3>, Array<4>, Array<4>, Array<3>>;  // own, first, taps, last
using ProjectingArrays = std::tuple<Array<2>, Array<2>>;                    // first, taps
using TransferArrays = std::tuple<Array<4>, Array<4>, Array<4>>;            // own, other, values

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("a kernel was given unfit ") + what);
}

template <typename A>
Index side(const A& array, int axis) {
  return static_cast<Index>(array.shape(axis));
}

template <typename A>
bool has_shape(const A& array, std::initializer_list<Index> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape_ptr());
}

Features features(const Array<3>& array) { return {array.data(), side(array, 0), side(array, 1), side(array, 2)}; }

Features stream(const Array<3>& array) {
  const Features f = features(array);
  require(f.height >= 4 && f.width >= 4 && f.height % 2 == 0 && f.width % 2 == 0, "sides");
  require(f.channels > 0 && f.channels % HEAD_WIDTH == 0, "channels");
  return f;
}

Features like(const Features& f, const Array<3>& array) {
  require(has_shape(array, {f.height, f.width, f.channels}), "features");
  return features(array);
}

Band band(const Rows& rows, Index height, Index unit = 1) {
  const auto [top, bottom, threads] = rows;
  require(0 <= top && top < bottom && bottom <= height && top % unit == 0 && bottom % unit == 0 && threads > 0, "rows");
  return {top, bottom, threads};
}

Matrix matrix(const Kernels& k, const MatrixArrays& arrays, Index inputs, Index outputs, bool normalises = false) {
  const auto& [words, bias, unit] = arrays;
  const Index count = inputs / (normalises ? k.normalised_inputs_per_word : k.inputs_per_word);
  const Index vectors = (outputs + k.lanes - 1) / k.lanes;
  require(inputs % 16 == 0 && has_shape(words, {vectors, count, k.lanes}), "weights");
  require(has_shape(bias, {vectors, k.lanes}), "biases");
  return {words.data(), bias.data(), vectors, inputs, count, static_cast<float>(unit)};
}

Projection projection(const Kernels& k, const ProjectionArrays& arrays, Index inputs, Index outputs) {
  const auto& [pointwise, taps, normalises] = arrays;
  const Matrix m = matrix(k, pointwise, inputs, outputs, normalises);
  require(has_shape(taps, {m.vectors, 10, k.lanes}), "taps");
  return {m, taps.data(), normalises};
}

Candidates candidates(const CandidateArrays& arrays, Index rows, Index columns) {
  const auto& [shifts, entries, starts, span, height, width] = arrays;
  require(span > 0 && height > 0 && width > 0 && (width == 30 || width >= columns), "tiles");
  require(has_shape(starts, {(rows + height - 1) / height, (columns + width - 1) / width}), "tiles");
  require(shifts.size() == entries.size() && starts.size() > 0, "entries");
  const auto within = [](const auto& array, Index last) {
    return std::all_of(array.data(), array.data() + array.size(), [&](Index i) { return 0 <= i && i <= last; });
  };
  require(within(entries, columns + 1) && within(starts, side(entries, 0) - span - 2), "entries");
  return {shifts.data(), entries.data(), starts.data(), side(starts, 1), side(starts, 2), span, height, width};
}

Matches matches(const MatchArrays& arrays, Index rows, Index columns) {
  const auto& [scores, winners] = arrays;
  require(has_shape(scores, {rows, columns}) && has_shape(winners, {rows, columns}), "matches");
  return {scores.data(), winners.data()};
}

void feed_forward(const Kernels& k, ProjectionArrays project, MatrixArrays output, Array<3> source, Array<3> target,
                  Rows rows) {
  const Features f = stream(source);
  const Index hidden = side(std::get<0>(output), 1) * k.inputs_per_word;
  const Projection p = projection(k, project, f.channels, 2 * hidden);
  const Matrix m = matrix(k, output, hidden, f.channels);
  const nb::gil_scoped_release released;
  k.feed_forward(p, m, f, like(f, target), band(rows, f.height));
}

void neighbourhood(const Kernels& k, ProjectionArrays project, MatrixArrays output, Array<3> bias,
                   Array<1> temperature, Array<3> source, Array<3> target, Rows rows) {
  const Features f = stream(source);
  const Index heads = f.channels / HEAD_WIDTH, offsets = side(bias, 1);
  require(offsets % 4 == 1 && has_shape(bias, {heads, offsets, offsets}) && has_shape(temperature, {heads}), "heads");
  const Neighbourhood weights{projection(k, project, f.channels, 3 * f.channels),
                              matrix(k, output, f.channels, f.channels), bias.data(), temperature.data(),
                              (offsets + 1) / 2};
  const nb::gil_scoped_release released;
  k.neighbourhood(weights, f, like(f, target), band(rows, f.height));
}

void channel(const Kernels& k, ProjectionArrays project, Array<1> temperature, Array<2> output, Array<1> bias,
             Index head_width, Index window, Index shift, Array<3> source, Array<3> base, Array<3> target, Rows rows) {
  const Features f = stream(source);
  const Index width = side(temperature, 0);
  require(width > 0 && width % 16 == 0 && head_width > 0 && width % head_width == 0, "heads");
  require(has_shape(output, {width, f.channels}) && has_shape(bias, {f.channels}), "weights");
  require(0 <= shift && shift < window && f.height % window == 0 && f.width % window == 0, "windows");
  const Windows weights{projection(k, project, f.channels, 3 * width), temperature.data(), output.data(), bias.data(),
                        width, head_width, window, shift};
  const nb::gil_scoped_release released;
  k.channel(weights, f, like(f, base), like(f, target), band(rows, f.height, window));
}

void project(const Kernels& k, ProjectionArrays project, Array<3> source, Array<3> target, Rows rows) {
  const Features f = stream(source);
  const Band b = band(rows, f.height);
  require(has_shape(target, {b.bottom - b.top, f.width, f.channels}), "values");
  const Projection p = projection(k, project, f.channels, f.channels);
  const nb::gil_scoped_release released;
  k.project(p, f, features(target), b);
}

void project_cells(const Kernels& k, ProjectionArrays project, Array<3> source, Array<3> target, Rows rows) {
  const Features f = stream(source);
  require(has_shape(target, {f.height, f.width / 2, f.channels / 4}), "cells");
  const Projection p = projection(k, project, f.channels, f.channels / 4);
  const nb::gil_scoped_release released;
  k.project_cells(p, f, features(target), band(rows, f.height));
}

void match(const Kernels& k, CandidateArrays where, Array<3> own, Array<3> other, MatchArrays found, Rows rows) {
  const Features f = features(own);
  require(f.height >= 4 && f.height % 2 == 0 && f.width >= 2 && f.channels > 0 && f.channels % 8 == 0, "cells");
  const Candidates c = candidates(where, f.height / 2, f.width);
  const Matches m = matches(found, f.height / 2, f.width);
  const nb::gil_scoped_release released;
  k.match(c, f, like(f, other), m, band(rows, f.height / 2));
}

// `found` must be what `match` gave for `where`.
void borrow(const Kernels& k, CandidateArrays where, MatchArrays found, Array<3> values, Index first_row,
            Array<3> source, Array<3> target, Rows rows) {
  const Features f = stream(source), v = features(values);
  const Candidates c = candidates(where, f.height / 2, f.width / 2);
  const Matches m = matches(found, f.height / 2, f.width / 2);
  const Band b = band(rows, f.height / 2);
  const auto [up, down] = std::minmax_element(c.shifts, c.shifts + std::get<0>(where).size());
  const bool reaches = first_row <= 2 * b.top + *up && 2 * b.bottom + *down <= first_row + v.height;
  require(v.width == f.width && v.channels == f.channels && (reaches || v.height == f.height), "values");
  const nb::gil_scoped_release released;
  k.borrow(c, m, v, first_row, f, like(f, target), b);
}

void upsample(const Kernels& k, MatrixArrays taps, Index kernel, Index scale, Index unshuffle, bool skips_rim,
              Array<3> source, Array<3> small, Array<3> large, Rows rows) {
  const Features f = stream(source);
  const Index height = side(small, 1), width = side(small, 2);
  require(2 <= scale && scale <= 4 && 1 <= unshuffle && unshuffle <= 2 && kernel > 0 && kernel % 2 == 1, "dimensions");
  require(side(small, 0) == 3 && height <= unshuffle * f.height && 0 < width && width <= unshuffle * f.width,
          "pictures");
  require(has_shape(large, {3, scale * height, scale * width}), "pictures");
  const Matrix m = matrix(k, taps, kernel * kernel * f.channels, 3 * scale * scale * unshuffle * unshuffle);
  const Upsampler weights{m, kernel, scale, unshuffle, skips_rim};
  const nb::gil_scoped_release released;
  k.upsample(weights, f, {small.data(), height, width}, {large.data(), scale * height, scale * width},
             band(rows, (height + unshuffle - 1) / unshuffle));
}

void sample(const Kernels& k, Array<3> source, Array<3> places, Array<3> target, Rows rows) {
  const Index planes = side(source, 0), height = side(target, 1), width = side(target, 2);
  require(source.size() > 0 && side(target, 0) == planes && width > 0 && has_shape(places, {2, height, width}), "places");
  const nb::gil_scoped_release released;
  k.sample({source.data(), side(source, 1), side(source, 2)}, planes, places.data(), {target.data(), height, width},
           band(rows, height));
}

void quantise(const Kernels& k, Array<3> source, nb::ndarray<nb::ndim<3>, nb::device::cpu> target, Rows rows) {
  const Index planes = side(source, 0), height = side(source, 1), width = side(source, 2);
  const bool is_deep = target.dtype() == nb::dtype<std::uint16_t>();
  require(is_deep || target.dtype() == nb::dtype<std::uint8_t>(), "samples");
  require(width > 0 && has_shape(target, {planes, height, width}), "samples");
  const Samples samples{target.data(), target.stride(0), target.stride(1), target.stride(2), is_deep};
  const nb::gil_scoped_release released;
  k.quantise({source.data(), height, width}, planes, samples, band(rows, height));
}

// The first view of `array`, which has the shape of `source`.
Features first_view(const Array<4>& source, const Array<4>& array) {
  require(has_shape(array, {side(source, 0), side(source, 1), side(source, 2), side(source, 3)}), "features");
  require(array.size() > 0, "features");
  return {array.data(), side(array, 1), side(array, 2), side(array, 3)};
}

Branch branch(const BranchArrays& arrays, const Features& f) {
  const auto& [core, reach, head_width, own, first, taps, last, bias] = arrays;
  require(Branch::GATE <= core && core <= Branch::CHANNEL && reach > 0 && head_width > 0, "cores");
  require(f.channels % HEAD_WIDTH == 0, "channels");
  const Index groups = side(first, 0), inner = side(first, 2), parts = core == Branch::GATE ? 2 : 3;
  const Index outer = inner / parts, offsets = 2 * reach - 1;
  const Index own_count = core == Branch::GATE ? 1 : core == Branch::CHANNEL ? outer : offsets * offsets + 1;
  require(groups > 0 && inner > 0 && inner % (16 * parts) == 0 && side(first, 1) == f.channels + 1, "weights");
  require(has_shape(own, {groups, own_count}) && has_shape(taps, {groups, 10, inner}), "taps");
  require(has_shape(last, {groups * outer, f.channels}) && has_shape(bias, {f.channels}), "weights");
  require(core != Branch::NEIGHBOURHOOD || outer == HEAD_WIDTH, "heads");
  require(core != Branch::CHANNEL || (groups == 2 && f.height % reach == 0 && f.width % reach == 0), "windows");
  return {Branch::Core(core), reach, head_width, groups, inner, outer, own_count,
          own.data(), first.data(), taps.data(), last.data(), bias.data()};
}

void branch_forward(const Kernels& k, BranchArrays weights, Array<4> source, Array<4> target, Rows views) {
  const Features f = first_view(source, source);
  const nb::gil_scoped_release released;
  k.branch_forward(branch(weights, f), f, first_view(source, target), band(views, side(source, 0)));
}

void branch_backward(const Kernels& k, BranchArrays weights, Array<4> source, Array<4> d_target, Array<4> d_source,
                     GradientArrays gradients, Rows views) {
  const Features f = first_view(source, source);
  const Branch b = branch(weights, f);
  const auto& [own, first, taps, last] = gradients;
  const Index count = side(source, 0);
  require(has_shape(own, {count, b.groups, b.own_count}) && has_shape(taps, {count, b.groups, 10, b.inner}) &&
              has_shape(first, {count, b.groups, f.channels + 1, b.inner}) &&
              has_shape(last, {count, b.groups * b.outer, f.channels}),
          "gradients");
  const nb::gil_scoped_release released;
  k.branch_backward(b, f, first_view(source, d_target), first_view(source, d_source),
                    {own.data(), first.data(), taps.data(), last.data()}, band(views, count));
}

Projecting projecting(const ProjectingArrays& arrays, const Array<4>& source, const Array<4>& target) {
  const auto& [first, taps] = arrays;
  const Index channels = side(source, 3), outputs = side(target, 3);
  require(channels % 16 == 0 && outputs % 16 == 0, "channels");
  require(has_shape(first, {channels + 1, outputs}) && has_shape(taps, {10, outputs}), "weights");
  require(has_shape(target, {side(source, 0), side(source, 1), side(source, 2)}), "features");
  return {first.data(), taps.data(), outputs};
}

void projection_forward(const Kernels& k, ProjectingArrays weights, Array<4> source, Array<4> target, Rows views) {
  const Projecting p = projecting(weights, source, target);
  const nb::gil_scoped_release released;
  k.projection_forward(p, first_view(source, source), first_view(target, target), band(views, side(source, 0)));
}

void projection_backward(const Kernels& k, ProjectingArrays weights, Array<4> source, Array<4> d_target,
                         Array<4> d_source, Array<3> d_first, Array<3> d_taps, Rows views) {
  const Projecting p = projecting(weights, source, d_target);
  const Index count = side(source, 0);
  require(has_shape(d_first, {count, side(source, 3) + 1, p.outputs}) && has_shape(d_taps, {count, 10, p.outputs}),
          "gradients");
  const nb::gil_scoped_release released;
  k.projection_backward(p, first_view(source, source), first_view(d_target, d_target), first_view(source, d_source),
                        {nullptr, d_first.data(), d_taps.data(), nullptr}, band(views, count));
}

Transfer transfer(const TransferArrays& arrays, const Array<3, std::int64_t>& winners, const Array<4>& target) {
  const auto& [own, other, values] = arrays;
  const Features cells = first_view(own, other), f = first_view(target, values);
  require(cells.height >= 2 && cells.width >= 2 && f.channels % HEAD_WIDTH == 0, "cells");
  require(has_shape(values, {side(own, 0), 2 * cells.height, 2 * cells.width}), "values");
  require(has_shape(winners, {side(own, 0), cells.height, cells.width}), "winners");
  const auto [least, most] = std::minmax_element(winners.data(), winners.data() + winners.size());
  require(0 <= *least && *most < cells.width, "winners");
  return {first_view(own, own), cells, f, winners.data()};
}

void transfer_forward(const Kernels& k, TransferArrays inputs, Array<3, std::int64_t> winners, Array<4> target,
                      Rows views) {
  const Transfer t = transfer(inputs, winners, target);
  const nb::gil_scoped_release released;
  k.transfer_forward(t, first_view(target, target), band(views, side(target, 0)));
}

void transfer_backward(const Kernels& k, TransferArrays inputs, Array<3, std::int64_t> winners, Array<4> d_target,
                       TransferArrays gradients, Rows views) {
  const Transfer t = transfer(inputs, winners, d_target), d = transfer(gradients, winners, d_target);
  require(d.own.channels == t.own.channels, "gradients");
  const nb::gil_scoped_release released;
  k.transfer_backward(t, first_view(d_target, d_target), d, band(views, side(d_target, 0)));
}

// With conversions allowed, a strided output would be copied and the result lost.
template <typename... Arguments>
void define(nb::class_<Kernels>& kernels, const char* name, void (*function)(const Kernels&, Arguments...)) {
  kernels.def(name, function, (void(sizeof(Arguments)), nb::arg().noconvert())...);
}

}  // namespace

NB_MODULE(_kernels, module) {
  nb::set_leak_warnings(false);  // The command exits without collecting garbage.
  nb::class_<Kernels> kernels(module, "Kernels");
  kernels.def_ro("name", &Kernels::name)
      .def_ro("precision", &Kernels::precision)
      .def_ro("lanes", &Kernels::lanes);
  define(kernels, "feed_forward", feed_forward);
  define(kernels, "neighbourhood", neighbourhood);
  define(kernels, "channel", channel);
  define(kernels, "project", project);
  define(kernels, "project_cells", project_cells);
  define(kernels, "match", match);
  define(kernels, "borrow", borrow);
  define(kernels, "upsample", upsample);
  define(kernels, "sample", sample);
  define(kernels, "quantise", quantise);
  define(kernels, "branch_forward", branch_forward);
  define(kernels, "branch_backward", branch_backward);
  define(kernels, "projection_forward", projection_forward);
  define(kernels, "projection_backward", projection_backward);
  define(kernels, "transfer_forward", transfer_forward);
  define(kernels, "transfer_backward", transfer_backward);
  module.def("available", [] {
    std::vector<Kernels> copies;
    for (const Kernels* each : available_kernels()) copies.push_back(*each);
    return copies;
  });
}

}  // namespace ssrt
