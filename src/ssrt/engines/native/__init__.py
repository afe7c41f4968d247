"""The `native` engine: each layer is one fused, multi-threaded C++ kernel from `csrc/`."""

from ssrt.engines.native.library import why_unavailable

__all__ = ["why_unavailable"]
