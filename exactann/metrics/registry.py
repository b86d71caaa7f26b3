"""The metrics by the names and parameters that callers give. They are parsed here once, and passed on as a `Metric`."""

import math
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import is_infinite, non_negative, rational
from exactann.metrics.angular import COSINE, INNER_PRODUCT
from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.minkowski import CHEBYSHEV, MANHATTAN, Minkowski
from exactann.metrics.periodic import Periodic
from exactann.metrics.sphere import GREAT_CIRCLE, HAVERSINE
from exactann.points.convert import unmasked

METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (EUCLIDEAN, MANHATTAN, CHEBYSHEV, GREAT_CIRCLE, HAVERSINE, COSINE, INNER_PRODUCT)
}
SYNONYMS = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "linf": "chebyshev",
    "infinity": "chebyshev",
    "p": "minkowski",
}
"""What SciPy, scikit-learn and FAISS call the p-norms."""

_ADVICE = {
    ("sqeuclidean", "l2sq", "squared_euclidean"): 'write metric="euclidean", which gives the same neighbours, and '
    "square its distances; KDTree.squared_distances gives the squares exactly",
    ("ip", "dot", "dot_product", "mips"): 'write metric="inner_product", which reports the product, largest first',
    ("angular", "cos"): 'write metric="cosine", which reports 1 − cos',
    ("geodesic", "greatcircle"): 'write metric="great_circle", which takes degrees and reports metres on a sphere',
    ("hamming",): 'for vectors of 0 and 1, write metric="manhattan", which counts the places that differ',
}
_NORMS = {metric.p: metric for metric in METRICS.values() if metric.p is not None}


def metric_named(name: str | None = None, p: Any = None, boxsize: Any = None) -> Metric:
    """The metric that a caller means. With no name it is the p-norm, and with no p either, Euclidean distance."""
    metric = _in_open_space(name, None if p is None else _as_p(p))
    sizes = () if boxsize is None else _as_sizes(boxsize)
    if sizes and metric.p is None:
        raise ValueError(f"boxsize is for a p-norm, not for the {metric.name} metric")
    return Periodic(metric, sizes) if any(sizes) else metric


def adjusted(metric: Metric, name: str | None = None, p: Any = None, boxsize: Any = None) -> Metric:
    """A tree's metric, with whatever one call names in place of its own. Its box stays, unless another is given."""
    if name is p is boxsize is None:
        return metric
    name = None if name is None else _standard_name(name)
    if p is None and name in (None, metric.name):
        name, p = metric.name, metric.p
    elif name is None and metric.p is None:  # a p does not take a search off the globe
        name = metric.name
    return metric_named(name, p, metric.boxsize if boxsize is None else boxsize)


def as_keywords(metric: Metric) -> dict[str, str]:
    """Keywords of `metric_named`, as text that gives this metric back exactly."""
    words = {"name": metric.name}
    if metric.name == "minkowski":
        words["p"] = str(metric.p)
    if metric.boxsize is not None:
        words["boxsize"] = ",".join(map(str, metric.boxsize))
    return words


def _in_open_space(name: str | None, p: mpq | float | None) -> Metric:
    name = None if name is None else _standard_name(name)
    if name in (None, "minkowski"):
        return EUCLIDEAN if p is None else _NORMS.get(p) or Minkowski(p)
    metric = METRICS[name]
    if p not in (None, metric.p or 2):  # 2 is the default of SciPy and scikit-learn, whatever the metric
        raise ValueError(f'the {name} metric cannot take p = {p}; p goes with metric="minkowski"')
    return metric


def _standard_name(given: Any) -> str:
    name = SYNONYMS.get(given.lower(), given.lower()) if isinstance(given, str) else ""
    if name not in (*METRICS, "minkowski"):
        advice = "".join(f": {text}" for names, text in _ADVICE.items() if name in names)
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, minkowski; got {given!r}{advice}")
    return name


def _as_p(p: Any) -> mpq | float:
    if is_infinite(p):
        return math.inf
    try:
        exact = rational(p)
    except ValueError as error:
        raise ValueError(f"p must be a number from 1 to infinity: {error}") from None
    if exact < 1:
        raise ValueError(f"p must be at least 1; got {p}")
    return exact


def _as_sizes(boxsize: Any) -> tuple[mpq, ...]:
    """One size for all axes, or one for each. An axis that does not wrap has 0."""
    given = np.array(boxsize.split(",") if isinstance(boxsize, str) else unmasked(boxsize, "boxsize"), object)
    if given.ndim == 2 and given.shape[0] == given.shape[1] > 1:  # the cell's vectors, as ASE and MDTraj give them
        if any(rational(entry) for entry in given[~np.eye(len(given), dtype=bool)]):
            raise ValueError(
                "boxsize is a matrix of a skewed cell, and only a box whose sides lie along the axes can wrap: "
                "give its sides, as in boxsize=[a, b, c], or search among the points and their periodic images"
            )
        given = given.diagonal()
    if given.ndim > 1 or not given.size:
        raise ValueError(f"boxsize must be a number, or one for each axis; got shape {given.shape}")
    return tuple(mpq(0) if is_infinite(size) else non_negative(size, "boxsize") for size in given.flat)
