"""Load, save and import checkpoints; the bundled models."""

from ssrt.weights.bundled import DEFAULT_MODEL, DEFAULT_SCALE, bundled_models
from ssrt.weights.storage import load_weights, save_weights

__all__ = ["DEFAULT_MODEL", "DEFAULT_SCALE", "bundled_models", "load_weights", "save_weights"]
