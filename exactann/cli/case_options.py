"""The options that `check` and `cases` share: which degenerate inputs to make, and in which files."""

import argparse
from collections.abc import Generator
from typing import Any

from exactann.cli import options


def add_case_options(parser: argparse.ArgumentParser, examples: int) -> None:
    options.add_metric(parser, default="euclidean")
    group = parser.add_argument_group("the cases")
    group.add_argument("--format", choices=("text", "npy", "fvecs"), default="text", help="of points (default: text)")
    group.add_argument(
        "--dtype", metavar="T", help="float64, float32, uint8, int32, … (default: float64, unless float32 is implied)"
    )
    group.add_argument("--dimensions", metavar="D,D", type=_counts, help="only these (default: 21, from 1 to 129)")
    group.add_argument("--families", metavar="F,F", type=_words, help="only these (default: all that suit)")
    group.add_argument(
        "--examples", metavar="N", type=options.count, default=examples, help=f"of each family (default: {examples})"
    )
    group.add_argument("--max-points", metavar="N", type=options.count, default=5000, help="(default: 5000)")
    group.add_argument("--seed", metavar="N", type=int, default=0, help="fixes the cases (default: 0)")


def space(args: argparse.Namespace) -> Any:
    """The metric. A box's sides are the nearest doubles, as a program would read them."""
    from exactann.cli.inputs import metric_options
    from exactann.testing.cases import MetricSpace

    name, p, boxsize = metric_options(args, round_box=True)
    return MetricSpace(name or "euclidean", p, boxsize)


def cases(args: argparse.Namespace, is_radius: bool = False, tolerance: str | None = None) -> Generator:
    """The cases that the options choose, with a progress bar. Bad options raise before the first case is asked for."""
    import numpy as np

    from exactann.arithmetic.numbers import non_negative
    from exactann.runtime.progress import bar
    from exactann.testing.cases import knn_cases, radius_cases

    try:
        dtype = np.dtype(args.dtype or ("float32" if args.format == "fvecs" else tolerance or "float64"))
    except TypeError:
        raise ValueError(f"--dtype must be float64, float32 or an integer type; got {args.dtype!r}") from None
    if args.format == "fvecs" and dtype != np.float32:
        raise ValueError(f"fvecs files hold float32, not {dtype}")
    non_negative(args.seed, "--seed")
    chosen = space(args)
    families = chosen.families(args.families, dtype, tolerance)
    dimensions = chosen.dimensions(args.dimensions)
    make = radius_cases if is_radius else knn_cases

    def counted() -> Generator:
        with bar(len(families) * args.examples, "cases") as advance:
            for case in make(families, dtype, args.seed, dimensions, args.examples, args.max_points, **chosen.options):
                yield case
                advance(1)

    return counted()


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def _counts(text: str) -> list[int]:
    return [options.count(word) for word in _words(text)]
