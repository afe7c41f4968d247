// Compiled once for each instruction set and precision, into the namespace SSRT_TARGET. Every kernel is in an
// unnamed namespace and uses no standard container, so that no code is shared between instruction sets.
#include "kernels/channel.h"
#include "kernels/feed_forward.h"
#include "kernels/match.h"
#include "kernels/merge.h"
#include "kernels/neighbourhood.h"
#include "kernels/quantise.h"
#include "kernels/sample.h"
#include "kernels/upsampler.h"
#include "learning/branch.h"
#include "learning/transfer.h"

#define SSRT_QUOTE(name) #name
#define SSRT_NAME(name) SSRT_QUOTE(name)

namespace ssrt::SSRT_TARGET {

extern const Kernels kernels = {
    INT8 ? "avx512bf16" : INT16 && LANES == 8 ? "avx2" : SSRT_NAME(SSRT_TARGET),
    INT8 ? "int8" : INT16 ? "int16" : BF16 ? "bf16" : "fp32", LANES, Input::INPUTS_PER_WORD, INT8 ? 4 : Input::INPUTS_PER_WORD,
    feed_forward, neighbourhood, channel, project, project_cells,
    match, borrow, upsample, sample, quantise, branch_forward, branch_backward, projection_forward, projection_backward,
    transfer_forward, transfer_backward,
};

}  // namespace ssrt::SSRT_TARGET
