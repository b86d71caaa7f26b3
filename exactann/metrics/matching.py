"""How points and queries meet: under which metric, and with their columns in which order.

These are the only rules on what a file or a frame means. The commands apply them to the files' headers, and the
library's calls to the `Meaning` that points carry. So a message names both the command's option and the keyword.
"""

from typing import Any

from exactann.metrics.base import Metric
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.registry import METRICS, adjusted, metric_named
from exactann.points.meaning import (
    LATITUDE,
    LONGITUDE,
    NO_MEANING,
    SPHERICAL,
    Meaning,
    doubt_about_units,
    format_numbers,
    has_axes,
    is_geographic,
    is_reversed,
    meaning,
    order_by_name,
    unit,
)
from exactann.points.pointset import Points

_CHOOSE_METRIC = "choose with --metric (in Python, metric=)"
_PICK_COLUMNS = "--columns and --query-columns (in Python, columns=, or pass a bare array)"


def chosen_metric(points: Meaning, queries: Meaning, name: Any, p: Any, boxsize: Any) -> Metric:
    """The metric of a search. If the caller names none, it is the one that the points or the queries are meant for.

    As in a tree, a box stays under every p-norm, unless another is given.
    """
    if isinstance(name, Metric):
        return name
    if points is queries is NO_MEANING:
        return adjusted(EUCLIDEAN, name, p, boxsize)
    metric = adjusted(EUCLIDEAN if name is not None else _stated_metric(points, queries), name, p, boxsize)
    if boxsize is not None or metric.p is None:
        return metric
    return adjusted(metric, boxsize=_stated_box(points, queries))


def _stated_metric(points: Meaning, queries: Meaning) -> Metric:
    if points.metric and queries.metric and (points.metric, points.p) != (queries.metric, queries.p):
        raise ValueError(
            f"{_subject(points, 'points')} meant for {points.purpose} and {_subject(queries, 'queries')} meant for "
            f"{queries.purpose}: {_CHOOSE_METRIC}"
        )
    stating, role = (points, "points") if points.metric else (queries, "queries")
    if stating.metric not in (None, "minkowski", *METRICS):
        raise ValueError(
            f"{_subject(stating, role)} meant for the metric {str(stating.metric)[:40]!r}, which exactann lacks: "
            f"{_CHOOSE_METRIC}"
        )
    return metric_named(stating.metric, stating.p)


def _stated_box(points: Meaning, queries: Meaning) -> Any:
    """The periodic box that the points or the queries state, in the order of the points' columns."""
    theirs = _box_in_order(queries, points)
    if points.boxsize and theirs and points.boxsize != theirs:
        raise ValueError(
            f"{_subject(points, 'points')} in the periodic box {format_numbers(points.boxsize)} and "
            f"{_subject(queries, 'queries')} in {format_numbers(theirs)}: choose with --boxsize (in Python, boxsize=)"
        )
    return points.boxsize or theirs


def _box_in_order(queries: Meaning, points: Meaning) -> Any:
    order = queries.boxsize and column_order(queries, EUCLIDEAN, points)
    return queries.with_columns(order).boxsize if order else queries.boxsize


def matched_to_index(queries: Points, own: Metric, points: Meaning) -> Points:
    """The queries with their columns in the order of an index's points. Raise ValueError if they do not suit it."""
    return queries.in_order(order_for_index(own, points, queries.meaning))


def order_for_index(own: Metric, points: Meaning, queries: Meaning) -> list[int] | None:
    """The `column_order` of queries for an index. Raise ValueError if they do not suit it."""
    check_same_system(points, queries)
    check_suits_index(own, points, queries)
    return column_order(queries, own, points)


def check_suits_index(own: Metric, points: Meaning, queries: Meaning, name: Any = None, boxsize: Any = None) -> None:
    """Refuse queries that are meant for another metric or box than an index's own, unless the call names one.

    If the index's points were meant for the same as the queries, then whoever built it has chosen already.
    """
    if queries.is_flat or isinstance(name, Metric):
        return
    box = _box_in_order(queries, points)
    suits_metric = name is not None or queries.metric in (None, "euclidean", own.name, points.metric)
    suits_box = boxsize is not None or box in (None, points.boxsize, own.box_for(len(box or ())))
    if not (suits_metric and suits_box):
        raise ValueError(
            f"{_subject(queries, 'queries')} meant for {queries.purpose}, but the index is not: build it for that. To "
            f"take the coordinates as they are, give --metric {own.name}{'' if suits_box else ' and --boxsize'} (in "
            "Python, pass queries.bare())"
        )


def check_same_system(points: Meaning, queries: Meaning) -> None:
    """Refuse points and queries that state different coordinate systems, or different units for one column."""
    if points.system is not None and queries.system is not None:
        if points.system != queries.system:
            raise _systems_differ(points, points.system, queries, queries.system)
    elif points.names and queries.names and (points.names, points.unit) != (queries.names, queries.unit):
        order = None if queries.is_picked else order_by_name(queries.names, points.names)
        for ours, theirs in zip(
            _units(points), _units(queries.with_columns(order) if order else queries), strict=False
        ):
            is_either_foot = {ours, theirs} == {"feet", "US survey feet"} and (points.unit or queries.unit)
            if ours and theirs and ours != theirs and not is_either_foot:  # a table says "ft" for a tile's survey feet
                raise _systems_differ(points, ours, queries, theirs)
            if is_reversed(ours) != is_reversed(theirs):
                raise _systems_differ(points, ours or "degrees", queries, theirs or "degrees")


def _units(given: Meaning) -> list[str | None]:
    return [unit(name) or (given.unit if name in ("x", "y") else None) for name in given.names]


def _systems_differ(points: Meaning, ours: object, queries: Meaning, theirs: object) -> ValueError:
    return ValueError(
        f"the coordinate systems or units differ: {_subject(points, 'points')} in {ours}; "
        f"{_subject(queries, 'queries')} in {theirs}. Convert one to the other's. If they are in truth alike, give "
        "--ignore-system (in Python, pass queries.bare(), or an array)"
    )


def check_order_on_globe(points: Meaning, queries: Meaning) -> None:
    """Refuse a file that names no latitude if the other file has its longitude first, since it may have that too."""
    for one, other in ((points, queries), (queries, points)):
        if other.had_longitude_first and one.path and not one.is_picked and not is_geographic(one.names):
            raise _no_latitude(one)


def column_order(given: Meaning, metric: Metric, points: Meaning = NO_MEANING) -> list[int] | None:
    """Where a search's coordinates stand among the given columns; or None, if they are in order.

    On the globe the latitude comes first. Elsewhere, queries follow the `points`, unless the caller picked their order.
    """
    if not given.names:
        return None
    if metric.name in SPHERICAL:
        return _latitude_first(given)
    if given.is_picked or given.names == points.names or len(given.names) != len(points.names):
        return None
    order = order_by_name(given.names, points.names)
    if order is None:
        _check_axes_agree(given, points)
    return None if order == sorted(order or ()) else order


def _check_axes_agree(queries: Meaning, points: Meaning) -> None:
    """Columns that cannot all be matched by name go by position, so an axis that both have must be in one place."""
    ours, theirs = ([meaning(name) for name in side.names] for side in (queries, points))
    for name, axis, partner in zip(queries.names, ours, theirs, strict=True):
        if axis is not None and axis != partner and axis in theirs:
            raise ValueError(
                f"{queries.path or 'queries'}: the column {name!r} has another place among the points' "
                f"({', '.join(points.names)}), and the rest do not match by name: order them with {_PICK_COLUMNS}"
            )


def _latitude_first(given: Meaning) -> list[int] | None:
    axes = [meaning(name) for name in given.names]
    if is_geographic(given.names) and len(axes) > 2:
        raise ValueError(
            f"{given.path or ', '.join(given.names)}: the globe has only latitude and longitude; pick those, or "
            f"{_CHOOSE_METRIC}"
        )
    is_mirrored = given.is_picked and any(is_reversed(unit(name)) for name in given.names)  # no distance changes
    if not is_mirrored and (doubt := doubt_about_units(given.names)):
        raise ValueError(f"{given.path or ', '.join(given.names)}: {doubt}. Convert the numbers, and rename the column")
    is_callers_order = given.is_picked or (not given.path and axes[0] == "y")  # a frame that was made so on purpose
    if has_axes(given.names) and not is_geographic(given.names) and not is_callers_order:
        raise _no_latitude(given)
    return [1, 0] if len(axes) == 2 and (axes[0] == LONGITUDE or axes[1] == LATITUDE) else None


def _no_latitude(given: Meaning) -> ValueError:
    return ValueError(
        f"{given.path or ', '.join(given.names)}: the latitude must come first, but no column is named so: give the "
        f"order with {_PICK_COLUMNS}"
    )


def _subject(given: Meaning, role: str) -> str:
    return f"{given.path} is" if given.path else f"the {role} are"
