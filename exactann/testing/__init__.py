"""Degenerate inputs, and checks that run other people's searches and predicates through them."""

from exactann.testing.cases import DIMENSIONS, Case, PointSet, generate, knn_cases, radius_cases
from exactann.testing.checks import assert_knn, assert_radius, check_knn, check_radius, point_sets
from exactann.testing.families import FAMILIES
from exactann.testing.predicates import assert_predicate, check_predicate

__all__ = [
    "DIMENSIONS",
    "FAMILIES",
    "Case",
    "PointSet",
    "assert_knn",
    "assert_predicate",
    "assert_radius",
    "check_knn",
    "check_predicate",
    "check_radius",
    "generate",
    "knn_cases",
    "point_sets",
    "radius_cases",
]
