import math
import re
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
    assert len(drawings(page)) == min(9, len(report.faults)) + report.faults.ratios.any()
    assert not re.search(r'="[^"]*(nan|inf)|<script|href|src=|url\(', page)


def test_a_picture_keeps_the_true_distances():
    page = ea.audit([[1, 2, 2, 0], [0, 0, 3, 4]], [[0, 0, 0, 0]], [1]).to_html()
    circles = {c.get("class"): c.attrib for c in drawings(page)[1].iter("circle")}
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
