"""A report as one HTML page with no script and no link to another file. Every piece of text is escaped."""

from html import escape
from typing import NamedTuple

import numpy as np

from exactann.oracle.faults import DISTANCE, KINDS, Fault, Faults, Missed, Snapshot
from exactann.oracle.html.pictures import Scene, histogram
from exactann.runtime.reports import format_exactly, format_ratio

_PICTURES = 9
_MISSES_IN_A_CARD = 4

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff; max-width: 980px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em; margin: .1em 0 } h2 { font-size: 1.15em; margin: 1.6em 0 .2em } h3 { font-size: 1em; margin: 0 }
p { margin: .3em 0 } .quiet, th, summary { color: #59636e } .passed { color: #17663a } .failed { color: #b3401a }
.note { background: #fff6dc; padding: .5em .8em; border-radius: 6px; margin-top: 1em }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 1em; margin-top: 1em }
.scores { grid-template-columns: repeat(auto-fit, minmax(215px, 1fr)) }
.card { border: 1px solid #d5dae0; border-radius: 8px; padding: .8em }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th { text-align: left; font-weight: normal } td { text-align: right; white-space: nowrap }
td, th { font-size: .93em } svg text { stroke: #fff; stroke-width: 3; paint-order: stroke }
code { font-size: .8em } svg { width: 100%; display: block } text { font-size: 12px } .tick { fill: #59636e }
.grid { stroke: #e4e8ec } .axis { stroke: #59636e } .query { stroke: #1c2127; stroke-width: 1.5; fill: none }
.fault, .returned { fill: #d1541f; color: #b3401a } .forgiven, .better, .missed { fill: #1f6fb5; color: #1f6fb5 }
.true { fill: #98a2ad } .ball { fill: #f1f4f7; stroke: #98a2ad }
.locus { fill: none; stroke: currentColor } .returned.locus { stroke-dasharray: 5 4 }
"""


class PageText(NamedTuple):
    """The words and figures at the top of the page."""

    title: str
    ok: bool
    headline: str
    paragraphs: list[str]
    notes: list[str]
    tables: dict[str, dict]  # by heading
    has_ranks: bool  # false for a radius search


def page(text: PageText, faults: Faults, missed: Missed, forgiven: np.ndarray) -> str:
    """The text, a histogram of the ratios of the faults and of the forgiven misses, and the worst queries."""
    body = [
        f'<p class="quiet">{escape(text.title)}</p>',
        f'<h1 class="{"passed" if text.ok else "failed"}">{escape(text.headline)}</h1>',
        *(f"<p>{escape(paragraph)}</p>" for paragraph in text.paragraphs),
        *(f'<p class="note">{escape(note)}</p>' for note in text.notes),
        _cards("scores", [f"<h3>{name}</h3>{_table(rows)}" for name, rows in text.tables.items() if rows]),
        _ratios(faults, forgiven, text.has_ranks),
        _worst_queries(faults, missed) if len(faults) else "",
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(text.title)}</title><style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _ratios(faults: Faults, forgiven: np.ndarray, has_ranks: bool) -> str:
    series = {"forgiven": forgiven, "fault": faults.ratios[faults.ratios > 0]}
    if not any(map(len, series.values())):
        return '<h2>Ratios</h2><p class="quiet">No returned point is too far.</p>'
    compared = "a returned distance over the true one at its rank" if has_ranks else "a distance to the radius"
    return (
        f'<h2>Ratios</h2><p class="quiet">The ratio of {compared}, wherever the answer is not exact: '
        '<b class="fault">faults</b> and <b class="forgiven">misses forgiven</b>. Both scales are logarithmic.</p>'
        + histogram(series)
    )


def _worst_queries(faults: Faults, missed: Missed) -> str:
    has_distances = faults.snapshot.metric.sense > 0
    legend = "+ is the query, and distances from it are to scale" if has_distances else "The arrow is the query"
    worst = faults.take(faults.worst_of_different_queries(_PICTURES))
    return (
        f'<h2>The worst queries</h2><p class="quiet">{legend}. Grey dots are true neighbours that were found, and '
        '<b class="missed">blue</b> ones were missed. Each card shows one fault: the <b class="returned">returned</b> '
        'point and a <b class="better">better</b> one. The line below has the same points from best to worst.</p>'
        + _cards("queries", [_card(faults.snapshot, missed, fault) for fault in worst])
    )


def _card(snapshot: Snapshot, missed: Missed, fault: Fault) -> str:
    rank = "" if fault.rank is None else f"Rank {fault.rank}: "
    exact = {"returned": fault.returned_exact, "better": fault.better_exact}
    values = "".join(f"<p>{role}: <code>{format_exactly(x)}</code></p>" for role, x in exact.items() if x is not None)
    details = f"<details><summary>exact {snapshot.metric.exact_name}</summary>{values}</details>" if values else ""
    return (
        f"<h3>Query {fault.query}</h3><p>{_misses(missed, fault.query)}</p>"
        f'<p class="quiet">{rank}{fault.kind}, {fault.size}</p>'
        f"{Scene(snapshot, missed, fault).drawn()}{_table(_facts(fault))}{details}"
    )


def _misses(missed: Missed, query: int) -> str:
    count, due = missed.counts[query], missed.due[query]
    if not count:
        return "No neighbour missed"
    ranks = ", ".join(str(neighbour.rank) for neighbour in missed.of_query(query, _MISSES_IN_A_CARD))
    more = ", …" if count > _MISSES_IN_A_CARD else ""
    return f"Missed {count:,} of {due:,}, at {'rank' if count == 1 else 'ranks'} {ranks}{more}"


def _facts(fault: Fault) -> dict[str, str]:
    facts = {}
    if fault.returned is not None:
        distance = fault.returned_distance
        facts[f"returned {fault.returned}"] = "no distance" if distance is None else repr(distance)
    if fault.better is not None:
        facts[f"{'better' if fault.radius is None else 'left out'} {fault.better}"] = repr(fault.better_distance)
    if fault.true_distance not in (None, fault.better_distance):
        facts["true at rank"] = repr(fault.true_distance)
    if fault.kind == KINDS[DISTANCE]:
        facts["given as"] = repr(fault.given)
    if fault.radius is not None:
        facts["radius"] = repr(fault.radius)
    if fault.ratio is not None and fault.excess is not None:
        facts["ratio"] = format_ratio(fault.ratio, fault.excess)
    return facts


def _cards(style: str, contents: list[str]) -> str:
    cards = "\n".join(f'<div class="card">{card}</div>' for card in contents)
    return f'<div class="cards {style}">{cards}</div>'


def _table(rows: dict) -> str:
    cells = {name: f"{value:,}" if isinstance(value, int) else value for name, value in rows.items()}
    lines = (f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in cells.items())
    return f"<table>{''.join(lines)}</table>"
