"""Manhattan and Chebyshev distance: the sum of the gaps, and the greatest. The estimate and the key are the distance.

One compiled class serves both, so that each kernel is compiled once.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import pruning_slack
from exactann.arithmetic.lengths import LengthUnit
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.wide import Wide, add, exactly
from exactann.metrics.compiled import LengthKeys, absolute, difference, larger, length_eps_factor
from exactann.metrics.metric import Metric
from exactann.metrics.norm_excess import norm_excess
from exactann.metrics.rounding import EvaluationError, Precision
from exactann.points.cloud import Cloud, Floats
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.lanes import copies_like, fma, greater


class _Rectilinear(Metric):
    def reported(self, key: mpq) -> float:
        return round_up(key)

    def radius_key(self, radius: mpq) -> mpq:
        return radius

    def compiled(self, sites: Cloud, queries: Cloud) -> "Steps":
        return Steps(float(self.p == 1), pruning_slack(sites.d), LengthUnit.of(sites.frame.unit))

    def eps_factor(self, eps: mpq) -> mpq:
        return length_eps_factor(eps)

    def excess(self, sites: Cloud) -> Any:
        return norm_excess(self.p, np.full(sites.d, math.inf))


class Manhattan(_Rectilinear):
    name = "manhattan"

    @property
    def p(self) -> mpq:
        return mpq(1)

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        return abs(sites.rationals() - queries.rationals()).sum(axis=1).tolist()

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        return EvaluationError(roundings=d)


class Chebyshev(_Rectilinear):
    name = "chebyshev"

    @property
    def p(self) -> float:
        return math.inf

    def exact_keys(self, sites: Points, queries: Points) -> list[mpq]:
        return abs(sites.rationals() - queries.rationals()).max(axis=1).tolist()

    def evaluation_error(self, d: int, precision: Precision) -> EvaluationError:
        return EvaluationError(roundings=1)


MANHATTAN = Manhattan()
CHEBYSHEV = Chebyshev()


class _Fields(NamedTuple):
    carry: float  # 1 to add the gaps up, and 0 to keep the greatest
    slack: float
    unit: LengthUnit


@compiled_methods
class Steps(_Fields, LengthKeys):
    @inline
    def add(self, estimate: Any, gap: Any) -> Any:
        return greater(fma(self.carry, estimate, abs(gap)), estimate)  # lemma: rectilinear_step

    @inline
    def measure(self, dims: tuple, sites: Floats, queries: Floats, site: Any, query: Any) -> Wide:
        length = exactly(copies_like(site, 0.0))
        for axis in range(len(dims)):
            size = absolute(difference(sites, queries, axis, site, query))
            if not axis:
                length = size
            elif self.carry:
                length = add(length, size)
            else:
                length = larger(length, size)
        return length
