"""Likely causes of a failed audit that lie outside the search: rounded input, and conventions for distances.

A file means what it says, so "0.1" is one tenth, but the audited program saw the nearest float. `recheck_with_rounding`
audits the same answers again, as that program would have seen the input.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from exactann.oracle.report import Report
from exactann.oracle.task import Task
from exactann.oracle.tolerance import FLOAT32, MeasuredPairs
from exactann.points.convert import as_points, rounded_to
from exactann.runtime.reports import how_many

_SAMPLE = 64  # queries whose distances `look_doubled` tries

RepeatableAudit = Callable[..., Report]
"""An audit of fixed answers. It takes the point sets, the type that they were rounded to, and a tolerance."""


def recheck_with_rounding(
    judge: RepeatableAudit,
    inputs: list[Any],
    report: Report,
    dtype: str | None,
    tolerance: str | None,
    has_radius: bool,
) -> list[str]:
    """After a failed audit, a note on the mildest options under which the answers pass, or no note if none do.

    Rounding the input is tried first, and then a tolerance too. `report` was made with `dtype` and `tolerance`.
    """
    readings = {dtype: (inputs, report)}
    for narrower, rounded in () if dtype else rounded_inputs(inputs, always=has_radius):
        try:
            again = judge(rounded, narrower, tolerance)
        except ValueError:  # rounding made a vector zero, say
            continue
        if again.ok:
            return [f"The faults vanish under --as {narrower}: the answers are right for the rounded input."]
        readings[narrower] = rounded, again
    for precision in ("float64", "float32"):
        for read_as, (points, found) in readings.items():
            is_too_large = "gross" in found.sizes or (precision == "float64" and "float32 last bit" in found.sizes)
            if not is_too_large and judge(points, read_as, precision).ok:
                rounding = f"--as {read_as} " if read_as else ""
                return [f"The faults vanish under {rounding}--tolerance {precision}: rounding explains them all."]
    return []


def rounded_inputs(inputs: Sequence[Any], always: bool = False) -> Iterator[tuple[str, list[Any]]]:
    """Each float type, with the point sets rounded to it. An input that is None stays so.

    A type that cannot hold the points is left out. So is one that changes nothing, unless `always` is true.
    """
    exact = [None if given is None else as_points(given, allow_absent=True) for given in inputs]
    for dtype in ("float64", "float32"):
        unchanged = all(p is None or (p.is_plain and np.can_cast(p.values.dtype, dtype)) for p in exact)
        if unchanged and not always:
            continue
        try:
            rounded = [None if p is None else rounded_to(p, dtype) for p in exact]
        except ValueError:  # the type is too narrow for these points
            continue
        yield dtype, rounded


def look_doubled(task: Task, indices: np.ndarray, distances: np.ndarray) -> bool:
    """Whether, in a sample of rows, more distances are right in float32 when halved than as they are."""
    sample = np.arange(0, len(indices), 1 + len(indices) // _SAMPLE)
    places, ranks = np.nonzero((indices[sample] >= 0) & (indices[sample] < len(task.sites)))
    rows = sample[places]
    sites, given = indices[rows, ranks], distances[rows, ranks]
    defined = ~task.metric.undefined(task.sites.take(sites)) & ~task.metric.undefined(task.queries.take(rows))
    rows, sites, given = rows[defined], sites[defined], given[defined]
    pairs = MeasuredPairs(task, rows, sites, task.distances(rows, sites))
    with np.errstate(all="ignore"):
        halved, as_given = (how_many(pairs.agree(values, FLOAT32, squared=False)) for values in (given / 2, given))
    return halved > as_given
