"""A simulated camera, which runs on any device.

`sensor.photograph` takes ground truth, (pictures, 3, height, width) floats from 0 to 255, and gives
whole values at a smaller size.
"""
