"""What the `native` engine implements, on as many threads as PyTorch uses."""

from ssrt.engines.native.layers import FeedForward, Neighbourhood, Upsampler, Windows
from ssrt.engines.native.merge import Merge
from ssrt.engines.pipeline import PipelineTable
from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention

TABLE = PipelineTable(
    "native",
    {
        GatedFeedForward: FeedForward,
        NeighbourhoodAttention: Neighbourhood,
        ChannelAttention: Windows,
        SingleGridAttention: Windows,
        CrossMerge: Merge,
    },
    upsampler=Upsampler,
)
