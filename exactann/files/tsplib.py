"""The nodes of a TSPLIB problem. Node 1 has index 0, and EDGE_WEIGHT_TYPE names the metric.

Distances are the true ones: TSPLIB's rounding to integers, and ATT's division by √10, are left to the caller.
"""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from gmpy2 import mpq

from exactann.files.text import Row, TextSource, words_by_line
from exactann.points.intake import as_points, from_rationals
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath

_METRICS = {"EUC": "euclidean", "CEIL": "euclidean", "ATT": "euclidean", "MAN": "manhattan", "MAX": "chebyshev"}
_METRICS |= {"GEO": "great_circle", "GEOM": "great_circle"}


class Tsp(TextSource):
    def __init__(self, path: AnyPath) -> None:
        self.path = path
        entries = {}
        for line, words in words_by_line(path):
            key, _, value = " ".join(words).upper().partition(":")
            entries[key.strip()] = value.strip()
            if "NODE_COORD_SECTION" in entries:
                self.header_lines = line
                break
            if entries.get("EDGE_WEIGHT_TYPE") == "EXPLICIT":
                raise ValueError(f"line {line}: EXPLICIT weights are a table of distances, which no points give")
        else:
            raise ValueError("there is no NODE_COORD_SECTION")
        if not entries.get("DIMENSION", "").isdecimal() or not entries.get("EDGE_WEIGHT_TYPE"):
            raise ValueError("the header must give DIMENSION, the number of nodes, and EDGE_WEIGHT_TYPE")
        self.count = int(entries["DIMENSION"])
        self.weights = entries["EDGE_WEIGHT_TYPE"]
        self.metric = _METRICS.get(self.weights.partition("_")[0], self.weights)
        solid = self.weights.endswith("3D") or entries.get("NODE_COORD_TYPE") == "THREED_COORDS"
        self.names = ["lat", "lon"] if self.metric == "great_circle" else list("xyz" if solid else "xy")
        self.width = len(self.names)

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        lines = words_by_line(self.path, below=self.header_lines)
        nodes: dict[int, Row] = {}
        for line, (node, *cells) in takewhile(lambda row: not row[1][0][0].isalpha(), lines):
            if len(cells) != self.width:
                raise ValueError(f"line {line}: {len(cells)} coordinates, but {self.weights} takes {self.width}")
            if not node.isdecimal() or not 1 <= int(node) <= self.count or int(node) in nodes:
                raise ValueError(f"line {line}: nodes are numbered from 1 to {self.count:,}, each once; got {node!r}")
            nodes[int(node)] = line, cells
        if len(nodes) != self.count:
            raise ValueError(f"the header announces {self.count:,} nodes, but the file holds {len(nodes):,}")
        return (nodes[node] for node in sorted(nodes))

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        written = super().points(chosen)
        if self.weights != "GEO":
            return written
        return from_rationals([_degrees(angle) for angle in as_points(written).rationals().flat], len(chosen))

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        if self.weights != "GEO":
            return super().fields(chosen)
        return list(as_points(self.points(chosen)).astype(np.float64).T)


def _degrees(angle: mpq) -> mpq:
    """GEO writes degrees and minutes as DDD.MM."""
    whole = int(angle)
    return whole + (angle - whole) * mpq(100, 60)
