"""Arrays in, arrays out: types, alpha, and the choice of engine and search."""

from ssrt.upscaler.upscaler import BICUBIC, Search, Upscaler, load

__all__ = ["BICUBIC", "Search", "Upscaler", "load"]
