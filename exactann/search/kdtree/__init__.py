"""The kd-tree: building it, walking it, and SciPy's interface to it."""
