"""Exact Delaunay triangulations in 2-D and 3-D. The algorithm is in insertion.py, and the class in triangulation.py."""
