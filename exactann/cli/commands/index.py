"""`exactann build` and `delaunay`: make a structure over the points, and store it."""

import argparse
import math
import os
import pkgutil
from typing import Any

from exactann.arithmetic.numbers import non_negative
from exactann.cli.inputs import load_points, load_search
from exactann.cli.outputs import CERTIFICATE, INDEX, check_output_of, output
from exactann.cli.parsers import METHODS, METRICS, note
from exactann.delaunay.triangulation import Delaunay
from exactann.files.store import KINDS, save
from exactann.files.write import SIMPLEX_FORMATS, write_simplices
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.search.index import MAX_BYTES


def run_build(args: argparse.Namespace) -> int:
    kind, takes = pkgutil.resolve_name(KINDS[args.method]), METHODS[args.method]
    if args.eps is not None:
        non_negative(args.eps, "--eps")
    elif "eps" in takes:
        raise ValueError(f"--method {args.method} needs --eps, such as --eps 1/2")
    if args.scheduler is not None and "scheduler" not in takes:
        raise ValueError(f"--method {args.method} is built on one machine; --scheduler is for clarkson and delaunay")
    check_output_of(INDEX, args.output, [args.points])
    if args.certificate:
        if not hasattr(kind, "certificate"):
            raise ValueError(f"--method {args.method} has no certificate; clarkson has one")
        if os.path.realpath(args.certificate) == os.path.realpath(args.output):
            raise ValueError(f"{args.output}: the index and the certificate need different files")
        check_output_of(CERTIFICATE, args.certificate, [args.points])
    takes_metric = args.method in ("kdtree", "flat")
    search = load_search(args, METRICS, euclidean_only=not takes_metric)
    if args.method != "flat" and not search.metric.is_spatial:
        raise ValueError(f"{args.points}: only --method flat can search by the metric {search.metric.name}")
    if not takes_metric and search.metric is not EUCLIDEAN:
        raise ValueError(
            f"--method {args.method} is Euclidean, with no box: use --method kdtree, or give --metric euclidean"
        )
    keywords = {"metric": search.metric} if takes_metric else {}
    for name in takes:
        if getattr(args, name) is not None:
            keywords["method" if name == "lists" else name] = getattr(args, name)
    ids = search.files[0].ids()
    search.announce()
    index = kind(search.points, **keywords)
    index._meaning = search.files[0].meaning
    save(index, args.output, ids=None if ids is None else {args.id: list(map(bytes.decode, ids.tolist()))})
    if args.certificate:
        provers = {name: keywords[name] for name in ("workers", "scheduler", "max_seconds") if name in keywords}
        index.certificate(**provers).save(args.certificate)
    promise = "exact" if index.squared_factor == 1 else f"within a factor of {_root(index.squared_factor):.6g}"
    note(f"stored {index.n:,} points in {args.output}; every answer is {promise}")
    return 0


def _root(square: Any) -> float:
    return math.sqrt(square) if square < 1e300 else math.inf


def run_delaunay(args: argparse.Namespace) -> int:
    target = output(args.output, SIMPLEX_FORMATS, args.points)
    search = load_points(args)
    write_simplices(target, Delaunay(search.points, max_bytes=args.max_bytes or MAX_BYTES).simplices)
    search.announce()
    return 0
