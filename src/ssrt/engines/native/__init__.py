"""The `native` engine: each layer is one fused, multi-threaded C++ kernel from `csrc/`."""

from ssrt.engines.native.library import fastest_precision, why_unavailable

__all__ = ["fastest_precision", "why_unavailable"]
