from pathlib import Path

import numpy as np
import pytest
import torch

import ssrt

PARITY = Path(__file__).with_name("parity")
SHARED = Path(__file__).resolve().parents[2] / "shared"

TINY = {"channels": 32, "stages": 2, "neighbourhood": 3, "channel_heads": 2, "window": 4, "feed_forward": 1}


def shared(relative):
    """A path in the reference material beside the checkout, skipping the test where that is absent."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return SHARED / relative


def random_model(seed=0, **settings):
    """A network in which every weight matters: fresh gains, norms and temperatures would hide mistakes."""
    torch.manual_seed(seed)
    model = ssrt.SSRT(ssrt.Config(**TINY | settings)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim == 1 or name.endswith("position_bias"):
                weight += 0.3 * torch.randn_like(weight)
    return model


def noise(height, width, channels=3, seed=0, dtype=np.uint8):
    """A random picture; `channels=None` leaves that axis out."""
    shape = (height, width) if channels is None else (height, width, channels)
    return np.random.default_rng(seed).integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)
