"""Arrays in, arrays out: types, alpha, size, and the choice of engine and search.

`sizing` needs no torch, so that work can be planned without it. The package therefore imports nothing.
"""
