"""Metrics and benchmark sets: how good a model is, and how fast an engine."""
