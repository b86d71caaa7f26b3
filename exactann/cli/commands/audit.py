"""`exactann audit`: whether another program's neighbours are right."""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any

from exactann.cli import options

FAILED = 1

_DESCRIPTION = """\
Judge ANSWERS as the nearest points to each query or, with -r, as the points within
a radius. Any choice among tied points is right. ANSWERS is a table of indices from
0, the CSV of `exactann knn`, or .npz, .npy, .ivecs, .ibin, .bin or .hdf5.
Exit status: 0 if the answers are right, 1 if they are not."""

_EXAMPLES = """\
examples:
  exactann audit base.fvecs query.fvecs truth.ivecs
  exactann audit scan.ply probes.xyz found.npy --tolerance float32 --html audit.html
  exactann audit base.npy query.npy found.npz --eps 0.1 --json
  exactann audit survey.csv near.csv -r 0.5"""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "audit",
        help="check another program's neighbours exactly",
        description=_DESCRIPTION,
        epilog=f"{options.FORMATS_HELP}\n\n{_EXAMPLES}",
    )
    options.add_inputs(parser)
    parser.add_argument("answers", metavar="ANSWERS", help="the file of indices to judge")
    parser.add_argument("--eps", metavar="E", help="allow 1 + E times the true distance at each rank")
    parser.add_argument(
        "--tolerance", choices=("float64", "float32"), help="forgive what rounding in this precision could confuse"
    )
    options.add_metric(parser)
    parser.add_argument("-k", type=options.count, help="judge this many ranks (default: as many as ANSWERS has)")
    parser.add_argument("--squared", action="store_true", help="the distances in ANSWERS are squared")
    parser.add_argument("--ignore-distances", action="store_true", help="judge the indices alone")
    parser.add_argument("-r", "--radius", metavar="R", help="judge a radius search; with --as, R is the nearest double")
    parser.add_argument("--open", action="store_true", help="with -r: points at exactly R are outside")
    add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page with a plot and pictures of the worst faults")
    options.add_workers(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the summary")
    parser.add_argument(
        "--max-faults", metavar="N", type=options.count, default=1000, help="list N faults in JSON (default: 1000)"
    )


def run(args: argparse.Namespace) -> int:
    from exactann.runtime.atomic import check_output, replacing

    if args.html is not None:
        check_output(args.html, (), (args.points, args.queries, args.answers))
    prepare = _knn_judge if args.radius is None else _radius_judge
    judge, points, queries = prepare(args)
    report = judge(points, queries, args.dtype, args.tolerance)
    if not report.ok:
        report.notes += _excuses(judge, points, queries, report, args)
    if args.html is not None:
        with replacing(args.html) as file:
            file.write(report.to_html(f"Audit of {args.answers} on {args.points}").encode(errors="replace"))
    return finish(report, args)


def finish(report: Any, args: argparse.Namespace) -> int:
    """Print a report as `add_json`'s options ask, and give the exit status."""
    print(report.to_json(args.max_faults) if args.json else report)
    for note in report.notes if args.json else ():
        options.note(note)
    return 0 if report.ok else FAILED


Judge = Callable[[Any, Any, str | None, str | None], Any]  # (points, queries, their rounding, tolerance) to a report


def _knn_judge(args: argparse.Namespace) -> tuple[Judge, Any, Any]:
    import numpy as np

    from exactann.arithmetic.numbers import non_negative
    from exactann.files.answers import holds_squares, read_answers
    from exactann.oracle.audit import audit

    if args.open:
        raise ValueError("--open needs -r")
    eps = non_negative(args.eps or 0, "--eps")
    points, queries = options.load_inputs(args)
    metric = options.metric(args)
    indices, distances = read_answers(args.answers, len(points if queries is None else queries))
    if args.k:
        short = ((0, 0), (0, max(0, min(args.k, len(points)) - indices.shape[1])))
        indices = np.pad(indices[:, : args.k], short, constant_values=-1)
        distances = None if distances is None else np.pad(distances[:, : args.k], short)
    if not indices.size and len(points) > (queries is None):
        raise ValueError(f"{args.answers}: there is no index in it")
    terms = {"eps": eps, "metric": metric, "workers": args.workers}
    terms["distances"] = None if args.ignore_distances else distances
    terms["squared"] = args.squared or (metric == "euclidean" and holds_squares(args.answers))
    return lambda p, q, _, tolerance: audit(p, q, indices, tolerance=tolerance, **terms), points, queries


def _radius_judge(args: argparse.Namespace) -> tuple[Judge, Any, Any]:
    from exactann.arithmetic.numbers import nearest, non_negative
    from exactann.files.answers import read_lists
    from exactann.oracle.radius import audit_radius

    if args.eps or args.k or args.squared or args.metric not in (None, "euclidean"):
        raise ValueError("-r judges the indices in exact Euclidean balls: it takes no --eps, -k, --squared or --metric")
    radius = non_negative(args.radius, "-r")
    points, queries = options.load_inputs(args)
    starts, indices, _ = read_lists(args.answers, len(points if queries is None else queries), len(points))
    terms = {"closed": not args.open, "starts": starts, "workers": args.workers}

    def judge(points: Any, queries: Any, dtype: str | None, tolerance: str | None) -> Any:
        return audit_radius(
            points, queries, nearest(radius) if dtype else radius, indices, tolerance=tolerance, **terms
        )

    return judge, points, queries


def _excuses(judge: Judge, points: Any, queries: Any, report: Any, args: argparse.Namespace) -> list[str]:
    """The mildest options under which the answers pass: rounding the input, or failing that, a tolerance too."""
    import numpy as np

    from exactann.points.intake import as_points

    given = [None if side is None else as_points(side) for side in (points, queries)]
    readings: dict[str | None, tuple[list, Any]] = {args.dtype: (given, report)}
    for dtype in () if args.dtype else ("float64", "float32"):
        if args.radius or not all(p is None or (p.is_plain and np.can_cast(p.values.dtype, dtype)) for p in given):
            with contextlib.suppress(ValueError):  # the type is too narrow for these points
                rounded = [p if p is None else p.astype(dtype) for p in given]
                if (again := judge(rounded[0], rounded[1], dtype, args.tolerance)).ok:
                    return [f"The faults vanish under --as {dtype}: the answers are right for the rounded input."]
                readings[dtype] = rounded, again
    for tolerance in ("float64", "float32"):
        for form, (sides, found) in readings.items():
            coarser = "gross" in found.sizes or (tolerance == "float64" and "float32 last bit" in found.sizes)
            if not coarser and judge(sides[0], sides[1], form, tolerance).ok:
                rounding = f"--as {form} " if form else ""
                return [f"The faults vanish under {rounding}--tolerance {tolerance}: rounding explains them all."]
    return []
