"""The bundled stereo pair. `CREDIT.md` gives its source and terms."""

from pathlib import Path

VIEWS = Path(__file__).with_name("motorcycle_L.webp"), Path(__file__).with_name("motorcycle_R.webp")
COMFORTABLE_VIEWS = Path(__file__).with_name("gentle_L.webp"), Path(__file__).with_name("gentle_R.webp")
"""The same scene with less depth, for the page: the benchmark's own is too much to fuse."""
CREDIT = "Motorcycle, from the Middlebury 2014 stereo data set (Scharstein et al., GCPR 2014)"
