"""Engines run a model fast. Each computes what `ssrt.model` defines, behind one small protocol."""

from ssrt.engines.choice import create_engine
from ssrt.engines.protocol import Engine

__all__ = ["Engine", "create_engine"]
