"""A stage in the Triton kernels."""

from functools import lru_cache

import torch
from torch import Tensor

from ssrt.engines.search import list_candidates
from ssrt.engines.triton import branches
from ssrt.model.stage import Stage, TransformerBlock

# Copying the tables to the GPU again would stall it, and cannot be part of a CUDA graph.
_candidates = lru_cache(maxsize=8)(list_candidates)


def run_stage(stage: Stage, features: Tensor, dtype: torch.dtype) -> Tensor:
    """stage(features)."""
    for block in stage.blocks:
        assert isinstance(block, TransformerBlock)
        if block.attention is not None:
            features = branches.attention(block, dtype)(features)
        features = branches.feed_forward(block, dtype)(features)
    if stage.merge is None:
        return features
    where = _candidates(0, features.shape[1], features.shape[2], features.device)[0]
    return branches.cross_merge(stage.merge, features, where, dtype)
