"""Engines run a model fast. Each is a table from module type to implementation, which `walk` applies."""

from ssrt.engines.base import Engine
from ssrt.engines.choice import create_engine

__all__ = ["Engine", "create_engine"]
