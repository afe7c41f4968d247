"""The upsampler as one convolution and one shuffle."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.torch.bands import band_height, bands, with_halo
from ssrt.engines.torch.convolution import Convolution
from ssrt.model import SSRT
from ssrt.model.layers import planes


def fold(upsampler: nn.Sequential, scale: int) -> tuple[Tensor, Tensor]:
    """The weight and bias of the one convolution that, with a shuffle, equals an upsampler off its rim.

    The upsampler is affine, so what each output of one pixel depends on can be traced back, layer by layer.
    """
    outputs, margin = 3 * scale**2, 0
    weight = torch.eye(outputs).to(next(upsampler.parameters())).view(outputs, 3, scale, scale)
    bias = weight.new_zeros(outputs)
    for layer in reversed(upsampler):
        if isinstance(layer, nn.Conv2d):
            assert layer.bias is not None
            bias = bias + weight.sum(dim=(2, 3)) @ layer.bias
            weight, margin = F.conv_transpose2d(weight, layer.weight), margin + 1
        else:
            assert isinstance(layer, nn.PixelShuffle)
            factor, padding = layer.upscale_factor, -margin % layer.upscale_factor
            weight = F.pixel_unshuffle(F.pad(weight, [padding] * 4), factor)
            margin = (margin + padding) // factor
    return weight, bias


class Upsampler:
    """picture += upsampler(features), cropped to the picture."""

    def __init__(self, model: SSRT, dtype: torch.dtype) -> None:
        self.scale, self.dtype = model.config.scale, dtype
        self.folded = Convolution(*fold(model.upsampler, self.scale), dtype)
        # Each inner convolution of a chain pads with zeros, which changes the outermost pixels.
        self.unfolded = model.upsampler if model.config.upsampler == "paper" else None

    def __call__(self, features: Tensor, picture: Tensor) -> None:
        scale, (height, width, channels) = self.scale, features.shape
        rim = self._rim(features)
        for band in bands(0, picture.shape[1] // scale, band_height(features.device, 4 * width * channels)):
            rows, inner = with_halo(features, band, self.folded.reach)
            detail = self.folded(rows.to(self.dtype))[inner].float()
            if rim:
                top, bottom, left, right = rim
                detail[:, 0], detail[:, -1] = left[band, 0], right[band, -1]
                if band.start == 0:
                    detail[0] = top[0]
                if band.stop == height:
                    detail[-1] = bottom[-1]
            detail = F.pixel_shuffle(detail.permute(2, 0, 1).contiguous(), scale)
            picture[:, band.start * scale : band.stop * scale] += detail[..., : picture.shape[2]]

    def _rim(self, features: Tensor) -> list[Tensor]:
        """The unfolded result, before the shuffle, on strips whose outer line is right: all four sides."""
        if self.unfolded is None:
            return []
        depth = 1 + self.folded.reach
        strips = (features[:depth], features[-depth:], features[:, :depth], features[:, -depth:])
        details = (self.unfolded(planes(strip[None]))[0] for strip in strips)
        return [F.pixel_unshuffle(detail, self.scale).permute(1, 2, 0) for detail in details]
