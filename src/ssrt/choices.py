"""The values that options take. The command lists them without importing torch."""

ENGINES = ("torch", "native", "triton", "plain")
PRECISIONS = ("fp32", "bf16")
