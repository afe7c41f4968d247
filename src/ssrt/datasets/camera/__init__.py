"""Simulated cameras, which run on any device.

Each takes ground truth, (pictures, 3, height, width) floats from 0 to 255, and gives whole values at a
smaller size. `simple` is a recipe's "camera" degradation, and `sensor` its "sensor".
"""
