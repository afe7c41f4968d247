"""Load, save and import checkpoints; the bundled models.

`bundled` needs no torch, so that work can be planned without it. The package therefore imports nothing.
"""
