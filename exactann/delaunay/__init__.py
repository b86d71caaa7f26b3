"""Exact Delaunay triangulations in 2-D and 3-D."""
