import json
import math
import pickle
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.files.answers import read_answers
from exactann.testing import FAMILIES, generate
from tests.brute import is_rounded_up, ranked, rows

LINE = np.arange(6.0)[:, None] + 1  # point i is i + 1 from the origin
ORIGIN = [[0.0]]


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
def test_verdicts_agree_with_brute_force(family):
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
def test_each_kind_of_fault(answer, faults, recall):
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
