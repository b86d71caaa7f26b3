"""A report as one HTML page with no script and no link to another file. Every piece of text is escaped."""

from html import escape

import numpy as np

from exactann.oracle.pictures import histogram, scene
from exactann.oracle.report import DISTANCE, KINDS, Fault, Faults, Report, spelled_exactly, spelled_ratio
from exactann.runtime.mode import standard_mode

_PICTURES = 9
_EXACT_VALUES = {"euclidean": "squared distance", "cosine": "cos·|cos|", "inner_product": "inner product"}

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff; max-width: 980px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em; margin: .1em 0 } h2 { font-size: 1.15em; margin: 1.6em 0 .2em } h3 { font-size: 1em; margin: 0 }
p { margin: .3em 0 } .quiet, th, summary { color: #59636e } .passed { color: #17663a } .failed { color: #b3401a }
.note { background: #fff6dc; padding: .5em .8em; border-radius: 6px; margin-top: 1em }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 1em; margin-top: 1em }
.card { border: 1px solid #d5dae0; border-radius: 8px; padding: .8em }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th { text-align: left; font-weight: normal } td { text-align: right; white-space: nowrap }
td, th { font-size: .93em } svg text { stroke: #fff; stroke-width: 3; paint-order: stroke }
code { font-size: .8em } svg { width: 100%; display: block } text { font-size: 12px } .tick { fill: #59636e }
.grid { stroke: #e4e8ec } .axis { stroke: #59636e } .query { stroke: #1c2127; stroke-width: 1.5; fill: none }
.fault, .returned { fill: #d1541f; color: #b3401a } .forgiven, .better { fill: #1f6fb5; color: #1f6fb5 }
.true { fill: #98a2ad } .ball { fill: #f1f4f7; stroke: #98a2ad }
.locus { fill: none; stroke: currentColor } .returned.locus { stroke-dasharray: 5 4 }
"""


@standard_mode
def page(report: Report, title: str) -> str:
    body = [
        f'<p class="quiet">{escape(title)}</p>',
        f'<h1 class="{"passed" if report.ok else "failed"}">{escape(report.headline)}</h1>',
        f"<p>{escape(report.setting)}</p>",
        *(f'<p class="note">{escape(note)}</p>' for note in report.notes),
    ]
    tables: dict[str, dict] = {"Scores": report.scores, "Faults by kind": report.kinds, "Faults by size": report.sizes}
    body.append(_cards([f"<h3>{name}</h3>{_table(rows)}" for name, rows in tables.items() if rows]))
    compared = "a returned distance over the true one at its rank" if "k" in report.task else "a distance to the radius"
    body.append("<h2>Ratios</h2>")
    if len(report.forgiven) or report.faults.ratios.any():
        body.append(
            f'<p class="quiet">The ratio of {compared}, wherever the answer is not exact: '
            '<b class="fault">faults</b> and <b class="forgiven">misses forgiven</b>. Both scales are logarithmic.</p>'
        )
        body.append(histogram(report))
    else:
        body.append('<p class="quiet">No returned point is too far.</p>')
    if not report.ok:
        legend = "The arrow is the query's direction" if report.task["metric"] == "inner_product" else "+ is the query"
        body.append(
            f'<h2>The worst faults</h2><p class="quiet">{legend}, and grey dots are its true neighbours. '
            'The <b class="returned">returned</b> and the <b class="better">better</b> point are drawn to scale.</p>'
        )
        with np.errstate(all="ignore"):
            body.append(_cards([_card(report.faults, fault) for fault in report.worst(_PICTURES)]))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _card(faults: Faults, fault: Fault) -> str:
    rows: dict[str, str | int] = {}
    exact = []
    for role, index, distance, value in (
        ("returned", fault.returned, fault.returned_distance, fault.returned_exact),
        ("better" if fault.radius is None else "left out", fault.better, fault.better_distance, fault.better_exact),
    ):
        if index is not None:
            rows[f"{role} {index}"] = "no such point" if distance is None else repr(distance)
        if value is not None:
            exact.append(f"<p>{role}: <code>{spelled_exactly(value)}</code></p>")
    if fault.true_distance not in (None, fault.better_distance):
        rows["true at rank"] = repr(fault.true_distance)
    if fault.kind == KINDS[DISTANCE]:
        rows["given as"] = repr(fault.given)
    if fault.radius is not None:
        rows["radius"] = repr(fault.radius)
    if fault.ratio is not None and fault.excess is not None:
        rows["ratio"] = spelled_ratio(fault.ratio, fault.excess)
    rank = "" if fault.rank is None else f", rank {fault.rank}"
    summary = f"<summary>exact {_EXACT_VALUES[faults.ruler.metric.name]}</summary>"
    return (
        f'<h3>Query {fault.query}{rank}</h3><p class="quiet">{fault.kind}, {fault.size}</p>'
        f"{scene(faults, fault)}{_table(rows)}" + (f"<details>{summary}{''.join(exact)}</details>" if exact else "")
    )


def _cards(contents: list[str]) -> str:
    return '<div class="cards">' + "\n".join(f'<div class="card">{card}</div>' for card in contents) + "</div>"


def _table(rows: dict) -> str:
    cells = {name: f"{value:,}" if isinstance(value, int) else value for name, value in rows.items()}
    lines = (f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in cells.items())
    return f"<table>{''.join(lines)}</table>"
