"""The audit of a Delaunay triangulation, in 2-D and 3-D."""
