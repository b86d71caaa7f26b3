"""From the files and options of a command to what the library searches: points, queries and a metric that fit.

The rules are the library's, in `metrics/matching.py`. Here they are applied to the headers, before any point is read.
"""

import argparse
import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from exactann.arithmetic.numbers import fraction, is_infinite, non_negative, round_to_nearest
from exactann.cli.parsers import METRICS, note
from exactann.files.clouds import CLOUD_FORMATS
from exactann.files.formats.las import Las
from exactann.files.read import PointFile, open_points
from exactann.files.source import format_of
from exactann.files.store import load_ids
from exactann.files.write import Ids
from exactann.metrics.base import Metric
from exactann.metrics.matching import (
    check_order_on_globe,
    check_same_system,
    check_suits_index,
    chosen_metric,
    column_order,
)
from exactann.metrics.radii import METRES, split_unit, without_unit
from exactann.metrics.registry import adjusted
from exactann.points.meaning import NO_MEANING, SPHERICAL, Meaning, format_numbers
from exactann.points.pointset import Points


@dataclass
class CommandInputs:
    """The inputs of a command, read and matched."""

    args: argparse.Namespace
    metric: Metric
    points: Any = None  # bare, since their meaning has been applied
    queries: Any = None  # None if the points ask
    files: list[PointFile] = field(default_factory=list)  # that of the queries is last
    descriptions: list[str] = field(default_factory=list)

    @property
    def keywords(self) -> dict[str, Any]:
        """For the library's calls."""
        return {"metric": self.metric} | ({"skip_zeros": True} if self.args.skip_zeros else {})

    def read(self, file: PointFile, noun: str) -> Points:
        """Read a file, and add it to the line that says what the command used."""
        points = file.points(self.args.dtype).bare()
        if file.names and len(file.names) <= 8:
            columns = ", ".join(name or str(i) for name, i in zip(file.names, file.chosen, strict=True))
        else:
            is_range = len(file.chosen) > 1 and file.chosen == list(range(file.chosen[0], file.chosen[-1] + 1))
            columns = f"{file.chosen[0]}-{file.chosen[-1]}" if is_range else ", ".join(map(str, file.chosen))
        skipped = f"{file.source.skipped:,} row{'s' * (file.source.skipped != 1)} skipped"
        if points.has_absent_rows:
            reason = "withheld" if isinstance(file.source, Las) else "with a missing coordinate"
            skipped += f"; {points.absent.sum():,} {reason}"
        noun = noun if len(points) > 1 else {"points": "point", "queries": "query"}[noun]
        self.files.append(file)
        self.descriptions.append(f"{len(points):,} {noun} from {file.path} (columns {columns}; {skipped})")
        return points

    def ids(self) -> Ids:
        """The columns of --id and --query-id. Where the points are their own queries, --id gives both."""
        args = self.args
        if args.command == "query":
            return Ids(None if args.id is None else load_ids(args.index, args.id), self.files[0].ids())
        of_points = self.files[0].ids()
        if self.queries is not None:
            return Ids(of_points, self.files[1].ids())
        if args.query_id is None:
            return Ids(of_points, of_points)
        return Ids(of_points, self.files[0].ids(args.query_id))

    def announce(self) -> None:
        """Say which points, columns and metric are used. Call this after the checks, so that a refusal is one line."""
        given = [f"p {format_numbers([self.metric.p or 2])}"] if self.metric.name == "minkowski" else []
        given += [f"boxsize {format_numbers(self.metric.boxsize)}"] if self.metric.boxsize else []
        given += ["zero vectors skipped"] * self.args.skip_zeros
        note("; ".join([*self.descriptions, ", ".join([f"metric {self.metric.name}", *given])]))

    def radius(self, text: str) -> Any:
        """The value of -r: in metres on the globe, and under --as the nearest double."""
        value = non_negative(without_unit(text, self.metric.name, "-r"), "-r")
        _, unit = split_unit(text, "-r")
        if value and not unit and self.metric.name == "great_circle" and not self.args.metric:
            raise ValueError(f"-r {text}: on the globe a radius needs a unit, as in 50km: one of {', '.join(METRES)}")
        return round_to_nearest(value) if self.args.dtype else value


class MetricOptions(NamedTuple):
    """--metric, -p and --boxsize, as the library's calls take them. Each is None if it was not given."""

    metric: str | None
    p: Any
    boxsize: Any


def metric_options(args: argparse.Namespace, round_p: bool = False, round_box: bool = False) -> MetricOptions:
    """The one reader of these options. A number that is to be rounded becomes the nearest double."""

    def number(text: str, option: str, is_rounded: bool) -> Any:
        if is_infinite(text.strip()):
            return math.inf
        value = non_negative(text, option)
        return round_to_nearest(value) if is_rounded else fraction(value)

    name = args.metric or (None if args.p is None else "minkowski")
    if (args.p is None) == (name == "minkowski"):
        raise ValueError("-p and --metric minkowski go together, as in --metric minkowski -p 3")
    p = None if args.p is None else number(args.p, "-p", round_p)
    if p is not None and p < 1:
        raise ValueError(f"-p must be at least 1; got {args.p}")
    if args.boxsize is None:
        return MetricOptions(name, p, None)
    sizes = [number(size, "--boxsize", round_box) for size in args.boxsize.split(",")]
    return MetricOptions(name, p, sizes if len(sizes) > 1 else sizes[0])


def load_points(args: argparse.Namespace) -> CommandInputs:
    """POINTS, for a command that has no queries and no choice of metric."""
    return load_search(args, ["euclidean"], euclidean_only=True)


def load_search(
    args: argparse.Namespace, metrics: Collection[str] = METRICS, euclidean_only: bool = False
) -> CommandInputs:
    """POINTS, and QUERIES if the command has them. For a job that is Euclidean only, naming that metric drops a box."""
    name, p, boxsize = metric_options(args, round_p=bool(args.dtype), round_box=bool(args.dtype))
    files = [_open(args, args.points, columns=args.columns, format=args.format, id_column=args.id)]
    if getattr(args, "queries", None) is not None:
        files.append(_open_queries(args))
    ours, theirs = files[0].meaning, files[1].meaning if len(files) > 1 else NO_MEANING
    _check_same_system(args, ours, theirs)
    if euclidean_only and name == "euclidean" and boxsize is None:  # which asks for flat space, whatever the file says
        boxsize = 0
    metric = chosen_metric(ours, theirs, name, p, boxsize)
    if args.dtype and metric.boxsize:
        metric = adjusted(metric, boxsize=[round_to_nearest(size) for size in metric.boxsize])
    _check_fit(args, metric, metrics)
    if metric.name in SPHERICAL:
        picked_apart = args.query_columns is not None  # one --columns for both files says nothing of each one's order
        check_order_on_globe(*(replace(side, is_picked=side.is_picked and picked_apart) for side in (ours, theirs)))
    if isinstance(files[-1].source, Las) and format_of(getattr(args, "output", None) or "") in CLOUD_FORMATS:
        files[-1].source.keeps_records = True
    search = CommandInputs(args, metric)
    files = [file.with_columns(column_order(file.meaning, metric, ours)) for file in files]
    search.points = search.read(files[0], "points")
    if len(files) > 1:
        search.queries = _read_queries(search, files[1], search.points.d, args.points)
    return search


def load_queries(args: argparse.Namespace, index: Any) -> CommandInputs:
    """QUERIES for a stored index."""
    name, p, boxsize = metric_options(args, round_p=bool(args.dtype), round_box=bool(args.dtype))
    file = _open_queries(args)
    _check_same_system(args, index._meaning, file.meaning)
    check_suits_index(index._own_metric, index._meaning, file.meaning, name, boxsize)
    metric = adjusted(index._own_metric, name, p, boxsize)
    search = CommandInputs(args, metric, index.points, descriptions=[f"{index.n:,} points from {args.index}"])
    file = file.with_columns(column_order(file.meaning, metric, index._meaning))
    search.queries = _read_queries(search, file, index.m, args.index)
    return search


def _open(args: argparse.Namespace, path: str, **options: Any) -> PointFile:
    header = args.header_line or args.header
    layout = {"delimiter": args.delimiter, "header": header, "comments": args.comments}
    return open_points(path, skip_missing=args.skip_missing, **layout, **options)


def _open_queries(args: argparse.Namespace) -> PointFile:
    columns, format = args.query_columns or args.columns, args.query_format or args.format
    return _open(args, args.queries, columns=columns, format=format, dataset="test", id_column=args.query_id)


def _read_queries(search: CommandInputs, file: PointFile, d: int, origin: str) -> Any:
    queries = search.read(file, "queries")
    if (found := queries.shape[1]) != d:
        raise ValueError(f"{file.path}: the queries have {found} coordinates, but the points in {origin} have {d}")
    return queries


def _check_same_system(args: argparse.Namespace, points: Meaning, queries: Meaning) -> None:
    if not args.ignore_system:
        check_same_system(points, queries)


def _check_fit(args: argparse.Namespace, metric: Metric, metrics: Collection[str]) -> None:
    """Refuse, before reading the points, a metric that the command or its other options cannot take."""
    if metric.name not in metrics or (metric.boxsize and list(metrics) == ["euclidean"]):
        box = " in a periodic box" if metric.boxsize else ""
        raise ValueError(
            f"{args.points}: it is meant for the metric {metric.name}{box}, which `exactann {args.command}` lacks; "
            "give --metric euclidean to take the coordinates as those of flat space"
        )
    if args.skip_zeros and metric.name != "cosine":
        raise ValueError(f"--skip-zeros is for the cosine metric, not {metric.name}")
