"""Exact numbers, and floating-point arithmetic with proved error bounds. Nothing here knows of points."""
