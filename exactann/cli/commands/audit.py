"""`exactann audit`: whether another program's neighbours are right."""

import argparse
from collections.abc import Callable
from typing import Any

from exactann.cli import options, outputs

FAILED = 1

_DESCRIPTION = """\
Judge ANSWERS as the nearest points to each query or, with -r, as the points within
a radius. Any choice among tied points is right. ANSWERS is a table of indices from
0, the CSV of `exactann knn`, or .npz, .npy, .ivecs, .ibin, .bin, .rangeres or .hdf5.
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
    options.add_skip_zeros(parser)
    parser.add_argument("-k", type=options.count, help="judge this many ranks (default: as many as ANSWERS has)")
    parser.add_argument("--squared", action="store_true", help="the distances in ANSWERS are squared; with -r, R is")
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
    from exactann.runtime.atomic import replacing

    if args.html is not None:
        outputs.check_output_of(outputs.PAGE, args.html, (args.points, args.queries, args.answers))
    prepare = _knn_judge if args.radius is None else _radius_judge
    judge, search = prepare(args)
    with options.naming_files(args):
        report = judge([search.points, search.queries], args.dtype, args.tolerance)
    if not report.ok:
        report.notes += _excuses(judge, search, report, args)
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


Judge = Callable[[list[Any], str | None, str | None], Any]
"""From the points and queries, the type that they were rounded to and a tolerance, to a report."""


def _knn_judge(args: argparse.Namespace) -> tuple[Judge, Any]:
    import numpy as np

    from exactann.arithmetic.numbers import non_negative
    from exactann.files.answers import read_answers
    from exactann.oracle.knn import audit

    if args.open:
        raise ValueError("--open needs -r")
    eps = non_negative(args.eps or 0, "--eps")
    search = options.load_search(args)
    n = len(search.points)
    indices, distances = read_answers(args.answers, n if search.queries is None else len(search.queries))
    if args.k:
        short = ((0, 0), (0, max(0, min(args.k, n) - indices.shape[1])))
        indices = np.pad(indices[:, : args.k], short, constant_values=-1)
        distances = None if distances is None else np.pad(distances[:, : args.k], short)
    if not indices.size and n > (search.queries is None):
        raise ValueError(f"{args.answers}: there is no index in it")
    terms = {"eps": eps, "workers": args.workers, "squared": args.squared, **search.keywords}
    if distances is not None and not args.ignore_distances:
        terms |= _distance_terms(args, search, indices, distances)
    return lambda inputs, _, tolerance: audit(inputs[0], inputs[1], indices, tolerance=tolerance, **terms), search


def _distance_terms(args: argparse.Namespace, search: Any, indices: Any, distances: Any) -> dict[str, Any]:
    """The keywords that tell `audit` of the file's distances, as its format's own tools mean them."""
    from exactann.files.answers import conventions
    from exactann.oracle.knn import look_doubled
    from exactann.oracle.task import Task

    custom = conventions(args.answers)
    if custom.doubled_cosine and search.metric == "cosine":
        task = Task.of(search.points, search.queries, search.measure, None, None)
        distances = distances / 2 if look_doubled(task, indices, distances) else distances
    return {
        "distances": distances,
        "squared": args.squared or (custom.squared and search.metric == "euclidean"),
        "distance_precision": "float32" if custom.float32_arithmetic else None,
    }


def _radius_judge(args: argparse.Namespace) -> tuple[Judge, Any]:
    from exactann.arithmetic.numbers import rational, round_to_nearest
    from exactann.files.answers import read_lists
    from exactann.oracle.radius import audit_radius

    if args.eps or args.k or args.skip_zeros:
        raise ValueError("-r judges the indices in exact balls: it takes no --eps, -k or --skip-zeros")
    search = options.load_search(args)
    radius = search.radius(args.radius)
    n = len(search.points)
    starts, indices, _ = read_lists(args.answers, n if search.queries is None else len(search.queries), n)
    terms = {"closed": not args.open, "squared": args.squared, "starts": starts, "workers": args.workers}

    def judge(inputs: list[Any], dtype: str | None, tolerance: str | None) -> Any:
        length = round_to_nearest(rational(radius)) if dtype else radius
        return audit_radius(inputs[0], inputs[1], length, indices, tolerance=tolerance, **terms, **search.keywords)

    return judge, search


def _excuses(judge: Judge, search: Any, report: Any, args: argparse.Namespace) -> list[str]:
    """The mildest options under which the answers pass: rounding the input, or failing that, a tolerance too."""
    from exactann.oracle.task import rounded_inputs

    given = [search.points, search.queries]
    readings = {args.dtype: (given, report)}
    for dtype, rounded in () if args.dtype else rounded_inputs(given, always=bool(args.radius)):
        try:
            again = judge(rounded, dtype, args.tolerance)
        except ValueError:  # rounding made a vector zero, say
            continue
        if again.ok:
            return [f"The faults vanish under --as {dtype}: the answers are right for the rounded input."]
        readings[dtype] = rounded, again
    for tolerance in ("float64", "float32"):
        for dtype, (inputs, found) in readings.items():
            coarser = "gross" in found.sizes or (tolerance == "float64" and "float32 last bit" in found.sizes)
            if not coarser and judge(inputs, dtype, tolerance).ok:
                rounding = f"--as {dtype} " if dtype else ""
                return [f"The faults vanish under {rounding}--tolerance {tolerance}: rounding explains them all."]
    return []
