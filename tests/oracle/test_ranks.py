"""An audit's verdict on each rank of random answers, against a judge that takes one rank at a time in rationals."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from exactann.oracle import knn
from exactann.oracle.indices import OUTSIDER
from tests.oracle.audits import audit, audit_module
from tests.support.refusals import is_refused

HAIR = Fraction(1, 2**80)  # no reported distance shows it
LEAST = Fraction(1, 2**1074)
UNITS = {None: 0, "float64": Fraction(1, 2**53), "float32": Fraction(1, 2**24)}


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
    sites = [2, 1, -2, 2 + HAIR, -2, 2 - HAIR, 2, 3]
    assert_judged(Line(sites), [0, 0, 2] * 20, shuffled_answers(60, 4, len(sites)))
    assert_judged(Line([1, -1, 1, 1 + HAIR]), [0] * 12, list(map(list, itertools.permutations(range(4), 2))))


@pytest.mark.interpreted
def test_a_tie_with_the_last_that_comes_too_early_is_out_of_order():
    assert_judged(Line([1, 2, 3, -3]), [0] * 24, list(map(list, itertools.permutations(range(4), 3))))


@pytest.mark.interpreted
def test_eps_and_a_tolerance_forgive_what_they_explain():
    sites = [1, 1 + HAIR, 1 + Fraction(1, 2**40), 2, 2 + HAIR, 2 + Fraction(1, 2**40), 3]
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
        with mock.patch.object(audit_module, "_CELLS", cells):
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
    report = audit([[1], [2], [2 + HAIR]], [[0]] * 3, [1, 2, 1], metric="manhattan")
    assert report.worst_ratio == math.nextafter(2, 3)


@pytest.mark.interpreted
def test_a_miss_is_screened_as_gross_only_if_its_least_true_cost_is_beyond_the_line():
    rng = np.random.default_rng(0)
    for factor, slack in ((1.1, 0.0), (1.1, 1000.1), (1.7, 0.7)):
        near = np.repeat(rng.uniform(1, 2, 10), 6)
        line = near * factor + slack
        far = line + np.tile(np.arange(6), 10) * np.spacing(line)
        screened = knn._screen(np.full(60, OUTSIDER), np.ones((60, 1), bool), 1, far, near, factor, slack)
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
            reach = max(Fraction(cost[i]) + Fraction(shift[i]) for i in range(rank + 1)) - Fraction(cost[rank])
            assert reach <= found[rank] <= min(reach + 1e-12, shift.max())


@pytest.mark.interpreted
def test_zero_vectors_are_skipped_only_if_asked():
    sites, queries = [[1, 0], [0, 0], [3, 4]], [[1, 0], [0, 0], [0, 1]]
    report = audit(sites, queries, [[0, 1, -1], [7, 7, 7], [2, 0, 3]], metric="cosine", skip_zeros=True)
    [fault] = report.faults
    assert (fault.query, fault.kind, fault.better, fault.returned_distance) == (0, "skipped point", 2, None)
    assert (report.recall, report.recall_at_1) == (Fraction(3, 4), 1)
    assert audit(sites, [[0, 0]], [7], metric="cosine", skip_zeros=True).ok
    assert is_refused(audit, sites, [[1, 0]], [1], metric="cosine")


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
    assert is_refused(audit, [[1]], [[0]], np.zeros((1, 0), int))


@pytest.mark.interpreted
def test_options_that_mean_nothing_under_a_metric_are_refused():
    assert is_refused(audit, [[1]], [[1]], [0], metric="inner_product", eps=1)
    assert is_refused(audit, [[1]], [[1]], [0], metric="manhattan", squared=True)
