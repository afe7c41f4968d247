"""The ranges that the `sensor` degradation draws a camera from."""

from dataclasses import dataclass, fields

from ssrt.schema import check_types, require

Range = tuple[float, float]
"""(mildest, strongest). Sampling is uniform, but leans mild for `fringe`, `noise` and `sharpening`."""

_LIMITS = {"oversampling": (0.25, 4), "quality": (1, 100), "quantiser": (1, 51)}


@dataclass(frozen=True, kw_only=True)
class Camera:
    """The `sensor` degradation. A single number is a fraction of the pairs; lengths are sensor pixels."""

    flawless: float = 0.05
    """The fraction of inputs that are only downscaled, as for `clean`."""
    grainy: float = 0.05
    """The fraction that are downscaled and given white noise, like scans. Half of that noise is grey."""
    resaved: float = 0.17
    """The fraction that are downscaled and compressed, like pictures from the web."""
    resharpened: float = 0.0
    """Of those, the fraction that are sharpened after downscaling, as photo sites do."""
    mild: float = 0.15
    """The fraction that sample only the first `mild_reach` of each range, with no digital zoom or zippers."""
    mild_reach: float = 0.35
    """See `mild`."""
    blur: Range = (0.3, 1.15)
    """The standard deviation of the lens's blur."""
    astigmatism: Range = (0.0, 0.2)
    """The fraction by which the blur is stretched along one axis and squeezed along the other."""
    fringe: Range = (0.0, 0.2)
    """Chromatic aberration: the distance that red moves one way, and blue the other."""
    noise: Range = (0.5, 7.5)
    """The shot noise at middle grey, in levels of 255."""
    read_noise: Range = (0.0, 0.5)
    """The noise that remains in the dark, as a fraction of `noise`."""
    colour_gain: Range = (1.0, 1.6)
    """The factor by which white balance amplifies the noise of red and blue."""
    bilinear: float = 0.45
    """The fraction that are demosaiced bilinearly, which leaves zippers."""
    edge_directed: float = 0.5
    """Of the rest, the fraction whose green is interpolated along edges, and not in both directions."""
    reduced: float = 0.6
    """The fraction with noise reduction."""
    reduction: Range = (0.3, 1.5)
    """The strength of noise reduction, which flattens what varies by less than this many times the noise."""
    chroma_blur: Range = (0.3, 2.0)
    """The standard deviation of the chroma's blur."""
    streaked: float = 0.4
    """The fraction whose chroma is blurred about twice as far along one axis as along the other."""
    blotched: float = 0.3
    """The fraction with `blotches`."""
    blotches: Range = (0.5, 4.0)
    """The standard deviation, in levels, of the patches of colour that small sensors leave."""
    false_coloured: float = 0.0
    """The fraction with `false_colour`."""
    false_colour: Range = (0.05, 0.5)
    """The strength of aliased colour among fine edges, as a fraction of the edges' contrast."""
    sharpened: float = 0.85
    """The fraction with `sharpening`."""
    sharpening: Range = (1.0, 4.0)
    """The unsharp mask's strength. 1 restores the coarse contrast that the lens lost; more leaves halos."""
    sharpening_radius: Range = (0.8, 2.0)
    """The unsharp mask's radius."""
    unsharpened_blur: float = 0.55
    """The fraction of `blur` that unsharpened inputs get. With all of it, the network oversharpens."""
    resized: float = 0.25
    """The fraction with `oversampling`."""
    oversampling: Range = (2.0, 0.7)
    """Sensor pixels for each pixel of a resized picture, along a side. Below 1 is digital zoom."""
    uncompressed: float = 0.07
    """The fraction that are not compressed."""
    video: float = 0.15
    """Of the compressed inputs, the fraction in H.264, which needs the `video` extra. The rest are JPEG."""
    quantiser: Range = (16.0, 34.0)
    """H.264's quantisation parameter (QP)."""
    quality: Range = (98.0, 58.0)
    """JPEG's quality."""
    full_colour: float = 0.15
    """The fraction of JPEGs that are 4:4:4."""
    half_colour: float = 0.45
    """Of the other JPEGs, the fraction that are 4:2:2. The rest are 4:2:0."""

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
