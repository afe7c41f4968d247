"""LPIPS 0.1 on VGG16 (Zhang et al., 2018), as a measure and as a loss."""

import os
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from ssrt.errors import SSRTError
from ssrt.extras import need

REPOSITORY = "timm/vgg16.tv_in1k"
FILE = "model.safetensors"
LEAST_SIDE = 16

_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The indices of VGG16's convolutions, by block. LPIPS compares the end of each block."""
_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)


def find_vgg16() -> Path:
    """Return the user's own copy of VGG16's weights, or else download them (553 MB) into the hub's cache."""
    if (own := Path(torch.hub.get_dir(), "checkpoints", "vgg16.tv_in1k.safetensors")).exists():
        return own
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    hub = need("huggingface_hub", "lpips")
    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # The hub's HTTP libraries raise many types.
        address = f"https://huggingface.co/{REPOSITORY}/resolve/main/{FILE}"
        raise SSRTError(
            f"LPIPS needs VGG16, which could not be downloaded; save {address} as {own}"
        ) from error


class LPIPS(nn.Module):
    """The LPIPS distance for each pair from two batches of (pictures, 3, height, width) in 0 to 1."""

    statistics: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        heads = load_file(Path(__file__).with_name("heads.safetensors"))
        self.heads = nn.ParameterList(heads[str(index)].view(-1, 1, 1) for index in range(len(_BLOCKS)))
        try:
            with safe_open(path := find_vgg16(), "pt") as file, torch.random.fork_rng(devices=[]):
                for numbers in _BLOCKS:
                    self.blocks.append(block := nn.Sequential())
                    for number in numbers:
                        tensors = {
                            name: file.get_tensor(f"features.{number}.{name}") for name in ("weight", "bias")
                        }
                        convolution = nn.Conv2d(
                            tensors["weight"].shape[1], len(tensors["bias"]), 3, padding=1
                        )
                        convolution.load_state_dict(tensors)
                        block.extend(nn.Sequential(convolution, nn.ReLU(inplace=True)))
        except SafetensorError as error:
            raise SSRTError(f"{path}: these are not VGG16's weights, or they are cut off") from error
        self.register_buffer("statistics", torch.tensor([_MEAN, _DEVIATION]).view(2, 3, 1, 1))
        self.requires_grad_(False)

    def levels(self, pictures: Tensor) -> list[Tensor]:
        """Return the features at the end of each block, with each pixel's scaled to a length of 1."""
        mean, deviation = self.statistics
        features = ((pictures - mean) / deviation).contiguous(memory_format=torch.channels_last)
        levels = []
        for index, block in enumerate(self.blocks):
            features = block(F.max_pool2d(features, 2) if index else features)
            levels.append(F.normalize(features.float(), dim=1, eps=1e-10))
        return levels

    def distance(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        """Compare what `levels` returned for two batches."""
        levels = zip(first, second, self.heads, strict=True)
        return torch.stack(
            [((a - b).square() * head).sum(dim=1).mean(dim=(1, 2)) for a, b, head in levels]
        ).sum(0)

    def forward(self, pictures: Tensor, truth: Tensor) -> Tensor:
        return self.distance(self.levels(pictures), self.levels(truth))


@cache
def shared_network() -> LPIPS:
    """Load the network once."""
    return LPIPS()


def lpips(picture: Tensor, truth: Tensor) -> float:
    """Measure two pictures, each (3, height, width), on the first one's device."""
    if min(truth.shape[-2:]) < LEAST_SIDE:
        raise SSRTError(f"LPIPS needs at least {LEAST_SIDE} pixels a side")
    with torch.no_grad():
        return float(shared_network().to(picture.device)(picture[None], truth[None].to(picture)))
