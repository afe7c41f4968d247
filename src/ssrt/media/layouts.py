"""Packing two views into one picture."""

from PIL import Image

from ssrt.media.pictures import eight_bit


def common_mode(left: Image.Image, right: Image.Image) -> str:
    """A mode for both views, given in the modes of `plain_mode`."""
    if left.mode == right.mode:
        return left.mode
    return "RGBA" if "A" in left.mode + right.mode else "RGB"


def side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    """Two views of one size in one picture, left first, with the left view's colour profile."""
    packed = Image.new(common_mode(left, right), (2 * left.width, left.height))
    for index, view in enumerate((left, right)):
        packed.paste(view if view.mode == packed.mode else eight_bit(view), (index * left.width, 0))
    if packed.mode == left.mode:
        packed.info = dict(left.info)
    return packed
