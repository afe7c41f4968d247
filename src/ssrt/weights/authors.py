"""Importing the checkpoints of the paper's authors. Their key names appear nowhere else."""

import re
from pathlib import Path

from torch import Tensor

from ssrt.errors import ForeignWeights, SSRTError
from ssrt.model import Config
from ssrt.weights.pickles import load_plain

# Applied in order, each to the result of the one before.
_RENAMES = [
    (r"^conv\.", "stem."),
    (r"^up\.0\.(\d)\.", r"upsampler.\1."),
    (r"^layers\.(\d+)\.module\.blocks\.0\.body\.", r"stages.\1.blocks."),
    (r"^layers\.(\d+)\.module\.merging\.(ho_att\.)?", r"stages.\1.merge."),
    (r"\.norm1\.body\.", ".attention_norm."),
    (r"\.norm2\.body\.", ".feed_forward_norm."),
    (r"\.ffn\.project_in\.", ".feed_forward.project.pointwise."),
    (r"\.ffn\.dwconv\.", ".feed_forward.project.depthwise."),
    (r"\.ffn\.project_out\.", ".feed_forward.output."),
    (r"\.attn\.qkv\.", ".attention.project."),
    (r"\.(project|match|value)\.0\.", r".\1.pointwise."),
    (r"\.(project|match|value)\.1\.", r".\1.depthwise."),
    (r"\.attn\.(proj|project_out)\.", ".attention.output."),
    (r"\.attn\.rpb$", ".attention.position_bias"),
    (r"\.attn\.temperature$", ".attention.temperature"),
    (r"\.attn\.trans_att1\.temperature$", ".attention.fixed_temperature"),
    (r"\.attn\.trans_att2\.temperature$", ".attention.shifted_temperature"),
]


def translate(theirs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give the authors' tensors our names and shapes: 1x1 convolutions are matrices, factors are vectors."""
    last_layer = 4 if "up.0.2.weight" in theirs else 2
    ours = {}
    for name, tensor in theirs.items():
        for pattern, replacement in [*_RENAMES, (r"^up\.1\.", f"upsampler.{last_layer}.")]:
            name = re.sub(pattern, replacement, name)
        if name.endswith(("beta", "gamma", "temperature")):
            tensor = tensor.flatten()
        elif name.endswith(("pointwise.weight", "output.weight")):
            tensor = tensor.flatten(1)
        ours[name] = tensor
    return ours


def read_checkpoint(path: Path, window: int | None) -> tuple[Config, dict[str, Tensor]]:
    """Read a `torch.save` checkpoint. The shapes give every dimension but the window (the paper's is 16)."""
    checkpoint = load_plain(path)
    if isinstance(checkpoint, dict) and "stem.weight" in checkpoint:
        raise SSRTError(
            "a state_dict does not record its network; build model = ssrt.SSRT(config), call "
            "model.load_state_dict(torch.load(path)), and write it with ssrt.save_weights"
        )
    theirs = checkpoint.get("model_state_dict") if isinstance(checkpoint, dict) else None
    if not isinstance(theirs, dict) or not all(
        isinstance(name, str) and isinstance(tensor, Tensor) for name, tensor in theirs.items()
    ):
        raise ForeignWeights("not an SSRT checkpoint: it has no 'model_state_dict' of tensors")
    try:
        tensors = translate(theirs)
        return _infer_config(tensors, Config.window if window is None else window), tensors
    except (LookupError, ZeroDivisionError) as error:
        raise ForeignWeights("not an SSRT checkpoint: it holds the weights of some other network") from error


def _infer_config(tensors: dict[str, Tensor], window: int) -> Config:
    channels = tensors["stem.weight"].shape[0]
    hidden = tensors["stages.0.blocks.0.feed_forward.output.weight"].shape[1]
    shuffle = {4: 2, 9: 3}[tensors["upsampler.0.weight"].shape[0] // channels]
    paper_width = hidden == int(Config.feed_forward * channels)
    return Config(
        scale=4 if "upsampler.4.weight" in tensors else shuffle,
        channels=channels,
        stages=sum(name.endswith(".blocks.0.beta") for name in tensors),
        neighbourhood=(tensors["stages.0.blocks.0.attention.position_bias"].shape[-1] + 1) // 2,
        channel_heads=2 * len(tensors["stages.0.blocks.1.attention.fixed_temperature"]),
        window=window,
        # Where the quotient is inexact, the nudge keeps its product with `channels` from rounding down.
        feed_forward=Config.feed_forward if paper_width else hidden / channels + 1e-9,
    )
