import json
import math
import re
import shutil
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

import exactann as ea
from exactann.testing import generate


def drawings(page):
    return [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page)]


@pytest.mark.parametrize("family", ["uniform", "duplicates", "overflow", "underflow"])
@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "radius"])
def test_every_fault_can_be_drawn(family, d, metric):
    points, queries = generate(family, 20, d, m=4)
    points[points == 0], queries[queries == 0] = points.max() or 1, points.max() or 1
    answer = [[0, 1, 2], [3, 3, 99], [-1, 4, 5], [6, 7, 8]]
    if metric == "radius":
        report = ea.audit_radius(points, queries, abs(points[0, 0]), answer)
    else:
        report = ea.audit(points, queries, answer, metric=metric)
    page = report.to_html()
    assert len(drawings(page)) == report.faulty_queries + report.faults.ratios.any()
    assert not re.search(r'="[^"]*(nan|inf)|<script|href|src=|url\(', page)


def test_a_picture_keeps_the_true_distances():
    page = ea.audit([[1, 2, 2, 0], [0, 0, 3, 4]], [[0, 0, 0, 0]], [1]).to_html()
    circles = {c.get("class"): c.attrib for c in reversed(list(drawings(page)[1].iter("circle")))}
    centre = [float(circles["better locus"][name]) for name in ("cx", "cy")]
    near, far = (math.dist(centre, [float(circles[role][n]) for n in ("cx", "cy")]) for role in ("better", "returned"))
    assert near / far == pytest.approx(3 / 5, abs=0.01)


def test_the_plot_counts_every_miss():
    report = ea.audit([[1], [1.5], [40]], np.zeros((7, 1)), [0, 1, 1, 2, 2, 2, 0], eps=1)
    bars = {bar.get("class"): bar.findtext("title") for bar in drawings(report.to_html())[0].iter("rect")}
    assert bars == {"forgiven": "2", "fault": "3"}


def test_users_text_stays_text():
    report = ea.audit([[1]], [[0]], [0])
    report.notes.append("<i>note")
    page = report.to_html("</title><b>&")
    assert page.count("&lt;/title&gt;&lt;b&gt;&amp;") == 2
    assert "<i>" not in page


def approximate_report():
    """Each fifth query skips a neighbour or two, as a graph index does, and one repeats an index."""
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(3000, 24)), rng.normal(size=(200, 24))
    truth = ea.knn(points, queries, 12)[1]
    answer = truth[:, :10].copy()
    for query in range(0, 200, 5):
        answer[query] = np.delete(truth[query], rng.choice(12, 2, replace=False))
    answer[3, 4] = answer[3, 0]
    return ea.audit(points, queries, answer, eps="0.002")


def test_the_cards_show_different_queries_and_every_kind():
    page = approximate_report().to_html()
    assert len(set(re.findall(r"<h3>Query (\d+)", page))) == 9
    assert "Rank 4: repeated index" in page


@pytest.mark.parametrize(("least", "most"), [(1e-15, 1e-14), (0.01, 0.2), (0.3, 0.4), (1e-9, 1e250)])
def test_the_plot_is_filled_from_end_to_end(least, most):
    points = np.append(1, 1 + np.geomspace(least, most, 40))[:, None]
    [plot, *_] = drawings(ea.audit(points, np.zeros((40, 1)), np.arange(1, 41)).to_html())
    bars = [(float(bar.get("x")), float(bar.get("width")), int(bar.findtext("title"))) for bar in plot.iter("rect")]
    assert sum(count for *_, count in bars) == 40
    assert bars[-1][0] + bars[-1][1] - bars[0][0] > 450
    assert 2 <= sum(text.get("y") == "209.0" for text in plot.iter("text")) <= 14


MEASURE = """<script>
const box = element => element.getBoundingClientRect();
const inside = (a, b) =>
  a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const all = selector => [...document.querySelectorAll(selector)];
const ticks = [...document.querySelector("svg").querySelectorAll("text")].map(box);
document.body.textContent = JSON.stringify({
  headline: document.querySelector("h1").innerText,
  colour: getComputedStyle(document.querySelector("h1")).color,
  scrolls: document.documentElement.scrollWidth > innerWidth,
  pictures: all(".queries svg").filter(svg => box(svg).width > 200 && box(svg).height > 200).length,
  clipped: all("svg *:not(title)").filter(part => !inside(box(part), box(part.closest("svg")))).length,
  spilled: all(".card > *").filter(part => !inside(box(part), box(part.parentNode))).length,
  collisions: ticks.filter((a, i) => ticks.slice(0, i).some(b => meet(a, b))).length,
  loaded: performance.getEntriesByType("resource").length,
});
</script>"""


@pytest.mark.parametrize("width", [500, 1200])
def test_the_page_is_laid_out_well_in_chromium(width, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("Chromium is not installed")
    report, path = approximate_report(), tmp_path / "audit.html"
    path.write_text(report.to_html().replace("</body>", MEASURE + "</body>"), encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path / 'user'}"]
    command = [browser, *options, f"--window-size={width},900", "--dump-dom", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    assert json.loads(unescape(re.search(r"<body>({.*})", shown)[1])) == {
        "headline": report.headline,
        "colour": "rgb(179, 64, 26)",
        "scrolls": False,
        "pictures": 9,
        **dict.fromkeys(["clipped", "spilled", "collisions", "loaded"], 0),
    }
