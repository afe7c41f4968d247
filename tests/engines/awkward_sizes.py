"""Run every kernel of the module at sys.argv[1] on awkward sizes, and print the instruction sets done."""

import os
import sys

import torch
from emulated import NAME, load_kernels
from helpers import random_model
from oracle import random_guide

from ssrt.engines import create_engine, pipeline
from ssrt.engines.native import library, merge
from ssrt.engines.sampling import quantise, sample
from ssrt.progress import ignore
from ssrt.training.network import Trainable

CASES = [
    ({"neighbourhood": 9, "window": 4}, (1, 1), 2),
    ({"neighbourhood": 7, "window": 6, "scale": 3, "feed_forward": 2.66}, (5, 67), 1),
    ({"neighbourhood": 1, "window": 10, "channel_heads": 32, "upsampler": "direct"}, (37, 3), 0),
    ({"neighbourhood": 11, "channels": 96, "channel_heads": 8, "scale": 2}, (13, 11), random_guide(0)),
    ({"channel_attention": "fixed", "channel_heads": 1, "window": 66}, (2, 2), random_guide(1)),
    ({"neighbourhood": 5, "window": 8, "upsampler": "direct", "scale": 2}, (35, 200), random_guide(4)),
]


def main():
    sys.modules[NAME] = load_kernels(sys.argv[1])
    # The engine's own arrays have slack for alignment, which would hide a small overrun.
    pipeline.allocate = merge.allocate = lambda device, *shape: torch.empty(shape)
    merge.BAND_BYTES = 1
    torch.set_num_threads(2)
    for name in list(library.instruction_sets()):
        os.environ[library.LIMIT] = name
        for settings, size, search in CASES:
            engine = create_engine(random_model(**settings), "native", "cpu", "auto")
            assert engine.upsampler.kernels.name == name
            assert engine(torch.rand(2, 3, *size), search, ignore).isfinite().all()
            Trainable(
                random_model(**settings),
                engine.precision.replace("int16", "fp32").replace("int8", "bf16"),
                engine="native",
            )(torch.rand(2, 3, *size), [1, 0]).sum().backward()
        for size in (1, 3, 9):
            places = 9 * torch.randn(2, 40, 7)
            places[:, 0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
            assert sample(torch.rand(2, size, size), places).isfinite().all()
            quantise(places, torch.empty(40, 7, 2, dtype=torch.uint16).permute(2, 0, 1))
        print(name)


if __name__ == "__main__":
    main()
