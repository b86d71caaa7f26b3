"""The report of an audit of neighbours, and the forms in which it is written out."""

import dataclasses
import json
from typing import Any

import numpy as np

from exactann.oracle.formatting import plain
from exactann.oracle.html.page import page
from exactann.oracle.summary import Summary
from exactann.runtime.fpmode import standard_mode


class Report(Summary):
    """The verdict on a batch of answers. It is true if they are right, and prints as a short summary.

    Examples
    --------
    >>> import exactann as ea
    >>> report = ea.audit([[1], [2], [3], [4]], [[0]], [[1, 2, 3]])
    >>> report.missed[0]
    MissedNeighbour(query=0, rank=0, index=0, distance=1.0)
    >>> report.recall, report.recall_at_1, len(report.faults)
    (Fraction(2, 3), Fraction(0, 1), 3)
    """

    @standard_mode
    def to_dict(self, limit: int | None = 1000) -> dict[str, Any]:
        """The report as plain values. Rationals and infinities are strings.

        Parameters
        ----------
        limit : int or None
            List so many of the worst faults, and of the first missed neighbours; or all, for None.

        Returns
        -------
        dict

        Examples
        --------
        >>> import exactann as ea
        >>> ea.audit([[1], [2]], [[0], [9]], [0, 0]).to_dict()["query_recall"]
        [1.0, 0.0]
        """
        faults = self.faults if limit is None else self.faults.take(np.sort(self.faults.worst(limit)))
        figures = {
            "version": 1,
            "ok": self.ok,
            "missed_count": len(self.missed),
            "recall": float(self.recall),
            "exact_recall": self.recall,
            "recall_at_1": None if self.recall_at_1 is None else float(self.recall_at_1),
            "ratio_percentiles": {str(percent): ratio for percent, ratio in self.ratio_percentiles.items()},
            "worst_ratio": self.worst_ratio,
            **self.task,
            "fault_count": len(self.faults),
            "faulty_queries": self.faulty_queries,
            "forgiven": len(self.forgiven),
            "kinds": self.kinds,
            "sizes": self.sizes,
        }
        return plain(figures) | {
            "notes": list(self.notes),
            "missed": [plain(dataclasses.asdict(neighbour)) for neighbour in self.missed[:limit]],
            "faults": [plain(dataclasses.asdict(fault)) for fault in faults],
            "query_recall": self.query_recall.tolist(),
        }

    @standard_mode
    def to_json(self, limit: int | None = 1000) -> str:
        """`to_dict`, as text.

        Parameters
        ----------
        limit : int or None
            As for `to_dict`.

        Returns
        -------
        str

        Examples
        --------
        >>> import exactann as ea
        >>> '"ok": true' in ea.audit([[1], [2]], [[0]], [0]).to_json()
        True
        """
        return json.dumps(self.to_dict(limit), indent=1, allow_nan=False)

    @standard_mode
    def to_html(self, title: str = "Audit") -> str:
        """One page, with a plot of the ratios and pictures of the worst queries. It needs no other file.

        Parameters
        ----------
        title : str

        Returns
        -------
        str

        Examples
        --------
        >>> import exactann as ea
        >>> ea.audit([[1], [2]], [[0]], [1]).to_html()[:15]
        '<!doctype html>'
        """
        with np.errstate(all="ignore"):
            return page(self, title)
