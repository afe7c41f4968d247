"""The `triton` engine: GPU kernels, as PyTorch operators with gradients. Importing this needs no Triton."""

from ssrt.engines.triton.readiness import obstacle, passes_self_check

__all__ = ["obstacle", "passes_self_check"]
