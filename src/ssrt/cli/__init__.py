"""The command line: parse, call, show.

Commands import what they call when they run, so that `ssrt --help` never waits for torch.
"""

from ssrt.cli.app import main

__all__ = ["main"]
