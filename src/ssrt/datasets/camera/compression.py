"""JPEG and H.264 round trips for (pictures, 3, height, width), in 0 to 255."""

import io
from fractions import Fraction
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ssrt.datasets.camera.filters import like, to_bytes, to_rgb, to_ycc
from ssrt.extras import need

SUBSAMPLINGS = ((2, 2), (1, 2), (1, 1))
"""The rows and columns that share their colour in 4:2:0, 4:2:2 and 4:4:4."""

_DCT = (
    np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) * np.sqrt([1 / 8] + [1 / 4] * 7)[:, None]
)


@cache
def _quantisers(quality: int) -> np.ndarray:
    """Read the (3, 8, 8) quantisation tables of Pillow's JPEG encoder."""
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
    tables = Image.open(file).quantization  # type: ignore[attr-defined]
    return np.array([tables[0], tables[1], tables[1]]).reshape(3, 1, 1, 8, 8)


def _quantise(planes: Tensor, steps: Tensor) -> Tensor:
    blocks = planes.unfold(2, 8, 8).unfold(3, 8, 8)
    dct = like(_DCT, planes)
    rounded = (dct @ blocks @ dct.T / steps).round() * steps
    return (dct.T @ rounded @ dct).transpose(3, 4).reshape(planes.shape)


def jpeg(pictures: Tensor, quality: int, subsampling: tuple[int, int]) -> Tensor:
    """Apply JPEG's losses in tensor operations, so that the pictures can stay on a GPU."""
    height, width = pictures.shape[2:]
    planes = to_ycc(F.pad(pictures - 128, (0, -width % 16, 0, -height % 16), "replicate"))
    steps = like(_quantisers(quality), planes)
    colour = _quantise(F.avg_pool2d(planes[:, 1:], subsampling), steps[1:])
    colour = F.interpolate(colour, planes.shape[2:], mode="bilinear")
    planes = torch.cat([_quantise(planes[:, :1], steps[:1]), colour], dim=1)
    return to_bytes(to_rgb(planes)[..., :height, :width] + 128)


def h264(frames: list[Tensor], quantiser: int) -> Tensor:
    """Encode a clip with x264, its pictures stacked in each frame, and decode the last frame."""
    av = need("av", "video")
    count, _, height, width = frames[0].shape
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    rows, columns = height + -height % 16, width + -width % 16
    encoder.width = columns
    encoder.height = count * rows
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 30)
    encoder.thread_count = 1
    decoder.thread_count = 1
    encoder.options = {"qp": str(quantiser), "preset": "veryfast", "tune": "zerolatency"}
    packets = []
    for number, pictures in enumerate(frames):
        padded = F.pad(pictures, (0, columns - width, 0, rows - height), "replicate")
        pixels = padded.movedim(1, -1).flatten(0, 1).byte().cpu().contiguous().numpy()
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24").reformat(format="yuv420p", threads=1)
        frame.pts = number
        packets += encoder.encode(frame)
    decoded = [
        frame for packet in [*packets, *encoder.encode(None), None] for frame in decoder.decode(packet)
    ]
    # FFmpeg's usual way to 8-bit RGB rounds down, and would teach the network to brighten videos.
    planes = decoded[-1].reformat(format="gbrpf32le", threads=1).to_ndarray()
    result = like(planes, frames[0]).view(count, rows, columns, 3).movedim(-1, 1)
    return to_bytes(255 * result[..., :height, :width])
