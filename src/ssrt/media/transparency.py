"""Making results independent of the colours that lie under fully transparent pixels."""

import numpy as np

from ssrt.media.layouts import Pixels, channels_of


def visible_part(view: Pixels) -> Pixels:
    """Return a view whose fully transparent pixels are black."""
    return view * (view[..., -1:] != 0) if channels_of(view) % 2 == 0 else view


def fill_hidden(colours: Pixels, is_visible: Pixels) -> Pixels:
    """Continue (height, width, channels) of floats smoothly into the hidden pixels, from coarse to fine."""
    if is_visible.all() or not is_visible.any():
        return colours * is_visible
    height, width = is_visible.shape[:2]
    padded = np.pad(np.dstack([colours * is_visible, is_visible]), ((0, height % 2), (0, width % 2), (0, 0)))
    sums = padded[::2, ::2] + padded[::2, 1::2] + padded[1::2, ::2] + padded[1::2, 1::2]
    coarse = fill_hidden(sums[..., :-1] / np.maximum(sums[..., -1:], 1), sums[..., -1:] > 0)
    return np.where(is_visible, colours, coarse.repeat(2, 0).repeat(2, 1)[:height, :width])
