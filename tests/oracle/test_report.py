"""What a report says beyond its faults, and that it says so in any floating-point mode."""

import json
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.testing import generate
from tests.brute import is_rounded_up, ranked
from tests.oracle.test_knn import LINE, ORIGIN, brief, spoiled


def test_one_miss_leads_though_it_spoils_every_later_rank():
    report = ea.audit(LINE, [[0], [0]], [[0, 1, 2, 3], [0, 2, 3, 4]])
    assert list(report.missed) == [ea.MissedNeighbour(query=1, rank=1, index=1, distance=2.0)]
    assert [fault.true_rank for fault in report.faults] == [2, 3, None]
    lines = str(report).splitlines()
    assert lines[0].startswith("FAILED: missed 1 of 8 true neighbours, in 1 of 2 queries")
    assert lines[1] == "recall 0.875, recall@1 1, lowest recall 0.75"
    assert lines[3] == "  query 1 missed 1 of 4: 1, of rank 1, at 2.0"
    assert lines[4] == "rank by rank, 3 faults in 1 of 2 queries; 2 are true neighbours that a miss moved up"
    assert "no neighbour missed, but 1 fault" in str(ea.audit(LINE, ORIGIN, [[1, 0]]))
    plain = json.loads(report.to_json())
    assert (plain["query_recall"], plain["missed_count"], plain["missed"][0]["index"]) == ([1, 0.75], 1, 1)
    assert plain["ratio_percentiles"] == {"50": 1, "90": 1.5, "99": 1.5}


@pytest.mark.parametrize("family", ["uniform", "lattice", "duplicates", "cospherical"])
@pytest.mark.parametrize("k", [1, 6])
def test_the_figures_agree_with_brute_force(family, k):
    points, queries = generate(family, 40, 2, m=30, seed=1)
    truth = ranked(points, queries)
    answer = spoiled([[i for _, i in row] for row in truth], k, np.random.default_rng(0))
    answer[4, 0] = -1
    report, firsts, ratios = ea.audit(points, queries, answer, eps=1), 0, []
    for query, (row, true) in enumerate(zip(answer.tolist(), truth, strict=True)):
        square = {i: s for s, i in true}
        lacking = Counter(s for s, _ in true[:k]) - Counter(square[i] for i in set(row) - {-1})
        missed = report.missed.of_query(query)
        assert Counter(square[miss.index] for miss in missed) == lacking
        assert all(miss.index == true[miss.rank][1] and miss.index not in row for miss in missed)
        assert all(is_rounded_up(miss.distance, square[miss.index]) for miss in missed)
        assert report.query_recall[query] == (k - lacking.total()) / k
        firsts += square.get(row[0]) == true[0][0]
        pairs = [(square[i], true[rank][0]) for rank, i in enumerate(row) if i >= 0 and i not in row[:rank]]
        ratios += [1 if far <= near else float(far / near) ** 0.5 if near else np.inf for far, near in pairs]
    assert report.recall_at_1 == Fraction(firsts, 30)
    expected = {percent: np.percentile(ratios, percent, method="inverted_cdf") for percent in (50, 90, 99)}
    assert report.ratio_percentiles == pytest.approx(expected, rel=1e-14)


def test_a_radius_report_has_recall_but_no_ranks():
    report = ea.audit_radius(LINE, [[0], [99]], 3, [[2, 0], []])
    assert (report.query_recall.tolist(), report.recall_at_1, report.ratio_percentiles) == ([2 / 3, 1], None, {})
    assert [miss.index for miss in report.missed] == [1]


@pytest.mark.parametrize("tolerance", [None, "float32", "float64"])
@pytest.mark.parametrize("query", [1.0, 4.0, sys.float_info.max])
@pytest.mark.parametrize("largest", [sys.float_info.max, 10**400])
def test_the_largest_inner_products_do_not_overflow(largest, query, tolerance):
    points = [[largest], [Fraction(largest) / 2]]
    report = ea.audit(points, [[query]], [[1]], metric="inner_product", tolerance=tolerance, distances=[[1.0]])
    assert (brief(report), report.worst_ratio, report.sizes) == ([(0, 0, "wrong neighbour", 1, 0)], 2, {"gross": 1})
    assert report.faults[0].better_exact == Fraction(largest) * Fraction(query)
    assert "ratio" in report.to_html()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_report_reads_the_same_when_subnormals_are_flushed(dtype, in_mode):
    least = np.finfo(dtype).smallest_subnormal
    points, radius, given = np.array([[1], [2]], dtype) * least, float(least), np.array([3], dtype) * least

    def texts():
        reports = ea.audit(points, ORIGIN, [1], distances=given), ea.audit_radius(points, ORIGIN, radius, [[1]])
        forms = [(r, r.to_json(), r.to_html(), r.faults[0], [*r.faults], r.missed[0], r.worst()) for r in reports]
        return [str(form) for some in forms for form in (*some, [some[5]])]

    assert in_mode(texts) == texts()
    assert repr(radius) in texts()[3]


def test_zero_vectors_may_be_skipped_under_cosine():
    points, queries = [[0, 0], [1, 0], [0, 0], [1, 1], [0, 1]], [[2, 0], [0, 0]]

    def audit(answer, queries=queries, **options):
        return ea.audit(points, queries, answer, metric="cosine", skip_zeros=True, **options)

    report = audit([[1, 3], [0, 0]], distances=[[0, 1 - 0.5**0.5], [np.nan, 7]])
    assert (report.ok, report.recall, report.recall_at_1) == (True, 1, 1)
    assert "2 points and 1 query" in str(report)
    assert audit([[1, 3, 4, -1], [-1] * 4]).ok
    assert audit([[9], [3], [9], [4], [3]], None).ok
    report = audit([[1, 2], [1, 3]])
    assert (brief(report), report.recall) == ([(0, 1, "skipped point", 2, 3)], Fraction(1, 2))
    assert "skipped point" in report.to_html()
    with pytest.raises(ValueError, match="zero vector"):
        ea.audit(points, queries, [1, 1], metric="cosine")


def test_float32_distances_in_a_wider_array():
    points, queries = np.random.default_rng(0).normal(size=(2, 50, 16)).astype(np.float32)
    indices = ea.knn(points, queries, 3)[1]
    distances = np.linalg.norm(points[indices] - queries[:, None], axis=2).astype(np.float64)
    assert ea.audit(points, queries, indices, distances=distances).ok
    distances *= 1 + 1e-12
    assert ea.audit(points, queries, indices, distances=distances).sizes == {"float32 last bit": 150}
    assert ea.audit(points, queries, indices, distances=distances, distance_precision="float32").ok
    assert "look doubled" in str(ea.audit(points, queries, indices, distances=2 * distances))
