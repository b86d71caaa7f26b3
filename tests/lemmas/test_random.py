"""Random statements, true and false, against exact evaluation and z3. Both read the text, and not the language."""

import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest
import z3

from exactann.lemmas import prove

NAMES = "xyz"
SIGNS = ["<", "<=", "==", "!=", ">=", ">"]
GRID = [
    dict(zip(NAMES, map(Fraction, values), strict=True))
    for values in itertools.product([-2, -1, 0, "1/2", 1], repeat=3)
]


def expression(rng, depth):
    """Rich in what a simplifier would cancel. Every number is multiplied by `one`, to put it in the arithmetic."""
    if depth == 0:
        return rng.choice([*NAMES, *NAMES, "(0*one)", "one", "(2*one)", "(one/3)"])
    a, b = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    shapes = ["{a} + {b}", "{a} - {b}", "{a} * {b}", "-{a}", "{a} * {a}", "{a} - {a}", "one + {a} * {a}"] * 2
    shapes += ["over({a}, {b})", "over({a}, {a})", "over({a} * {b}, {b})", "over({a}, one + {b} * {b})"]
    return "(" + rng.choice(shapes).format(a=a, b=b) + ")"


def conclusion(rng):
    a, b = expression(rng, 1), expression(rng, 1)
    near_truths = [
        f"{rng.choice([2, 2, 3])} * {a} * {b} {rng.choice(['<=', '<=', '<'])} {a}**2 + {b}**2",
        f"({a} + {b})**2 == {a}**2 + {rng.choice([2, 2, 1])} * {a} * {b} + {b}**2",
        f"over({a} * {b}, {b}) {rng.choice(SIGNS)} {a}",
    ]
    return rng.choice([*near_truths, *[f"{expression(rng, 2)} {rng.choice(SIGNS)} {b}"] * 3])


def truth(text, values):
    """True, False, or None where it divides by 0."""
    try:
        return eval(text, {"one": Fraction(1), "over": lambda a, b: a / b, **values})
    except ZeroDivisionError:
        return None


def z3_finds_a_fault(hypotheses, goal):
    """Values that meet the hypotheses, at which the goal is false or divides by 0."""
    divisors = []
    names = {name: z3.Real(name) for name in NAMES}
    names |= {"one": z3.RealVal(1), "over": lambda a, b: divisors.append(b != 0) or a / b}
    solver = z3.Solver()
    solver.set(timeout=300)
    solver.add(*(eval(text, names) for text in hypotheses), *divisors)
    divisors.clear()
    solver.add(z3.Not(z3.And(eval(goal, names), *divisors)))
    return solver.check() == z3.sat


def verdict(hypotheses, goal, point):
    def write(p):
        names = dict(zip(NAMES, p.real(**point), strict=True))
        names |= {"one": names["x"] ** 0, "over": lambda a, b: a / b}
        p.given([eval(text, names) for text in hypotheses])
        p.show(eval(goal, names))

    return prove(write, second_opinion=False), prove(write)


@pytest.mark.parametrize("seed", range(4))
def test_proved_is_true_and_refuted_is_false(seed):
    rng, tally = random.Random(seed), Counter()
    for _ in range(100):
        hypotheses = [f"{expression(rng, rng.randrange(2))} {rng.choice(SIGNS)} 0" for _ in range(rng.randrange(3))]
        goal = conclusion(rng)
        allowed = [values for values in GRID if all(truth(text, values) for text in hypotheses)]
        kind = [values for values in allowed if truth(goal, values)]
        alone, found = verdict(hypotheses, goal, rng.choice(kind or allowed or GRID))
        assert alone.ok == found.ok, "z3 had to overrule the checker"
        if found.ok:
            assert allowed and kind == allowed, (hypotheses, goal)
            assert not z3_finds_a_fault(hypotheses, goal), (hypotheses, goal)
        if found.status == "refuted":
            assert all(truth(text, found.counterexample) for text in hypotheses), (hypotheses, goal)
            assert truth(goal, found.counterexample) is False, (hypotheses, goal)
        elif any(truth(goal, values) is False for values in allowed):
            tally["false and not refuted"] += 1
        tally[found.status] += 1
    assert tally["proved for all d"] >= 10 and tally["refuted"] >= 20 and tally["false and not refuted"] <= 3, tally
