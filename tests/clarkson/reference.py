"""The walk and its guarantee in plain distances, with `Fraction`s and with z3."""

import z3

from tests.brute import exact, rows, squared


def beats(q, s, t, factor):
    return (1 + exact(factor)) ** 2 * squared(q, t) < squared(q, s)


def fails_at(q, site, kept, better, eps, step):
    (site, better), kept = rows([site, better]), rows(kept)
    return beats(q, site, better, eps) and not any(beats(q, site, t, step) for t in kept)


def z3_contains(site, kept, others, eps, step):
    """One question for each other point. Naming |q|² leaves z3 a single quadratic, which it settles quickly."""
    (site,), q = rows([site]), [f"q{axis}" for axis in range(len(site))]

    def number(x):
        return f"(/ {x.numerator} {x.denominator})" if x >= 0 else f"(- {number(-x)})"

    def distance(p):
        products = " ".join(f"(* {number(-2 * a)} {x})" for a, x in zip(p, q, strict=True))
        return f"(+ norm {products} {number(sum(a * a for a in p))})"

    def beaten_by(p, factor):
        return f"(< (* {number((1 + exact(factor)) ** 2)} {distance(p)}) {distance(site)})"

    stuck = "".join(f"(declare-const {x} Real)" for x in (*q, "norm"))
    stuck += f"(assert (= norm (+ 0 {' '.join(f'(* {x} {x})' for x in q)})))"
    stuck += "".join(f"(assert (not {beaten_by(t, step)}))" for t in rows(kept))
    for b in rows(others):
        solver = z3.Tactic("qfnra-nlsat").solver()
        solver.from_string(f"{stuck}(assert {beaten_by(b, eps)})")
        outcome = solver.check()
        assert outcome != z3.unknown
        if outcome == z3.sat:
            return False
    return True


def assert_within(index, points, queries):
    """Each answer meets the factor, and the compiled walk ends where the exact one does."""
    sites = rows(points)
    for given, q, found in zip(queries, rows(queries), index.query(queries)[1], strict=True):
        assert squared(q, sites[found]) <= index.squared_factor * min(squared(q, p) for p in sites)
        end = index.trace(given).steps[-1].site
        assert found == (min(range(len(sites)), key=lambda i: squared(q, sites[i])) if index.eps == 0 else end)
        assert squared(q, sites[found]) == squared(q, sites[end])
