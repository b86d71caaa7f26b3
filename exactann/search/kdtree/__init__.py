"""The kd-tree: building, updating and searching it. Begin with traverse.py. The class `KDTree` is in ../tree.py."""
