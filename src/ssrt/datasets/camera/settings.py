"""The ranges that the `sensor` degradation draws a camera from."""

from dataclasses import dataclass, fields

from ssrt.schema import check_types, require

Range = tuple[float, float]
"""The mildest end comes first. Draws are even, but lean to it for `fringe`, `noise` and `sharpening`."""

_LIMITS = {"oversampling": (0.25, 4), "quality": (1, 100), "quantiser": (1, 51)}


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A number is the share of pairs that get a flaw. Lengths are pixels of the sensor."""

    flawless: float = 0.05
    """These pairs are only shrunk, as for `clean`."""
    grainy: float = 0.05
    """These are shrunk and given white noise, as scans and downsized pictures have. Half of it is grey."""
    resaved: float = 0.17
    """These are shrunk and compressed, as pictures from the web are."""
    mild: float = 0.15
    """These draw from the first `mild_reach` of each range, and are never enlarged or crudely demosaiced."""
    mild_reach: float = 0.35
    blur: Range = (0.3, 1.15)
    """The lens's standard deviation."""
    astigmatism: Range = (0.0, 0.2)
    """The blur is stretched by this share along one axis, and squeezed along the other."""
    fringe: Range = (0.0, 0.2)
    """Red is moved this far one way, and blue the other."""
    noise: Range = (0.5, 7.5)
    """The shot noise at middle grey, in levels of 255."""
    read_noise: Range = (0.0, 0.5)
    """The noise that remains in the dark, as a share of that."""
    colour_gain: Range = (1.0, 1.6)
    """White balance multiplies the noise of red and blue."""
    bilinear: float = 0.45
    """These are demosaiced one colour at a time, which leaves zippers."""
    edge_directed: float = 0.5
    """Of the others, these interpolate green along edges, and the rest in both directions."""
    reduced: float = 0.6
    reduction: Range = (0.3, 1.5)
    """Noise reduction flattens what varies by less than this many times the noise."""
    chroma_blur: Range = (0.3, 2.0)
    streaked: float = 0.4
    """These smooth colour about twice as far along one axis as along the other."""
    blotched: float = 0.3
    blotches: Range = (0.5, 4.0)
    """Small sensors leave patches of colour a few pixels wide, which vary by this many levels."""
    false_coloured: float = 0.0
    false_colour: Range = (0.05, 0.5)
    """Aliasing leaves streaks of colour among fine edges, as strong as this share of the edges' contrast."""
    sharpened: float = 0.85
    sharpening: Range = (1.0, 4.0)
    """Makers sharpen to suit the lens. At 1 that restores the coarse contrast, and more leaves halos."""
    sharpening_radius: Range = (0.8, 2.0)
    unsharpened_blur: float = 0.55
    """The others get this share of `blur`. With all of it, the network learns to oversharpen."""
    resized: float = 0.25
    oversampling: Range = (2.0, 0.7)
    """The sensor's pixels for each of a resized picture's, along a side. Below 1 is digital zoom."""
    uncompressed: float = 0.07
    video: float = 0.15
    """Of the compressed ones, these are H.264, which needs the `video` extra. The rest are JPEG."""
    quantiser: Range = (16.0, 34.0)
    """H.264's QP."""
    quality: Range = (98.0, 58.0)
    """JPEG's quality."""
    full_colour: float = 0.15
    """These JPEGs are 4:4:4."""
    half_colour: float = 0.45
    """Of the others, these are 4:2:2, and the rest 4:2:0."""

    def __post_init__(self) -> None:
        check_types(self)
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, tuple):
                least, most = _LIMITS.get(field.name, (0, 100))
                require(
                    all(least <= end <= most for end in value), field.name, value, f"within {least} to {most}"
                )
            else:
                require(0 <= value <= 1, field.name, value, "from 0 to 1")
