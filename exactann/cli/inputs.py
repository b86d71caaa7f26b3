"""From the files and options of a command to what the library searches: points, queries and a metric that fit.

Latitude and longitude are searched as a plane only if the command line names such a metric.
"""

import argparse
import math
import re
from dataclasses import dataclass, field
from typing import Any

from gmpy2 import mpq

from exactann.arithmetic.numbers import fraction, nearest, non_negative
from exactann.cli.options import METRICS
from exactann.files.read import PointFile, open_points
from exactann.points.names import LATITUDE, LONGITUDE, has_axes, is_geographic, is_in_radians, meaning

SPHERICAL = ("great_circle", "haversine")

_METRES = {"m": mpq(1), "km": mpq(1000), "ft": mpq(3048, 10_000), "mi": mpq(1_609_344, 1000), "nmi": mpq(1852)}


@dataclass
class Search:
    """The inputs of a command, read and matched."""

    args: argparse.Namespace
    metric: str
    parameters: dict[str, Any]  # p, boxsize and skip_zeros, where they were given
    points: Any = None
    queries: Any = None  # None if the points ask
    files: list[PointFile] = field(default_factory=list)  # that of the queries is last
    descriptions: list[str] = field(default_factory=list)

    @property
    def keywords(self) -> dict[str, Any]:
        """For the library's calls."""
        return {"metric": self.metric, **self.parameters}

    def read(self, file: PointFile, noun: str) -> Any:
        """Read a file, and add it to the line that says what the command used."""
        points = file.read(self.args.dtype)
        if file.names and len(file.names) <= 8:
            columns = ", ".join(name or str(i) for name, i in zip(file.names, file.chosen, strict=True))
        else:
            is_range = len(file.chosen) > 1 and file.chosen == list(range(file.chosen[0], file.chosen[-1] + 1))
            columns = f"{file.chosen[0]}-{file.chosen[-1]}" if is_range else ", ".join(map(str, file.chosen))
        skipped = f"{file.source.skipped:,} row{'s' * (file.source.skipped != 1)} skipped"
        noun = noun if len(points) > 1 else {"points": "point", "queries": "query"}[noun]
        self.files.append(file)
        self.descriptions.append(f"{len(points):,} {noun} from {file.path} (columns {columns}; {skipped})")
        given = [f"{name} {getattr(self.args, name)}" for name in ("p", "boxsize") if name in self.parameters]
        given += ["zero vectors skipped"] * ("skip_zeros" in self.parameters)
        self.args.summary = "; ".join([*self.descriptions, ", ".join([f"metric {self.metric}", *given])])
        return points

    def radius(self, text: str) -> Any:
        """The value of -r: in metres on the globe, and under --as the nearest double."""
        value, unit = split_radius(text)
        if unit and self.metric != "great_circle":
            raise ValueError(f"-r {text}: a unit is for great_circle; give a plain number for the {self.metric} metric")
        if value and not unit and self.metric == "great_circle" and not self.args.metric:
            raise ValueError(f"-r {text}: on the globe a radius needs a unit, as in 50km: one of {', '.join(_METRES)}")
        value *= _METRES.get(unit, 1)
        return nearest(value) if self.args.dtype else value


def split_radius(text: str) -> tuple[mpq, str]:
    """A radius's number, and its unit or ""."""
    match = re.fullmatch(r"(.*[\d.])\s*([a-z]+)", text.strip().lower())
    number, unit = match.groups() if match else (text, "")
    if unit and unit not in _METRES:
        raise ValueError(f"-r {text}: the unit must be one of {', '.join(_METRES)}")
    return non_negative(number, "-r"), unit


def load_search(args: argparse.Namespace) -> Search:
    """POINTS, and QUERIES if the command has them."""
    parameters = _parameters(args)
    files = [_open(args, args.points, args.columns, args.format, "train")]
    if getattr(args, "queries", None) is not None:
        files.append(_open_queries(args))
    search = Search(args, _named_metric(args) or _implied_metric(files), parameters)
    _check_fit(search)
    if search.metric in SPHERICAL:
        files = _on_the_globe(files, picked_apart=args.query_columns is not None)
    elif not files[-1].was_picked:
        files[-1] = files[-1].in_order(files[0].names)
    search.points = search.read(files[0], "points")
    if len(files) > 1:
        search.queries = _read_queries(search, files[1], search.points.shape[1], args.points)
    return search


def load_queries(args: argparse.Namespace, index: Any, names: list[str]) -> Search:
    """QUERIES for a stored index, whose coordinates have these `names`, if any."""
    parameters = _parameters(args)
    file = _open_queries(args)
    metric = _named_metric(args) or getattr(index, "metric", "euclidean")
    search = Search(args, metric, parameters, index.points, descriptions=[f"{index.n:,} points from {args.index}"])
    if metric in SPHERICAL:
        [file] = _on_the_globe([file], picked_apart=True)
    elif is_geographic(file.names) and not is_geographic(names) and not args.metric:
        raise ValueError(
            f"{file.path}: these are latitudes and longitudes, but {args.index} is not on the globe: build it with "
            "--metric great_circle, or give --metric euclidean"
        )
    elif not file.was_picked:
        file = file.in_order(names)
    search.queries = _read_queries(search, file, index.m, args.index)
    return search


def _open(args: argparse.Namespace, path: str, columns: str | None, format: str | None, dataset: str) -> PointFile:
    layout = {"format": format, "delimiter": args.delimiter, "header": args.header, "comments": args.comments}
    return open_points(path, columns=columns, dataset=dataset, **layout)


def _open_queries(args: argparse.Namespace) -> PointFile:
    return _open(args, args.queries, args.query_columns or args.columns, args.query_format or args.format, "test")


def _read_queries(search: Search, file: PointFile, d: int, origin: str) -> Any:
    queries = search.read(file, "queries")
    if (found := queries.shape[1]) != d:
        raise ValueError(f"{file.path}: the queries have {found} coordinates, but the points in {origin} have {d}")
    return queries


def _named_metric(args: argparse.Namespace) -> str | None:
    return args.metric or (None if args.p is None else "minkowski")


def _implied_metric(files: list[PointFile]) -> str:
    """The metric that the files state, or that the names of their columns call for."""
    implied = {}
    for file in files:
        if file.source.metric is not None:
            implied[file.source.metric] = file.path
        elif is_geographic(file.names):
            implied["haversine" if any(map(is_in_radians, file.names)) else "great_circle"] = file.path
    if len(implied) > 1:
        claims = " and ".join(f"{path} is meant for the metric {name}" for name, path in implied.items())
        raise ValueError(f"{claims}: choose with --metric")
    for name, path in implied.items():
        if name not in METRICS:
            raise ValueError(f"{path}: it is meant for the metric {name[:40]!r}; choose one of ours with --metric")
    return next(iter(implied), "euclidean")


def _parameters(args: argparse.Namespace) -> dict[str, Any]:
    def number(text: str, option: str) -> Any:
        if text.strip().lower() in ("inf", "infinity"):
            return math.inf
        value = non_negative(text, option)
        return nearest(value) if args.dtype else fraction(value)

    parameters = {}
    if (args.p is None) == (_named_metric(args) == "minkowski"):
        raise ValueError("-p and --metric minkowski go together, as in --metric minkowski -p 3")
    if args.p is not None:
        parameters["p"] = number(args.p, "-p")
        if parameters["p"] < 1:
            raise ValueError(f"-p must be at least 1; got {args.p}")
    if args.boxsize is not None:
        sizes = [number(size, "--boxsize") for size in args.boxsize.split(",")]
        parameters["boxsize"] = sizes if len(sizes) > 1 else sizes[0]
    if args.skip_zeros:
        parameters["skip_zeros"] = True
    return parameters


def _check_fit(search: Search) -> None:
    """Refuse, before reading the points, a metric that the command or its other options cannot take."""
    args, metric = search.args, search.metric
    if metric not in args.metrics:
        raise ValueError(
            f"{args.points}: it is meant for the metric {metric}, which `exactann {args.command}` lacks; give "
            "--metric euclidean to take the coordinates as those of flat space"
        )
    if args.skip_zeros and metric != "cosine":
        raise ValueError(f"--skip-zeros is for the cosine metric, not {metric}")
    if args.boxsize is not None and metric in (*SPHERICAL, "cosine", "inner_product"):
        raise ValueError(f"--boxsize is for a p-norm, not {metric}")


def _on_the_globe(files: list[PointFile], picked_apart: bool) -> list[PointFile]:
    """The files with latitude first. Columns with no such names are taken to be so, unless something says otherwise."""
    longitude_first = any(is_geographic(file.names) and meaning(file.names[0]) == LONGITUDE for file in files)
    for file in files:
        if is_geographic(file.names) and len(file.chosen) > 2:
            raise ValueError(f"{file.path}: the globe has only latitude and longitude; pick those, or give --metric")
        may_be_swapped = longitude_first and not (file.was_picked and picked_apart)
        may_be_flat = has_axes(file.names) and not file.was_picked
        if not is_geographic(file.names) and (may_be_swapped or may_be_flat):
            options = "--columns and --query-columns" if len(files) > 1 else "--columns"
            raise ValueError(
                f"{file.path}: the latitude must come first, but no column is named so: give the order with {options}"
            )
    return [file.in_order([LATITUDE, LONGITUDE]) for file in files]
