"""Clarkson's structure: neighbour lists that are proved right for every query, and the walk over them."""
