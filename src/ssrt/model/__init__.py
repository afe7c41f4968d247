"""The SSRT network in plain PyTorch: the definition that every engine must match.

Features are (batch, height, width, channels) throughout, and the batch holds all left views, then all right
views.
"""

from ssrt.model.config import Config
from ssrt.model.network import SSRT

__all__ = ["SSRT", "Config"]
