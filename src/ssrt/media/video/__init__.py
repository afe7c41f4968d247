"""Stereo video, through the `video` extra."""
