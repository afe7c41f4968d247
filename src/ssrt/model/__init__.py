"""The SSRT network in plain PyTorch. What it computes is what every engine must compute.

Features are (batch, height, width, channels) throughout, and the batch holds all left views, then
all right views.
"""

from ssrt.model.config import Config
from ssrt.model.network import SSRT

__all__ = ["SSRT", "Config"]
