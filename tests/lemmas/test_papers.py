"""Inequalities as papers write them, with roots, lengths and angles, and no hints."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy

from exactann.lemmas import Statement, exact, norm2, prove
from exactann.lemmas.surds import square_root


def on_vectors(conclusion):
    return lambda p: p.show(conclusion(p.norm, *p.vectors(a=(1, 1), b=(0, 2))))


def on_three_vectors(conclusion):
    return lambda p: p.show(conclusion(p.norm, *p.vectors(a=(1, 1), b=(0, 2), c=(3, 1))))


def on_an_angle(conclusion):
    return lambda p: p.show(conclusion(p, *p.angle("t", cos=1, sin=0)))


def on_roots(conclusion):
    return lambda p: p.show(conclusion(p.root, *p.nonnegative(x=2, y=2)))


def by_hand(conclusion):
    """r, s and t are the lengths of a, b and a + b."""

    def write(p):
        a, b = p.vectors(a=(3, 0), b=(0, 4))
        r, s, t = p.nonnegative(r=3, s=4, t=5)
        p.given(r**2 == norm2(a), norm2(b) == s * s, t**2 == norm2(a + b))
        p.show(conclusion(r, s, t))

    return write


def on_a_circle(conclusion):
    def write(p):
        c, s = p.real(c=1, s=0)
        p.given(c**2 + s**2 == 1)
        p.show(conclusion(c, s))

    return write


def on_a_sphere(conclusion):
    def write(p):
        x, y, z = p.real(x=1, y=0, z=0)
        p.given(x**2 + y**2 + z**2 == 1)
        p.show(conclusion(x, y, z))

    return write


def theta_graph(within_angle, gain=lambda cos, sin: cos - sin):
    def write(p):
        a, b = p.vectors(a=(2, 0), b=(1, 0))
        cos, sin = p.angle("t", cos=1, sin=0)
        p.given(p.norm(b) <= p.norm(a), sin >= 0, sin <= cos, within_angle(a * b, cos * p.norm(a) * p.norm(b)))
        p.show(p.norm(a - b) <= p.norm(a) - gain(cos, sin) * p.norm(b))

    return write


def theta_graph_in_coordinates(p):
    a, b = p.nonnegative(a=1, b=1)
    cos, sin = p.angle("t", cos=p.root(2) / 2)
    cos_u, sin_u = p.angle("u")
    p.given(b <= a, sin >= 0, cos >= p.root(2) / 2, cos_u >= cos)
    p.show(p.root((a - b * cos_u) ** 2 + (b * sin_u) ** 2) <= a - (cos - sin) * b)


def theta_graph_by_hand(p):
    a, b = p.vectors(a=(2, 0), b=(1, 0))
    r, s, t, cos, sin = p.nonnegative(r=2, s=1, t=1, cos=1, sin=0)
    p.given(r**2 == norm2(a), s**2 == norm2(b), t**2 == norm2(a - b), cos**2 + sin**2 == 1)
    p.given(s <= r, sin <= cos, a * b >= cos * r * s)
    p.show(t <= r - (cos - sin) * s)


def triangle_in_coordinates(p):
    x, y, u, v = p.real(x=1, y=1, u=1, v=1)
    p.show(p.root((x + u) ** 2 + (y + v) ** 2) <= p.root(x**2 + y**2) + p.root(u**2 + v**2))


def theta_graph_by_the_law_of_cosines(p):
    a, b, d = p.nonnegative(a=1, b=1, d=0)
    cos, sin = p.angle("t", cos=1, sin=0)
    p.given(b <= a, sin >= 0, sin <= cos, d**2 == a**2 + b**2 - 2 * a * b * cos)
    p.show(d <= a - (cos - sin) * b)


def sum_of_two_balls(p):
    a, b = p.vectors(a=(1, 0), b=(0, 1))
    r, s = p.nonnegative(r=1, s=1)
    p.given(norm2(a) <= r**2, norm2(b) <= s**2)
    p.show(norm2(a + b) <= (r + s) ** 2)


def yao_graph(p):
    a, b = p.vectors(a=(2, 0), b=(1, 0))
    p.given(p.norm(b) <= p.norm(a), 2 * (a * b) >= p.norm(a) * p.norm(b))
    p.show(p.norm(a - b) <= p.norm(a))


def pruning(p):
    q, a, b = p.vectors(q=(0, 0), a=(1, 0), b=(5, 0))
    p.given(p.norm(a - b) >= 2 * p.norm(q - a))
    p.show(p.norm(q - b) >= p.norm(q - a))


def amplitude(p):
    (x, y), (cos, sin) = p.real(x=1, y=1), p.angle("t")
    p.show(x * cos + y * sin <= p.root(x**2 + y**2))


def scaling(p):
    a, t = p.vectors(a=(1, 1)), p.nonnegative(t=2)
    p.show(p.norm(t * a) == t * p.norm(a))


TRUE = {
    "the triangle": on_vectors(lambda n, a, b: n(a + b) <= n(a) + n(b)),
    "the triangle of a difference": on_vectors(lambda n, a, b: n(a - b) <= n(a) + n(b)),
    "the reverse triangle": on_vectors(lambda n, a, b: [n(a) - n(b) <= n(a - b), n(b) - n(a) <= n(a - b)]),
    "the triangle with weights": on_vectors(lambda n, a, b: n(2 * a - b / 3) <= 2 * n(a) + n(b) / 3),
    "Cauchy–Schwarz": on_vectors(lambda n, a, b: a * b <= n(a) * n(b)),
    "the parallelogram": on_vectors(lambda n, a, b: n(a + b) ** 2 + n(a - b) ** 2 == 2 * n(a) ** 2 + 2 * n(b) ** 2),
    "the triangle of three points": on_three_vectors(lambda n, a, b, c: n(a - c) <= n(a - b) + n(b - c)),
    "three summands": on_three_vectors(lambda n, a, b, c: n(a + b + c) <= n(a) + n(b) + n(c)),
    "the median": on_three_vectors(lambda n, a, b, c: n(c - (a + b) / 2) <= (n(c - a) + n(c - b)) / 2),
    "the triangle by hand": by_hand(lambda r, s, t: t <= r + s),
    "the reverse triangle by hand": by_hand(lambda r, s, t: r - s <= t),
    "the triangle in coordinates": triangle_in_coordinates,
    "the sum of two balls": sum_of_two_balls,
    "pruning": pruning,
    "scaling": scaling,
    "1.42": on_an_angle(lambda p, cos, sin: cos + sin <= exact("1.42")),
    "√2": on_an_angle(lambda p, cos, sin: cos + sin <= p.root(2)),
    "a difference": on_an_angle(lambda p, cos, sin: cos - sin > exact("-1.4143")),
    "a cosine": on_an_angle(lambda p, cos, sin: [cos <= 1, sin >= -1, 2 * cos * sin <= 1]),
    "1.42 by hand": on_a_circle(lambda c, s: c + s <= exact("1.42")),
    "a tangent": on_a_circle(lambda c, s: 3 * c - 4 * s <= 5),
    "a sphere": on_a_sphere(lambda x, y, z: x + 2 * y + 2 * z <= 3),
    "the amplitude": amplitude,
    "the θ-graph": theta_graph(lambda product, least: product >= least),
    "the θ-graph at θ itself": theta_graph(lambda product, least: product == least),
    "the θ-graph in coordinates": theta_graph_in_coordinates,
    "the θ-graph by the law of cosines": theta_graph_by_the_law_of_cosines,
    "the θ-graph by hand": theta_graph_by_hand,
    "the Yao graph": yao_graph,
    "digits": lambda p: p.show([exact("1.41") < p.root(2), p.root(2) < exact("1.42")]),
    "a sum of roots": lambda p: p.show([p.root(2) + p.root(3) < exact("3.15"), p.root(2 + p.root(2)) > exact("1.84")]),
    "a product of roots": lambda p: p.show(p.root(2) * p.root(3) == p.root(6)),
    "a root as a divisor": lambda p: p.show(1 / p.root(2) == p.root(2) / 2),
    "the means": on_roots(lambda root, x, y: root(x * y) <= (x + y) / 2),
    "a root of a sum": on_roots(lambda root, x, y: root(x + y) <= root(x) + root(y)),
    "a root is concave": on_roots(lambda root, x, y: root(x) + root(y) <= root(2 * (x + y))),
    "a tangent to the root": on_roots(lambda root, x, y: root(1 + x) <= 1 + x / 2),
}


@pytest.mark.parametrize("name", TRUE)
def test_an_everyday_inequality_needs_no_hint(name):
    found = prove(TRUE[name])
    assert found.status == "proved for all d", found.method


def dot(v, w):
    return sum(x * y for x, y in zip(v, w, strict=True))


def length(v, w=None, sign=1):
    v = v if w is None else [x + sign * y for x, y in zip(v, w, strict=True)]
    return sympy.sqrt(sympy.Rational(dot(v, v)))


def seven(p):
    v = p.vectors(v=[1])
    p.show(norm2(v) != 7)


def four_unit_vectors(p):
    vectors = p.vectors(a=(1, 0), b=(0, 1), c=(-1, 0), d=(0, -1))
    p.given([norm2(v) == 1 for v in vectors])
    p.given([v * w <= 0 for i, v in enumerate(vectors) for w in vectors[:i]])
    p.show(vectors[0] * vectors[1] * (vectors[0] * vectors[2]) * (vectors[0] * vectors[3]) >= 0)


def unit_vectors(p):
    a, b = p.vectors(a=(1, 0), b=(1, 0))
    p.given(p.norm(a) == 1, p.norm(b) == 1, a * b > 0)
    p.show(p.norm(a - b) <= exact("1.4"))


def breaks_the_theta_graph(a, b, cos, sin):
    given = cos**2 + sin**2 == 1 and 0 <= sin <= cos and dot(b, b) <= dot(a, a)
    within_angle = dot(a, b) >= cos * length(a) * length(b)
    return given and within_angle and length(a, b, -1) > length(a) - (cos - sin / 2) * length(b)


FALSE = {
    "a circle": (on_a_circle(lambda c, s: c + s <= 1), lambda c, s: c * c + s * s == 1 < c + s),
    "a short arc": (
        on_an_angle(lambda p, cos, sin: cos + sin <= exact("1.41421")),
        lambda c, s: c * c + s * s == 1 and c + s > Fraction("1.41421"),
    ),
    "a sphere": (
        on_a_sphere(lambda x, y, z: x + y + z <= exact("1.7")),
        lambda *v: dot(v, v) == 1 and sum(v) > Fraction("1.7"),
    ),
    "a triangle": (on_vectors(lambda n, a, b: n(a + b) >= n(a)), lambda a, b: length(a, b) < length(a)),
    "a triangle by hand": (
        by_hand(lambda r, s, t: t**2 != r**2 + s**2 + r * s / 2),
        lambda r, s, t, a, b: (r, s, t) == (length(a), length(b), length(a, b)) and 4 * dot(a, b) == r * s,
    ),
    "four dimensions for one vector": (seven, lambda v: dot(v, v) == 7),
    "four unit vectors": (
        four_unit_vectors,
        lambda a, *others: all(dot(v, v) == 1 for v in (a, *others)) and all(dot(a, v) < 0 for v in others),
    ),
    "unit vectors": (unit_vectors, lambda a, b: dot(a, a) == dot(b, b) == 1 and 0 < dot(a, b) < Fraction("0.02")),
    "the θ-graph with half the sine": (
        theta_graph(lambda product, least: product >= least, lambda cos, sin: cos - sin / 2),
        lambda cos, sin, a, b: breaks_the_theta_graph(a, b, cos, sin),
    ),
    "digits": (lambda p: p.show(p.root(2) <= exact("1.41421356237309504")), lambda: True),
    "roots": (on_roots(lambda root, x, y: root(x * y) >= (x + y) / 2), lambda x, y: x != y and min(x, y) >= 0),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_false_inequality_gets_a_rational_counterexample(name):
    write, breaks = FALSE[name]
    found = prove(write)
    assert found.status == "refuted", found.method
    values = list(found.counterexample.values())
    assert all(isinstance(x, Fraction) for value in values for x in (value if isinstance(value, tuple) else [value]))
    assert breaks(*values)


def test_a_root_does_not_assume_that_it_exists():
    def assumed(p):
        x = p.real(x=1)
        p.root(x)
        p.show(x >= 0)

    assert prove(assumed)[:2] == (False, "FAILED")
    assert "is negative" in prove(lambda p: p.show(p.root(-1) >= 0)).method


def test_the_hypotheses_must_hold_exactly_at_an_irrational_point():
    def near(bound):
        return prove(lambda p: p.given(p.root(2) + p.root(3) > exact(bound)) or p.show(exact(1) > 0))

    assert near("3.14626436994197234232")
    assert "does not meet" in near("3.14626436994197234233").method
    assert "not on the unit circle" in prove(lambda p: p.angle("t", cos="0.7", sin="0.7")).method


def test_the_same_root_is_one_variable():
    p = Statement()
    v = p.vectors(v=(1, 1))
    assert p.root(2) is p.root(2) and p.norm(v) is p.norm(v)
    assert p.holds(p.norm(v) == p.root(2))


def test_a_failure_says_what_was_not_found():
    irrational = prove(lambda p: p.show(p.real(x=0) ** 2 != 2))
    assert irrational.method == "no proof was found: x**2 != 2; no counterexample was found either"

    def sextic(p):
        x = p.real(x=0)
        p.show(x**6 + 5 >= 6 * x)

    assert prove(sextic).method.endswith("z3 finds it true, so a hint may be missing")


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (math.sin, "p.angle"),
        (np.cos, "p.angle"),
        (sympy.sin, "p.angle"),
        (math.log, "polynomial bounds"),
        (np.exp, "polynomial bounds"),
        (math.sqrt, "p.root"),
        (lambda x: x**0.5, "p.root"),
        (lambda x: x**x, "cases"),
        (lambda x: 2**x, "cases"),
    ],
)
def test_a_function_that_is_no_polynomial_is_told_what_to_write(function, advice):
    found = prove(lambda p: p.show(function(p.positive(x=1)) >= 0))
    assert found.status == "FAILED"
    assert advice in found.method


def test_surds_agree_with_sympy():
    draw = random.Random(0)
    for _ in range(40):
        pool = [(square_root(Fraction(n)), sympy.sqrt(n)) for n in draw.sample([0, 1, 2, 3, 6, 8], 3)]
        for _ in range(4):
            (x, exact_x), (y, exact_y) = draw.choice(pool), draw.choice(pool)
            results = [(x + y, exact_x + exact_y), (x - y, exact_x - exact_y), (x * y, exact_x * exact_y)]
            results += [(x / y, exact_x / exact_y)] if y != 0 else []
            results += [(square_root(x), sympy.sqrt(exact_x))] if x >= 0 else []
            pool.append(draw.choice(results))
        for value, expected in pool:
            digits = Fraction(str(expected.evalf(60, chop=True)))
            assert digits - Fraction(1, 10**40) < value < digits + Fraction(1, 10**40)


def test_surds_that_are_equal_are_seen_to_be():
    two, three, six, eight = (square_root(Fraction(n)) for n in (2, 3, 6, 8))
    assert two * three == six and square_root(5 + 2 * six) == two + three
    assert 1 / (2 * two + eight) == two / 8
    with pytest.raises(ZeroDivisionError):
        1 / (2 * two - eight)
