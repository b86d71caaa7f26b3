"""`audit` against brute force. The interpreted tests hold each rank of random answers to a judge in rationals."""

import itertools
import json
import math
import pickle
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import exactann as ea
from exactann.files.answers import read_answers
from exactann.oracle import knn
from exactann.oracle.faults import OUTSIDER
from exactann.testing import FAMILIES, generate
from tests.brute import is_rounded_up, ranked, rows
from tests.oracle.audits import audit

LINE = np.arange(6.0)[:, None] + 1  # point i is i + 1 from the origin
ORIGIN = [[0.0]]
TINY = Fraction(1, 2**80)  # no reported distance shows it
LEAST = Fraction(1, 2**1074)
UNITS = {None: 0, "float64": Fraction(1, 2**53), "float32": Fraction(1, 2**24)}


def brief(report):
    return [(f.query, f.rank, f.kind, f.returned, f.better) for f in report.faults]


def allowance(d, eps, tolerance):
    """The largest square that may stand where t belongs, from the textbook bound."""
    u, eta = {None: (0, 0), "float32": (2**-24, Fraction(1, 2**150)), "float64": (2**-53, Fraction(1, 2**1075))}[
        tolerance
    ]
    error = (d + 2) * Fraction(u) / (1 - (d + 2) * Fraction(u))
    lost = d * eta * (1 + error)
    return lambda t: ((1 + Fraction(eps)) ** 2 * (t * (1 + error) + lost) + lost) / (1 - error)


def spoiled(order, k, rng):
    """Rows near the truth, far from it, and with repeats."""
    table = [rng.permutation(row[: k + rng.choice([0, 1, 3, len(row)])])[:k] for row in order]
    for row in table[::3]:
        row[rng.integers(k)] = row[rng.integers(k)]
    return np.array(table)


@pytest.mark.parametrize("family", FAMILIES)
def test_verdicts_agree_with_brute_force(family, small_jobs):
    rng = np.random.default_rng(1)
    for seed, (d, k) in enumerate([(1, 1), (2, 5), (3, 4), (20, 3)]):
        points, queries = generate(family, 25, d, m=8, seed=seed)
        truth = ranked(points, queries)
        answer = spoiled([[i for _, i in row] for row in truth], k, rng)
        for eps, tolerance in [(0, None), (0, "float64"), (0, "float32"), ("1/2", None), (1, "float64")]:
            limit, wrong, found = allowance(d, eps, tolerance), [], 0
            for q, (row, true) in enumerate(zip(answer.tolist(), truth, strict=True)):
                square = {i: s for s, i in true}
                wrong += [(q, j) for j, i in enumerate(row) if i in row[:j] or square[i] > limit(true[j][0])]
                found += (Counter(square[i] for i in set(row)) & Counter(s for s, _ in true[:k])).total()
            report = ea.audit(points, queries, answer, eps=eps, tolerance=tolerance)
            assert [(f.query, f.rank) for f in report.faults] == wrong
            assert (report.ok, report.recall) == (not wrong, Fraction(found, answer.size))
            for fault in report.faults:
                square = {i: s for s, i in truth[fault.query]}
                assert (fault.returned_exact, fault.better_exact) == (square[fault.returned], square[fault.better])
                assert is_rounded_up(fault.returned_distance, fault.returned_exact)
                if fault.kind != "repeated index":
                    assert fault.better_exact < fault.returned_exact
                    assert is_rounded_up(fault.true_distance, truth[fault.query][fault.rank][0])
                    assert (fault.better in answer[fault.query]) == (fault.kind == "wrong order")
                    assert report.worst_ratio * (1 + 2**-50) >= fault.ratio > 1
            assert json.loads(report.to_json(), parse_constant=pytest.fail)["fault_count"] == len(wrong)


@pytest.mark.parametrize(
    ("answer", "faults", "recall"),
    [
        ([0, 1, 2], [], 3),
        ([0, 1, 4], [(2, "wrong neighbour", 4, 2)], 2),
        ([1, 0, 2], [(0, "wrong order", 1, 0)], 3),
        ([5, 0, 1], [(0, "wrong neighbour", 5, 2)], 2),
        ([1, 2, 3], [(j, "wrong neighbour", j + 1, 0) for j in range(3)], 2),
        ([0, 0, 2], [(1, "repeated index", 0, 1)], 2),
        ([0, 7, -2], [(1, "index out of range", 7, 1), (2, "index out of range", -2, 2)], 1),
        ([6, -1, 2**32 - 1], [(j, "missing", None, j) for j in range(3)], 0),
    ],
)
def test_each_kind_of_fault(answer, faults, recall, small_jobs):
    report = ea.audit(LINE, ORIGIN, [answer])
    assert brief(report) == [(0, *fault) for fault in faults]
    assert report.recall == Fraction(recall, 3)
    assert report.kinds == Counter(kind for _, kind, _, _ in faults)
    assert bool(report) == (report.faults == []) == (not faults)
    assert str(report).startswith("FAILED" if faults else "PASSED")


def test_ties_are_interchangeable_but_hide_no_nearer_point():
    points = [[0, 1], [3, 4], [5, 0], [-4, 3]]
    assert ea.audit(points, [[0, 0]], [[0, 3, 2]]).ok
    assert ea.audit(points, [[0, 0]], [[1, 3, 2]]).recall == Fraction(2, 3)


@pytest.mark.parametrize("pad", [np.int64(6), np.int32(-1), np.uint32(2**32 - 1), np.uint64(2**64 - 1), np.uint8(6)])
def test_padding_past_n(pad):
    answer = np.array([[0, 1, 2, 3, 4, 5, pad, pad]], pad.dtype)
    assert ea.audit(LINE, ORIGIN, answer).recall == 1
    assert ea.audit(LINE, ORIGIN, answer, distances=[[1, 2, 3, 4, 5, 6, np.inf, 3e38]]).ok
    answer[0, 6] = 0
    assert brief(ea.audit(LINE, ORIGIN, answer)) == [(0, 6, "repeated index", 0, None)]


def test_shapes():
    assert ea.audit(LINE, [[0], [9]], np.array([0, 5], np.uint16), distances=[1, 3]).ok
    assert ea.audit(LINE, [0], [0, 1], distances=[1, 2]).ok
    assert ea.audit(LINE, [0], 0).ok
    assert ea.audit(LINE, np.zeros((2, 3, 1)), np.zeros((2, 3), int), distances=np.ones((2, 3))).ok
    assert brief(ea.audit(LINE, [[0], [9]], [[0, 1], [5]])) == [(1, 1, "missing", None, 4)]
    assert ea.audit(LINE, np.empty((0, 1)), np.empty((0, 3), int)).ok
    assert ea.audit(np.empty((0, 1)), ORIGIN, [[0, -1]]).ok


def test_self_query_leaves_itself_out_by_index():
    points = [[0], [0], [5]]
    assert ea.audit(points, None, [[1, 2, 3], [0, 2, 3], [1, 0, 3]]).ok
    assert brief(ea.audit(points, None, [0, 0, 1])) == [(0, 0, "query itself", 0, 1)]


def test_eps_is_exact_at_its_boundary():
    points = [["1"], ["1.1"]]
    assert ea.audit(points, ORIGIN, [1], eps="0.1").ok
    assert not ea.audit(points, ORIGIN, [1], eps=Fraction(1, 10) - Fraction(1, 10**60)).ok
    assert ea.audit([[1, 1], [3, 3]], [[0, 0]], [1], eps=2).worst_ratio == 3
    assert ea.audit([[0], [1e-300]], ORIGIN, [1], eps=10**400).worst_ratio == math.inf


@pytest.mark.parametrize("tolerance", ["float32", "float64"])
@pytest.mark.parametrize("near", [Fraction(3), Fraction(1, 2**600)])
def test_tolerance_forgives_its_bound_and_nothing_more(tolerance, near):
    limit = allowance(1, 0, tolerance)(near**2)
    below = Fraction(math.isqrt(int(limit * 4**900)), 2**900)
    assert ea.audit([[near], [below]], ORIGIN, [1], tolerance=tolerance).ok
    assert not ea.audit([[near], [below + Fraction(1, 2**900)]], ORIGIN, [1], tolerance=tolerance).ok


@pytest.mark.parametrize(
    ("gap", "size"), [(2**-40, "float64 last bit"), (2**-13, "float32 last bit"), (2**-6, "gross")]
)
def test_a_last_bit_is_told_from_a_gross_miss(gap, size):
    report = ea.audit([[1, 0], [1, gap]], [[0, 0]], [1])
    assert (report.faults[0].size, report.sizes) == (size, {size: 1})
    assert report.worst_ratio > 1
    assert report.faults[0].excess == pytest.approx(gap**2 / 2, rel=1e-3, abs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances(dtype):
    points, queries = generate("uniform", 50, 8, dtype=dtype)
    ours, indices = ea.knn(points, queries, 4)
    squares = ((points[indices] - queries[:, None]) ** 2).sum(axis=2)
    for distances in (ours, np.sqrt(squares)):
        assert ea.audit(points, queries, indices, distances=distances).ok
    assert ea.audit(points, queries, indices, distances=squares, squared=True).ok
    report = ea.audit(points, queries, indices, distances=squares)
    assert (report.kinds, report.recall) == ({"wrong distance": 40}, 1)
    assert "look squared" in str(report)
    distances[3, 1] *= 1 + 16 * np.finfo(dtype).eps
    distances[4, 0] = np.nan
    report = ea.audit(points, queries, indices, distances=distances)
    assert [(f.query, f.rank, f.kind) for f in report.faults] == [(3, 1, "wrong distance"), (4, 0, "wrong distance")]
    assert not report.notes


def test_false_distances_hide_no_wrong_index():
    assert brief(ea.audit(LINE, ORIGIN, [[0, 5]], distances=[[1, 2]])) == [(0, 1, "wrong neighbour", 5, 1)]


def product_value(metric, p, q):
    """Smaller is better: minus the inner product, or 1 − cos to 120 digits."""
    dot = sum(a * b for a, b in zip(p, q, strict=True))
    if metric == "inner_product":
        return -dot
    square = dot**2 / sum(a * a for a in p) / sum(b * b for b in q)
    with localcontext(prec=120):
        return 1 - (1 if dot > 0 else -1) * Fraction((Decimal(square.numerator) / square.denominator).sqrt())


@pytest.mark.parametrize(("metric", "eps"), [("cosine", 0), ("cosine", 1), ("inner_product", 0)])
@pytest.mark.parametrize("step", [1, 0.1])
def test_other_metrics_agree_with_brute_force(metric, eps, step):
    rng = np.random.default_rng(2)
    points, queries = rng.choice([-3, -1, 1, 2, 3], (60, 3)) * step, rng.choice([-1, 1, 3], (30, 3)) * step
    values = [[product_value(metric, p, q) for p in rows(points)] for q in rows(queries)]
    answer = spoiled([sorted(range(60), key=row.__getitem__) for row in values], 6, rng)
    wrong = [
        (q, j)
        for q, row in enumerate(answer.tolist())
        for j, i in enumerate(row)
        if i in row[:j] or values[q][i] > (1 + eps) * sorted(values[q])[j] + Fraction(1, 10**100)
    ]
    report = ea.audit(points, queries, answer, metric=metric, eps=eps)
    assert [(f.query, f.rank) for f in report.faults] == wrong


def test_eps_on_cosines_is_exact_at_its_boundary():
    points, query = [[4, 3], [3, 4], [-3, 4]], [[1, 0]]  # 1 − cos is 1/5, 2/5 and 8/5
    for index, eps in [(1, 1), (2, 7)]:
        assert ea.audit(points, query, [index], metric="cosine", eps=eps).ok
        assert not ea.audit(points, query, [index], metric="cosine", eps=eps - Fraction(1, 10**40)).ok


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_tolerance_forgives_a_float32_search_by_products(metric):
    rng = np.random.default_rng(3)
    points, queries = (1 + 1e-6 * rng.normal(size=(200, 8))).astype("f4"), rng.normal(size=(20, 8)).astype("f4")
    scores = queries @ points.T
    if metric == "cosine":
        scores /= np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(points, axis=1))
    answer = np.argsort(-scores)[:, :5]
    scores = np.take_along_axis(scores if metric == "inner_product" else 1 - scores, answer, axis=1)
    assert set(ea.audit(points, queries, answer, metric=metric).sizes) == {"float32 last bit"}
    assert ea.audit(points, queries, answer, metric=metric, tolerance="float32", distances=scores).ok
    assert not ea.audit(points, queries, answer, metric=metric, tolerance="float32", distances=scores + 1e-4).ok
    points[0] = queries[0] * 100
    assert "gross" in ea.audit(points, queries, answer, metric=metric, tolerance="float32").sizes


@pytest.mark.parametrize("n", [8, 5000])
def test_a_report_outlives_the_arrays_and_pickles(n):
    points, answer = np.arange(float(n))[:, None], np.array([[0, 1, 2, 7]])
    report = ea.audit(points, ORIGIN, answer)
    points[:], answer[:] = 0, 0
    [fault] = pickle.loads(pickle.dumps(report)).faults
    assert (fault.returned, fault.returned_exact, fault.better_exact) == (7, 49, 9)


def test_many_blocks_and_threads():
    points = np.random.default_rng(4).random((6000, 2))
    answer = ea.knn(points, None, 11)[1]
    report = ea.audit(points, None, answer[:, 1:], workers=2)
    assert (len(report.faults), report.recall, report.faulty_queries) == (60_000, Fraction(9, 10), 6000)
    assert (report.faults[-1].better, report.worst(1)[0].ratio) == (answer[-1, 0], report.worst_ratio)
    assert len(report.to_dict(limit=5)["faults"]) == 5


def test_subnormals_are_kept_in_any_mode(in_mode):
    points = np.array([[5e-324], [1e-323]])
    assert in_mode(lambda: ea.audit(points, ORIGIN, [1]).faults[0].ratio) == 2


@pytest.mark.parametrize(
    ("indices", "options", "message"),
    [
        ([[0], [1]], {}, "do not match queries"),
        ([[0.5]], {}, "must be integers"),
        ([[]], {}, "no index"),
        ([[0]], {"eps": -1}, "eps"),
        ([[0]], {"tolerance": "float16"}, "tolerance"),
        ([[0]], {"metric": "taxi"}, "metric"),
        ([[0]], {"metric": "inner_product", "eps": 1}, "no meaning"),
        ([[0]], {"distances": [[1, 2]]}, "shaped as the indices"),
    ],
)
def test_bad_input(indices, options, message):
    with pytest.raises(ValueError, match=message):
        ea.audit(LINE, ORIGIN, indices, **options)


def test_the_published_bigann_truth_passes_with_its_own_order_of_ties(data):
    points, queries = (ea.read_points(data / f"bigann10k_{name}.u8bin") for name in ("base", "query"))
    published, _ = read_answers(data / "bigann10k_groundtruth.ibin")
    assert (published != ea.knn(points, queries, 100)[1]).any()
    report = ea.audit(points, queries, published)
    assert (report.ok, report.recall, report.worst_ratio) == (True, 1, 1)


def test_the_worst_of_each_kind_leads_however_many_faults_there_are():
    rng = np.random.default_rng(5)
    points, answer = np.arange(1.0, 30_001)[:, None], rng.permutation(30_000)
    answer[[20_000, 25_000]] = -1, -7
    worst = ea.audit(points, np.zeros((30_000, 1)), answer).worst(5)
    first, *others = np.sort(answer)[:-4:-1]
    assert [f.returned for f in worst] == [first, None, -7, *others]


class Line(NamedTuple):
    """Sites on a line under the Manhattan metric, whose direct evaluation has one rounding."""

    sites: list
    eps: Fraction = Fraction(0)
    tolerance: str | None = None

    def is_forgiven(self, far, near, precision):
        error = UNITS[precision] / (1 - UNITS[precision]) if precision else 0
        return far * (1 - error) <= (1 + self.eps) * near * (1 + error)

    def size(self, far, near):
        explaining = [name for name in ("float64", "float32") if self.is_forgiven(far, near, name)]
        return f"{explaining[0]} last bit" if explaining else "gross"


class Row:
    """One query's answer, judged as docs/oracle.md says."""

    def __init__(self, line, query, answer, itself):
        self.line, self.answer, self.itself = line, answer, itself
        self.distances = {i: abs(site - query) for i, site in enumerate(line.sites) if i != itself}
        self.truth = sorted(self.distances, key=self.distances.get)[: len(answer)]

    def holds_point(self, rank):
        return self.answer[rank] in self.distances and self.answer[rank] not in self.answer[:rank]

    def far_and_near(self, rank):
        return self.distances[self.answer[rank]], self.distances[self.truth[rank]]

    def ratios(self):
        """By rank, where one is due and a point is given."""
        pairs = {rank: self.far_and_near(rank) for rank in range(len(self.truth)) if self.holds_point(rank)}
        return {rank: 1 if far <= near else far / near if near else math.inf for rank, (far, near) in pairs.items()}

    def fault(self, rank):
        """Its kind and size, or None."""
        index = self.answer[rank]
        if index in (-1, len(self.line.sites), 2**32 - 1):
            return ("missing", "gross") if rank < len(self.truth) else None
        if index not in self.distances:
            return "query itself" if index == self.itself else "index out of range", "gross"
        if not self.holds_point(rank):
            return "repeated index", "gross"
        if rank >= len(self.truth):
            return "wrong order", "gross"
        far, near = self.far_and_near(rank)
        if self.line.is_forgiven(far, near, self.line.tolerance):
            return None
        is_early = far <= self.distances[self.truth[-1]] and set(self.truth[: rank + 1]) <= set(self.answer)
        return "wrong order" if is_early else "wrong neighbour", self.line.size(far, near)

    def missed(self):
        omitted = [i for i in self.truth if i not in self.answer]
        last_ties = {i for i in self.distances if self.distances[i] == self.distances[self.truth[-1]]}
        stand_ins = last_ties & set(self.answer) - set(self.truth)
        replaced = [i for i in reversed(omitted) if i in last_ties][: len(stand_ins)]
        return [(self.truth.index(i), i) for i in omitted if i not in replaced]

    def assert_facts(self, fault):
        index = self.answer[fault.rank]
        assert fault.returned == (None if fault.kind == "missing" else index)
        assert fault.true_rank == (self.truth.index(index) if index in self.truth else None)
        assert fault.given is None
        if index != self.itself:
            assert fault.returned_exact == self.distances.get(index)
        if fault.rank >= len(self.truth):
            assert fault.better is fault.ratio is None
            return
        self.assert_better(fault)
        if self.holds_point(fault.rank):
            assert math.isclose(fault.ratio, self.ratios()[fault.rank])
            assert math.isclose(fault.true_distance, self.far_and_near(fault.rank)[1])
        else:
            assert fault.ratio is fault.true_distance is None

    def assert_better(self, fault):
        """Of the true neighbours up to its rank that the answer lacks there, the one that belongs closest to it."""
        used = self.answer if fault.kind == "wrong neighbour" else self.answer[: fault.rank]
        unused = [i for i in self.truth if i not in used]
        due = [i for i in unused if self.truth.index(i) <= fault.rank]
        assert fault.better == (due[-1] if due else unused[0])
        assert fault.better_exact == self.distances[fault.better]


def assert_judged(line, queries, answers):
    options = {"metric": "manhattan", "eps": line.eps, "tolerance": line.tolerance}
    asked = None if queries is None else [[query] for query in queries]
    report = audit([[site] for site in line.sites], asked, answers, **options)
    selves = range(len(answers)) if queries is None else [None] * len(answers)
    rows = [Row(line, *each) for each in zip(queries or line.sites, answers, selves, strict=True)]

    cells = itertools.product(enumerate(rows), range(len(answers[0])))
    expected = {(query, rank): found for (query, row), rank in cells if (found := row.fault(rank))}
    faults = list(report.faults)
    assert {(fault.query, fault.rank): (fault.kind, fault.size) for fault in faults} == expected
    for fault in faults:
        rows[fault.query].assert_facts(fault)

    missed = [(query, *miss) for query, row in enumerate(rows) for miss in row.missed()]
    assert [(miss.query, miss.rank, miss.index) for miss in report.missed] == missed
    assert [miss for query in range(len(rows)) for miss in report.missed.of_query(query)] == list(report.missed)
    assert report.recall == 1 - Fraction(len(missed), sum(len(row.truth) for row in rows))

    ratios = {(query, rank): ratio for query, row in enumerate(rows) for rank, ratio in row.ratios().items()}
    forgiven = [float(ratio) for cell, ratio in ratios.items() if ratio > 1 and cell not in expected]
    assert len(report.forgiven) == len(forgiven)
    assert np.allclose(report.forgiven, forgiven, rtol=1e-15)
    assert np.allclose(report.ranks.ratios, [float(ratio) for ratio in ratios.values() if ratio > 1], rtol=1e-15)
    assert math.isclose(report.worst_ratio, max(ratios.values(), default=1), rel_tol=1e-15)
    assert report.recall_at_1 == Fraction(sum(row.ratios().get(0) == 1 for row in rows), len(rows))
    assert report.ranks.measured == len(ratios)
    assert not report.notes
    assert report.ranks.displaced == sum(f.kind == "wrong neighbour" and f.true_rank is not None for f in faults)
    return report


def random_answers(count, k, symbols):
    return np.random.default_rng(0).choice(list(symbols), (count, k)).tolist()


def shuffled_answers(count, k, n):
    rng = np.random.default_rng(0)
    return [rng.permutation(n)[:k].tolist() for _ in range(count)]


@pytest.mark.interpreted
def test_any_choice_among_ties_is_right_and_no_other():
    sites = [2, 1, -2, 2 + TINY, -2, 2 - TINY, 2, 3]
    assert_judged(Line(sites), [0, 0, 2] * 20, shuffled_answers(60, 4, len(sites)))
    assert_judged(Line([1, -1, 1, 1 + TINY]), [0] * 12, list(map(list, itertools.permutations(range(4), 2))))


@pytest.mark.interpreted
def test_a_tie_with_the_last_that_comes_too_early_is_out_of_order():
    assert_judged(Line([1, 2, 3, -3]), [0] * 24, list(map(list, itertools.permutations(range(4), 3))))


@pytest.mark.interpreted
def test_eps_and_a_tolerance_forgive_what_they_explain():
    sites = [1, 1 + TINY, 1 + Fraction(1, 2**40), 2, 2 + TINY, 2 + Fraction(1, 2**40), 3]
    for eps, tolerance in ((0, None), (0, "float64"), (0, "float32"), (1, None), (1, "float64")):
        assert_judged(Line(sites, Fraction(eps), tolerance), [0] * 7, [[i] for i in range(7)])
    assert_judged(Line(sites, Fraction(1), "float64"), [0] * 12, shuffled_answers(12, 3, len(sites)))


@pytest.mark.interpreted
def test_an_index_may_be_padding_a_stray_or_a_repeat():
    symbols = [0, 1, 2, 0, 1, 2, 3, 4, -1, -2, 2**32 - 1, 2**32, 2**32 - 2]
    for k in (1, 2, 3, 5):  # with 3 sites, the last two ranks of 5 are padding
        assert_judged(Line([3, 1, 2]), [0, 3] * 8, random_answers(16, k, symbols))
    assert_judged(Line([1, 2, 3, 4]), [0] * 20, random_answers(20, 4, range(5)))
    assert_judged(Line([1, 2]), [0] * 3, [[0, 1, -1], [1, 0, 2], [-1, 1, 0]])


@pytest.mark.interpreted
def test_a_point_may_not_return_itself():
    for k in (2, 5):
        assert_judged(Line([0, 0, 1, 3, 7]), None, random_answers(5, k, range(6)))


@pytest.mark.interpreted
def test_blocks_of_any_size_give_one_verdict():
    for cells in (1, 6):
        with mock.patch.object(knn, "_CELLS", cells):
            assert_judged(Line([1, 2, -2, 3]), [0, 3, 1] * 3, [[0, 1], *shuffled_answers(8, 2, 4)])


@pytest.mark.interpreted
def test_a_right_answer_has_no_fault_and_a_ratio_of_one():
    report = assert_judged(Line([1, 2, -2]), [0, 0], [[0, 1], [0, 2]])
    assert report.ok
    assert report.worst_ratio == 1


@pytest.mark.interpreted
def test_ratios_hold_where_distances_underflow_or_overflow():
    for sites in ([LEAST * 4 / 3, LEAST * 100], [Fraction(2**1023), Fraction(2**1025)]):
        report = audit([[site] for site in sites], [[0]], [1], metric="manhattan")
        assert math.isclose(*report.ranks.ratios, sites[1] / sites[0])


@pytest.mark.interpreted
def test_ratios_hold_where_negative_products_underflow_or_overflow():
    for size in (2.0**-600, 2.0**600):
        report = audit([[-size], [-3 * size]], [[size]], [1], metric="inner_product")
        assert report.ranks.ratios.tolist() == [3]


@pytest.mark.interpreted
def test_the_worst_ratio_is_rounded_up_among_misses_that_floats_cannot_order():
    report = audit([[1], [2], [2 + TINY]], [[0]] * 3, [1, 2, 1], metric="manhattan")
    assert report.worst_ratio == math.nextafter(2, 3)


@pytest.mark.interpreted
def test_a_miss_is_screened_as_gross_only_if_its_least_true_cost_is_beyond_the_line():
    rng = np.random.default_rng(0)
    for factor, slack in ((1.1, 0.0), (1.1, 1000.1), (1.7, 0.7)):
        near = np.repeat(rng.uniform(1, 2, 10), 6)
        line = near * factor + slack
        far = line + np.tile(np.arange(6), 10) * np.spacing(line)
        screened = knn.screen_ranks(np.full(60, OUTSIDER), np.ones((60, 1), bool), 1, far, near, factor, slack)
        gross = np.delete(np.arange(60), screened.close)
        assert len(gross)
        for cell in gross:
            assert Fraction(np.nextafter(far[cell], 0)) >= Fraction(near[cell]) * Fraction(factor) + Fraction(slack)


@pytest.mark.interpreted
def test_inner_products_are_judged_largest_first():
    report = audit([[3], [1], [-1], [-2], [3]], [[1], [1], [-1]], [[4, 0], [1, 0], [2, 1]], metric="inner_product")
    found = [(fault.query, fault.rank, fault.ratio) for fault in report.faults]
    assert found == [(1, 0, 3), (2, 0, 2), (2, 1, math.inf)]


def faulty_ranks(sites, answer):
    """Under the inner product, in float32, where the product of a site is the sum of its coordinates."""
    return [
        fault.rank for fault in audit(sites, [[1, 1]], [answer], metric="inner_product", tolerance="float32").faults
    ]


@pytest.mark.interpreted
def test_a_search_may_have_overrated_any_true_point_up_to_the_rank():
    """The product of the first site cancels, so float32 may take it for far less than it is."""
    sites = [[2**30, 3 - 2**30], [2, 0], [1, 0], [0, -1000]]
    assert faulty_ranks(sites, [1, 2]) == []
    assert faulty_ranks(sites, [1, 3]) == [1]
    assert faulty_ranks([[3, 0], [2**30, 2 - 2**30], [1, 0]], [2, 1]) == [0]  # it excuses no earlier rank


@pytest.mark.interpreted
def test_a_large_error_far_ahead_excuses_no_later_rank():
    assert faulty_ranks([[2**30, 0], [2, 0], [1, 0]], [0, 2]) == [1]
    assert faulty_ranks([[2**30, 0], [2, 0], [1, 0]], [0, 2, 1, -1]) == [1]


@pytest.mark.interpreted
def test_a_rank_is_shifted_as_far_as_any_point_up_to_it_can_go():
    rng = np.random.default_rng(0)
    costs, shifts = np.sort(rng.normal(size=(20, 4))), rng.exponential(size=(20, 4)) ** 3
    for cost, shift, found in zip(costs, shifts, knn._rank_shifts(costs, shifts), strict=True):
        for rank in range(4):
            most = max(Fraction(cost[i]) + Fraction(shift[i]) for i in range(rank + 1)) - Fraction(cost[rank])
            assert most <= found[rank] <= min(most + 1e-12, shift.max())


@pytest.mark.interpreted
def test_zero_vectors_are_skipped_only_if_asked():
    sites, queries = [[1, 0], [0, 0], [3, 4]], [[1, 0], [0, 0], [0, 1]]
    report = audit(sites, queries, [[0, 1, -1], [7, 7, 7], [2, 0, 3]], metric="cosine", skip_zeros=True)
    [fault] = report.faults
    assert (fault.query, fault.kind, fault.better, fault.returned_distance) == (0, "skipped point", 2, None)
    assert (report.recall, report.recall_at_1) == (Fraction(3, 4), 1)
    assert audit(sites, [[0, 0]], [7], metric="cosine", skip_zeros=True).ok
    with pytest.raises(ValueError):
        audit(sites, [[1, 0]], [1], metric="cosine")


@pytest.mark.interpreted
def test_where_no_neighbour_exists_only_padding_is_right():
    assert audit([[1]], None, [[-1]]).ranks[:2] == (0, 0)
    assert audit([[1]], None, [[0, 1]]).kinds == {"query itself": 1}
    assert audit(np.zeros((0, 1)), None, np.zeros((0, 1), int)).ok
    assert audit([[1]], None, np.zeros((1, 0), int)).ok
    assert audit([[1]], None, np.zeros((1, 0), int), distances=np.zeros((1, 0))).ok
    assert audit(np.ones((1, 99)), None, [5]).faults[0].kind == "index out of range"  # the report keeps no site
    assert audit([[1]], np.zeros((0, 1)), np.zeros((0, 0), int)).ok
    assert audit([[1]], np.zeros((0, 1)), np.zeros((0, 2), int)).ok
    assert audit([[0, 0]], None, [[-1]], metric="cosine", skip_zeros=True).ok
    with pytest.raises(ValueError):
        audit([[1]], [[0]], np.zeros((1, 0), int))


@pytest.mark.interpreted
def test_options_that_mean_nothing_under_a_metric_are_refused():
    with pytest.raises(ValueError):
        audit([[1]], [[1]], [0], metric="inner_product", eps=1)
    with pytest.raises(ValueError):
        audit([[1]], [[1]], [0], metric="manhattan", squared=True)


def faults_of(report):
    return [(fault.query, fault.rank, fault.kind, fault.size) for fault in report.faults]


@pytest.mark.interpreted
def test_a_wrong_distance_is_a_fault_only_beside_a_right_index():
    sites, queries = [[3], [5], [-5], [9]], [[0]] * 5
    indices = [[0, 1], [0, 2], [0, 2], [0, 3], [0, 1]]
    given = [[3, 5], [3, 5], [3 + 1e-9, 6], [3, 1], [4, 5]]
    report = audit(sites, queries, indices, distances=given)
    assert faults_of(report) == [
        (2, 0, "wrong distance", "float32 last bit"),
        (2, 1, "wrong distance", "gross"),
        (3, 1, "wrong neighbour", "gross"),
        (4, 0, "wrong distance", "gross"),
    ]
    assert [(fault.given, fault.better) for fault in report.faults] == [(3 + 1e-9, None), (6, None), (1, 1), (4, None)]
    assert not report.notes
    assert audit([[3]], [[0]], [[0, -1]], distances=[[3, 7]]).ok  # padding has no distance


@pytest.mark.interpreted
def test_a_miss_is_still_forgiven_if_its_distance_is_wrong():
    report = audit([[2], [3]], [[0]], [1], distances=[2], eps=1)
    assert faults_of(report) == [(0, 0, "wrong distance", "gross")]
    assert report.forgiven.tolist() == [1.5]
    assert report.faults[0].ratio is None


@pytest.mark.interpreted
def test_squares_and_doubles_are_recognised():
    def notes(given, **options):
        return " ".join(audit([[3]], [[0]], [0], distances=[given], **options).notes)

    assert audit([[3]], [[0]], [0], distances=[9], squared=True).ok
    assert audit([[3]], [[1]], [0], distances=[3], metric="inner_product").ok
    assert "look squared" in notes(9)
    assert "look doubled" in notes(6)
    assert "look doubled" in notes(18, squared=True)
    assert notes(3) == notes(7) == notes(9, metric="manhattan") == notes(9 + 1e-9, squared=True) == ""
