"""`exactann audit` and `audit-delaunay`: whether another program's neighbours or triangulation are right."""

import argparse
from typing import Any

import numpy as np

from exactann.arithmetic.numbers import non_negative, rational, round_to_nearest
from exactann.cli.inputs import CommandInputs, load_points, load_search
from exactann.cli.outputs import FAILED, PAGE, check_output_of
from exactann.cli.parsers import note
from exactann.files.answers import conventions, read_answers, read_lists
from exactann.oracle.delaunay.audit import audit_delaunay
from exactann.oracle.diagnose import RepeatableAudit, look_doubled, recheck_with_rounding, rounded_inputs
from exactann.oracle.knn import audit
from exactann.oracle.radius import audit_radius
from exactann.oracle.task import Task
from exactann.points.convert import as_points
from exactann.runtime.atomic import replacing


def run_audit(args: argparse.Namespace) -> int:
    if args.html is not None:
        check_output_of(PAGE, args.html, (args.points, args.queries, args.answers))
    prepare = _knn_judge if args.radius is None else _radius_judge
    judge, search = prepare(args)
    inputs = [search.points, search.queries]
    report = judge(inputs, args.dtype, args.tolerance, proved=args.proved)
    if len(report.faults):
        report.notes += recheck_with_rounding(judge, inputs, report, args.dtype, args.tolerance, bool(args.radius))
    if args.html is not None:
        with replacing(args.html) as file:
            file.write(report.to_html(f"Audit of {args.answers} on {args.points}").encode(errors="replace"))
    return _finish(report, search, args)


def _knn_judge(args: argparse.Namespace) -> tuple[RepeatableAudit, CommandInputs]:
    if args.open:
        raise ValueError("--open needs -r")
    eps = non_negative(args.eps or 0, "--eps")
    search = load_search(args)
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

    def judge(inputs: list[Any], _: str | None, tolerance: str | None, proved: bool = False) -> Any:
        return audit(inputs[0], inputs[1], indices, tolerance=tolerance, proved=proved, **terms)

    return judge, search


def _distance_terms(args: argparse.Namespace, search: CommandInputs, indices: Any, distances: Any) -> dict[str, Any]:
    """The keywords that tell `audit` of the file's distances, as its format's own tools mean them."""
    custom = conventions(args.answers)
    if custom.doubled_cosine and search.metric.name == "cosine":
        task = Task.of(search.points, search.queries, search.metric, None, None)
        distances = distances / 2 if look_doubled(task, indices, distances) else distances
    return {
        "distances": distances,
        "squared": args.squared or (custom.squared and search.metric.name == "euclidean"),
        "distance_precision": "float32" if custom.float32_arithmetic else None,
    }


def _radius_judge(args: argparse.Namespace) -> tuple[RepeatableAudit, CommandInputs]:
    if args.eps or args.k or args.skip_zeros:
        raise ValueError("-r judges the indices in exact balls: it takes no --eps, -k or --skip-zeros")
    search = load_search(args)
    radius = search.radius(args.radius)
    n = len(search.points)
    starts, indices, _ = read_lists(args.answers, n if search.queries is None else len(search.queries), n)
    terms = {"closed": not args.open, "squared": args.squared, "starts": starts, "workers": args.workers}
    terms |= search.keywords

    def judge(inputs: list[Any], dtype: str | None, tolerance: str | None, proved: bool = False) -> Any:
        length = round_to_nearest(rational(radius)) if dtype else radius
        return audit_radius(inputs[0], inputs[1], length, indices, tolerance=tolerance, proved=proved, **terms)

    return judge, search


def run_audit_delaunay(args: argparse.Namespace) -> int:
    search = load_points(args)
    points = as_points(search.points)
    simplices = _read_simplices(args.simplices, points.shape[1]) - args.one_based
    report = audit_delaunay(points, simplices, tolerance=args.tolerance, workers=args.workers)
    if not report.ok and not args.dtype:
        for dtype, [rounded] in rounded_inputs([points]):
            if audit_delaunay(rounded, simplices, tolerance=args.tolerance, workers=args.workers).ok:
                report.notes.append(f"The faults vanish under --as {dtype}: the mesh is right for the rounded input.")
                break
    return _finish(report, search, args)


def _read_simplices(path: str, d: int) -> Any:
    table, _ = read_answers(path)
    opens_with_count = len(table) and table[0, 0] == len(table) - 1 and (table[0, 1:] == -1).all()
    if opens_with_count:
        table = table[1:]
    if len(table) and d in (2, 3) and table.shape[1] != d + 1:
        raise ValueError(f"{path}: its rows hold {table.shape[1]} indices, but a simplex in {d}-D has {d + 1}")
    return table if len(table) else np.empty((0, d + 1), np.int64)


def _finish(report: Any, search: CommandInputs, args: argparse.Namespace) -> int:
    """Print a report as --json and --max-faults ask, and give the exit status."""
    print(report.to_json(args.max_faults) if args.json else report)
    for remark in report.notes if args.json else ():
        note(remark)
    search.announce()
    return 0 if report.ok else FAILED
