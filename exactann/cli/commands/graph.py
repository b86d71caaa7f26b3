"""`exactann audit-graph`, `repair`, `certify`, `verify` and `plain`: neighbour graphs, and their certificates."""

import argparse
import contextlib
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import non_negative
from exactann.checker import ClaimMismatch, InvalidCertificate, verify
from exactann.clarkson.certificate import factors
from exactann.clarkson.certify import certify_lists
from exactann.cli.inputs import CommandInputs, load_points
from exactann.cli.outputs import CERTIFICATE, FAILED, PICTURE_FORMATS, RATIONALS, check_output_of, output
from exactann.cli.parsers import note
from exactann.files.graphs import read_graph, write_graph
from exactann.graphs.audit import audit_graph
from exactann.graphs.repair import repair_lists
from exactann.graphs.report import format_degrees
from exactann.points.convert import as_points
from exactann.runtime.atomic import check_output, replacing, suffix
from exactann.runtime.executor import MAX_SECONDS, connected
from exactann.runtime.progress import bar

_ROWS_AT_ONCE = 4096


def run_audit_graph(args: argparse.Namespace) -> int:
    search, lists, keywords = _load_graph(args)
    points = search.points
    if args.plot is not None:
        from exactann.plots.canvas import check_plane  # only now, since matplotlib is an extra
        from exactann.plots.lists import plot_failures

        check_output(args.plot, PICTURE_FORMATS, (args.points, args.lists))
        check_plane(points)
    search.announce()
    report = audit_graph(points, lists, **keywords)
    if args.plot is not None:
        with replacing(args.plot) as file:
            plot_failures(points, report).savefig(file, format=suffix(args.plot)[1:])
    print(report.to_json(args.max_faults) if args.json else report)
    return 0 if report.ok else FAILED


def run_repair(args: argparse.Namespace) -> int:
    check_output(args.output, (".npz",), (args.points, args.lists))
    search, lists, keywords = _load_graph(args)
    points = search.points
    search.announce()
    repaired = repair_lists(points, lists, **keywords)
    write_graph(args.output, repaired)
    before, after = (np.array([len(members) for members in graph], np.intp) for graph in (lists, repaired))
    goal = "finds every stored point" if args.eps is None else f"is right at eps {keywords['eps']}"
    print(f"repaired: the walk with step {keywords['step']} {goal}")
    print(f"added: {(after - before).sum():,} edges, to {np.count_nonzero(after - before):,} of {len(lists):,} lists")
    print(f"before: {format_degrees(before)}\nafter: {format_degrees(after)}")
    return 0


def _load_graph(args: argparse.Namespace) -> tuple[CommandInputs, list[list[int]], dict[str, Any]]:
    """The points, the lists, and the keywords of `audit_graph` and `repair_lists`."""
    keywords = {
        "eps": None if args.eps is None else non_negative(args.eps, "--eps"),
        "step": non_negative(args.step, "--step"),
        "workers": args.workers,
        "max_seconds": args.max_seconds or MAX_SECONDS,
    }
    search = load_points(args)
    return search, read_graph(args.lists, *search.points.shape), keywords


def run_certify(args: argparse.Namespace) -> int:
    eps, step = factors(
        non_negative(args.eps, "--eps"), None if args.step is None else non_negative(args.step, "--step")
    )
    if args.output is not None:
        check_output_of(CERTIFICATE, args.output, (args.points, args.lists))
    search = load_points(args)
    points = as_points(search.points)
    lists = read_graph(args.lists, *points.shape)
    search.announce()
    limit = args.max_seconds or MAX_SECONDS
    verdict = certify_lists(points, lists, eps, step, workers=args.workers, scheduler=args.scheduler, max_seconds=limit)
    if verdict.certificate is None:
        refutation, *remarks = str(verdict).splitlines()
        print(refutation)
        print("query:", ",".join(map(_format_exactly, verdict.witness or ())))
        print("stuck at site:", verdict.site)
        print("better site:", verdict.better)
        for remark in remarks:
            note(remark)
        return FAILED
    if args.output is not None:
        verdict.certificate.save(args.output)
    print(_claim(eps, step, lists))
    return 0


def _claim(eps: Any, step: Any, lists: list[list[int]]) -> str:
    return (
        f"proved: for every query and every start, the walk with step {step} stops within 1 + {eps} times the nearest "
        f"distance\neps: {eps}\nstep: {step}\nsites: {len(lists)}\nlist entries: {sum(map(len, lists))}"
    )


def _format_exactly(x: Fraction) -> str:
    """As a decimal if a short one will do, and otherwise as a fraction."""
    short = f"{float(x):.15g}" if abs(x) < 1e300 else "0"
    return short if Fraction(short) == x else str(mpq(x))


def run_verify(args: argparse.Namespace) -> int:
    eps = None if args.eps is None else non_negative(args.eps, "--eps")
    step = None if args.step is None else non_negative(args.step, "--step")
    search = load_points(args)
    points = as_points(search.points)
    lists = None if args.lists is None else read_graph(args.lists, *points.shape)
    wants_walk = any(x is not None for x in (eps, step, lists)) and not args.containment
    cluster = contextlib.nullcontext() if args.scheduler is None else connected(args.scheduler)
    try:
        with cluster as client, bar(len(points) // args.shard[1], "verifying") as advance:
            proved = verify(
                points.rationals(),
                args.certificate,
                advance,
                eps=eps,
                step=step,
                lists=lists,
                allow_containment=True,
                shard=args.shard,
                workers=args.workers,
                scheduler=client,
                proved=args.proved,
            )
    except InvalidCertificate as error:
        search.announce()
        print(f"{'another claim' if isinstance(error, ClaimMismatch) else 'invalid'}: {args.certificate}: {error}")
        return FAILED
    search.announce()
    if proved.first_rival and wants_walk:
        print(f"another claim: {args.certificate}: it proves one site's list, not a walk; --containment accepts that")
        return FAILED
    print(_statement(proved, args.shard))
    if proved.checker:
        print(f"checked by {proved.checker}")
    return 0


def _statement(proved: Any, shard: tuple[int, int]) -> str:
    headline, figures = _claim(proved.eps, proved.step, proved.packed_lists).split("\n", 1)
    if shard[1] > 1:
        headline = (
            f"shard {shard[0]} of {shard[1]} holds: {len(proved.sites)} sites from {proved.sites.start} on. "
            "The claim is proved once every shard holds"
        )
    elif proved.first_rival:
        headline = (
            f"proved, for point 0 alone: where none of the next {proved.first_rival - 1} points is nearer than it by "
            f"more than 1 + {proved.step}, no later point is nearer by more than 1 + {proved.eps}"
        )
    return f"{headline}\n{figures}"


def run_plain(args: argparse.Namespace) -> int:
    target = output(args.output, (), args.points)
    if isinstance(target, str):
        check_output_of(RATIONALS, target, [args.points])
    search = load_points(args)
    points = as_points(search.points)
    search.announce()
    with replacing(target) if isinstance(target, str) else contextlib.nullcontext(target) as file:
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = points.take(slice(start, start + _ROWS_AT_ONCE)).rationals()
            file.write("".join(",".join(map(str, row)) + "\n" for row in rows).encode())
    return 0
