"""The `native` engine: each layer is one fused, multi-threaded C++ kernel from `csrc/`."""

from ssrt.engines.native.engine import NativeEngine, obstacle

__all__ = ["NativeEngine", "obstacle"]
