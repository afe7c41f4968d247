"""What the `torch` engine implements, on any device."""

from ssrt.engines.pipeline import PipelineTable
from ssrt.engines.torch.channel import DualWindow
from ssrt.engines.torch.feed_forward import FeedForward
from ssrt.engines.torch.merge import Merge
from ssrt.engines.torch.neighbourhood import Neighbourhood
from ssrt.engines.torch.upsampler import Upsampler
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention

TABLE = PipelineTable(
    "torch",
    {
        GatedFeedForward: FeedForward,
        NeighbourhoodAttention: Neighbourhood,
        ChannelAttention: DualWindow,
        CrossMerge: Merge,
    },
    upsampler=Upsampler,
)
