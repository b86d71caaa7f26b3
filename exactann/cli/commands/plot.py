"""`exactann plot`: draw what a stored index does for one 2-D query. It needs matplotlib."""

import argparse

from exactann.clarkson.index import WalkIndex
from exactann.cli.outputs import PICTURE_FORMATS
from exactann.files.store import load_index
from exactann.plots import plot_cover, plot_query
from exactann.plots.canvas import check_plane
from exactann.points.convert import as_batch
from exactann.runtime.atomic import check_output, replacing, suffix


def run_plot(args: argparse.Namespace) -> int:
    check_output(args.output, PICTURE_FORMATS, [args.index])
    at, index = as_batch(args.at.split(","), 2, "--at")[0].row(0), load_index(args.index)
    check_plane(index.points)
    if not (args.cover or args.keep):
        figure = plot_query(index, at, args.radius)
    elif isinstance(index, WalkIndex):
        site = index.query(at)[1]
        members = index.lists[site]
        squares = index.squared_distances(index.points.row(site), members)
        kept = [member for _, member in sorted(zip(squares, members, strict=True))][: args.keep]
        figure = plot_cover(index.points, site, kept, index.eps)
    else:
        raise ValueError(f"{args.index}: a {type(index).__name__} has no lists; --cover needs clarkson or delaunay")
    with replacing(args.output) as file:
        figure.savefig(file, format=suffix(args.output)[1:])
    return 0
