"""The facts that the lemmas take on trust, against real doubles."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from exactann import KDTree
from exactann.arithmetic import bounds
from exactann.arithmetic.numbers import rational
from exactann.lemmas import Statement, lemma, prove, within
from exactann.lemmas.language import Role
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.points.convert import as_points
from exactann.predicates.formulas import squared_norm
from exactann.search.kdtree import searches
from exactann.search.scan import grids
from exactann.search.scan.grids import Quantizer
from proofs.machine import Machine
from proofs.runner import judge

OPERATIONS = {
    "add": lambda m, a, b: a + b,
    "multiply": lambda m, a, b: a * b,
    "multiply sizes": lambda m, a, b: abs(a) * abs(b),
    "fma": lambda m, a, b: m.fma(a, b, -a),
    "sqrt": lambda m, a, b: m.sqrt(abs(a)),
    "two_sum": lambda m, a, b: m.two_sum(a, b),
    "two_product": lambda m, a, b: m.two_product(a, b),
    "compare": lambda m, a, b: bool((a < b) | (a >= -b)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_model_holds_of_correctly_rounded_results(name):
    rng = random.Random(name)
    for exponents in [(0, 0), (0, -53), (-537, -537), (-1074, 0), (-1022, -1022), (-1000, -40), (400, 400)] * 6:
        p = Statement()
        m = Machine(p)
        mantissas = rng.choices([1.0, -1.0, 1 + 2**-52, 2 - 2**-52, 1.5, rng.uniform(-2, 2)], k=2)
        a, b = (m.double(*named) for named in zip("ab", map(math.ldexp, mantissas, exponents), strict=True))
        OPERATIONS[name](m, a, b)
        assert [hypothesis for hypothesis in p.of(Role.GIVEN) if not p.holds(hypothesis)] == []


def test_load_assumes_no_sign():
    def sum_is_not_negative(p):
        m, x = Machine(p), p.real(x=1)
        p.show((m.load(x) + m.load(x)).value >= 0)

    assert prove(sum_is_not_negative).method == "no proof was found: x >= 0"


def at_least_one(x):
    return x if x > 1 else 1.0


def wrong_when_large(x):
    return 0.0 if x > 100 else x if x > 1 else 1.0


def wrong_in_a_disjunction(x):
    return x if (x > 1) | (x < -1) else 1.0


def wrong_at_zero(x):
    return (x if x > 1 else 1.0) if x else 0.0


def wrong_where_none_goes(x):
    return (0.0 if x < 0 else x) if x > 1 else 1.0


def unsure_when_large(x):
    return math.nan if x > 100 else x if x > 1 else 1.0


def result_is_at_least_one(kernel, cases, **options):
    @lemma(cases=cases)
    def write(p, value):
        m = Machine(p, **options)
        result = m.run(kernel, m.double("x", value))
        m.assume(result is not math.nan)
        p.show(m.load(result).value >= 1)

    return write


@pytest.mark.parametrize("kernel", [at_least_one, wrong_where_none_goes, unsure_when_large])
def test_cases_that_take_every_path_pass_and_fewer_do_not(kernel):
    assert judge(result_is_at_least_one(kernel, [2, 0.5])).ok
    for case in (2, 0.5):
        assert judge(result_is_at_least_one(kernel, [case])).method.startswith(
            f"no case takes the path on which {kernel.__name__}:"
        )


@pytest.mark.parametrize("kernel", [wrong_when_large, wrong_in_a_disjunction, wrong_at_zero])
def test_a_wrong_branch_that_no_case_takes_is_found(kernel):
    written = result_is_at_least_one(kernel, [2, 0.5])
    assert prove(written).ok
    assert judge(written).method.startswith("no case takes")


def test_without_branches_a_path_is_covered_only_by_the_same_arithmetic():
    def doubling(kernel):
        @lemma()
        def write(p):
            m = Machine(p, branches=False)
            x = m.double("x", 1)
            p.show(within(m.run(kernel, x).value, 2 * x.size))

        return write

    assert judge(doubling(lambda x: 2 * x if x > 0 else x * 2)).ok
    assert judge(doubling(lambda x: 2 * x if x > 0 else 4 * x)).method.startswith("no case takes")


def test_unchecked_paths_are_shown_with_their_reason():
    assert judge(result_is_at_least_one(at_least_one, [2], paths_unchecked="see Coq")).method.endswith("only: see Coq")


def test_a_point_must_meet_what_its_lemma_assumes():
    assert "does not meet" in judge(result_is_at_least_one(unsure_when_large, [2, 0.5, 200])).method


@pytest.mark.parametrize("eps", [Fraction(1, 3), 1e-20, 7, 1e300])
def test_the_tree_gets_the_factor_that_its_lemma_assumes(eps, monkeypatch):
    factors = []

    def spy(dims, tree, metric, question, *rest):
        factors.append(Fraction(question.wanted.eps_factor))
        return rest[-1], 0, 0

    monkeypatch.setattr(searches, "answer_singly", spy)
    KDTree([[0.0, 0.0], [1.0, 0.0]]).query([[0.0, 1.0], [2.0, 1.0]], [1], eps=eps)  # a list of ranks makes it a batch
    [factor] = factors
    assert factor == 1 or 1 > factor >= bounds.eps_factor(rational(eps))


SPREADS = {
    "offset": lambda x: x + 1e9,
    "tiny": lambda x: x * 1e-80,
    "mixed sizes": lambda x: x * 10.0 ** np.linspace(-10, 10, len(x))[:, None],
    "thirds": lambda x: np.frompyfunc(lambda v: Fraction(v) / 3 + 10**12, 1, 1)(x),
}


@pytest.mark.parametrize("d", [1, 5, 40])
@pytest.mark.parametrize("spread", SPREADS)
def test_the_scan_rounds_vectors_as_its_lemmas_assume(spread, d):
    """A radius holds its vector, and the grid's point is within `grid_error` of it."""
    rng = np.random.default_rng(d)
    sites, queries = (as_points(SPREADS[spread](rng.normal(size=(n, d)))) for n in (12, 6))
    quantizer = Quantizer.fit(sites, EUCLIDEAN)
    _, _, radii, tiles, *_ = quantizer.sites(sites, np.arange(len(sites)))
    _, asking, square_margins, *_ = quantizer.queries(queries, np.zeros(len(queries)))
    exact, origin = np.frompyfunc(rational, 1, 1), np.array(quantizer.frame.origin or 0, object)
    xs, ys = (
        ((points.rationals() - origin) / quantizer.frame.unit - exact(quantizer.grid.centre))
        * rational(quantizer.grid.scale)
        for points in (sites, queries)
    )
    kept = np.flatnonzero(np.isfinite(radii))
    assert len(kept) > 6
    share = grids.grid_error(rational(math.sqrt(d)))
    for vectors, reaches, words in (
        (xs[kept], exact(radii[kept]), np.hstack(tiles).T[kept].copy()),
        (ys, grids.square_margin() / exact(square_margins), asking[:6]),
    ):
        for x, r, steps in zip(vectors, reaches, exact(words.view(np.int16)[:, :d]), strict=True):
            assert squared_norm(x) <= r**2
            assert squared_norm(x - steps * r / grids.STEPS) <= (share * r) ** 2
