"""Degenerate inputs, and contracts that run other people's searches through them."""

from exactann.testing.contracts import assert_knn, assert_radius, check_knn, check_radius, knn_cases, radius_cases
from exactann.testing.families import FAMILIES, PointSet, generate
from exactann.testing.strategies import point_sets

__all__ = [
    "FAMILIES",
    "PointSet",
    "assert_knn",
    "assert_radius",
    "check_knn",
    "check_radius",
    "generate",
    "knn_cases",
    "point_sets",
    "radius_cases",
]
