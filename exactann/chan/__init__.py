"""Chan's structures: the BBD-tree, cones, planes and shifted Z-orders."""
