"""Chan's structures: the BBD-tree, cones, planes and shifted Z-orders.

D is a query's distance from its nearest site. A *hint* is a site at a distance r with D ≤ r ≤ 2D. The BBD-tree
(`bbd.py`) finds one quickly, and the cones and planes (`directions.py`) use it to size their searches. `base.py` says
what happens when rounding leaves a query in doubt, and `formulas.py` holds every constant on which a guarantee rests.

References: Chan, "Approximate nearest neighbor queries revisited" (1998).
"""
