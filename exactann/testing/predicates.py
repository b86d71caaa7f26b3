"""Try someone's geometric predicate on inputs that are degenerate, or a few ulps from it, at every scale of doubles.

A configuration is an array of points with at most two scalars. It starts with sign 0, and a family then disturbs it.
"""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactann import predicates
from exactann.arithmetic.numbers import non_negative, positive_integer
from exactann.testing.sandbox import TIMEOUT, sandboxed
from exactann.testing.shrinking import keywords, raise_with_test, shorter_numbers, shrunk_failure

EXPONENTS = (-1074, 1023)

Arguments = dict[str, np.ndarray]  # by name, in the order of the call; a scalar has no axes
Rng = np.random.Generator

# How each argument changes when space is stretched: by this power of the factor. Positions also move with the origin.
_DEGREES = {"y": 2, "eps": 0, "sin2": 0}
_POSITIONS = ("q", "a", "b", "p", "apex", "simplex")


@dataclass(frozen=True)
class PredicateCase:
    family: str
    arguments: Arguments

    @property
    def size(self) -> int:
        """The length of its numbers in print."""
        return len(repr([value.tolist() for value in self.arguments.values()]))


def check_predicate(
    function: Callable[..., Any],
    name: str,
    *,
    d: int = 2,
    seed: int = 0,
    examples: int = 300,
    exponents: tuple[int, int] = EXPONENTS,
    isolate: bool = False,
    timeout: float = TIMEOUT,
) -> None:
    """Try a predicate on near-degenerate inputs, against the exact one of that name.

    Parameters
    ----------
    function : callable
        Called as `exactann.predicates.<name>` is, on one configuration: float64 arrays and floats. Only the sign of
        its result counts, or its truth for "in_cone". It gets no input that the exact predicate refuses.
    name : {"bisector_side", "in_cone", "lifted_side", "orientation", "in_sphere"}
    d : int
        The dimension.
    seed : int
        Fixes the inputs.
    examples : int
        The number of inputs drawn from each family.
    exponents : (int, int)
        Every number is 0, or has a size from 2^low to under 2^(high + 1). By default that is every double.
    isolate, timeout
        As for `check_knn`.

    Returns
    -------
    None

    Raises
    ------
    AssertionError
        For a wrong sign or an exception. The message ends with a shrunk case, as a test to paste.

    Examples
    --------
    >>> def side(q, a, b):
    ...     return ((q - a) ** 2).sum() - ((q - b) ** 2).sum()
    >>> check_predicate(side, "bisector_side")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: The predicate fails on the family ...
    """
    __tracebackhide__ = True
    _check_name(name)
    d, examples = positive_integer(d, "d"), positive_integer(examples, "examples")
    low, high = exponents
    if not EXPONENTS[0] <= low <= 0 < high <= EXPONENTS[1]:
        raise ValueError(f"exponents must be (low, high), with −1074 ≤ low ≤ 0 < high ≤ 1023; got {exponents!r}")
    rng = np.random.default_rng(int(non_negative(seed, "seed")))

    def is_allowed(case: PredicateCase) -> bool:
        sizes = abs(np.concatenate([value.ravel() for value in case.arguments.values()]))
        powers = np.frexp(sizes[sizes != 0])[1] - 1
        in_range = np.isfinite(sizes).all() and ((low <= powers) & (powers <= high)).all()
        return bool(in_range) and _exact(name, case.arguments) is not None

    cases = filter(is_allowed, _cases(name, d, examples, exponents, rng))
    moves = [lambda case, move=move: filter(is_allowed, move(case)) for move in (_nearer_to_one, _shorter)]
    with sandboxed(function, isolate, timeout) as called:
        failure = shrunk_failure(lambda case: _judge(called, name, _plain(case.arguments)), cases, moves, called)
    if failure is not None:
        arguments = failure.case.arguments
        options = keywords({"isolate": True, "timeout": timeout} if isolate else {})
        raise_with_test(
            failure, "predicate", function, "assert_predicate", arguments, [repr(name), *arguments, *options]
        )


def assert_predicate(
    function: Callable[..., Any], name: str, *arguments: Any, isolate: bool = False, timeout: float = TIMEOUT
) -> None:
    """Call a predicate once, and compare it with the exact one.

    Parameters
    ----------
    function, name, isolate, timeout
        As for `check_predicate`.
    *arguments
        One configuration.

    Returns
    -------
    None

    Examples
    --------
    >>> assert_predicate(lambda simplex: 0.5, "orientation", [[0, 0], [1, 0], [0, 1]])
    """
    __tracebackhide__ = True
    _check_name(name)
    with sandboxed(function, isolate, timeout) as called:
        _judge(called, name, list(arguments))


def _check_name(name: str) -> None:
    if name not in _DEGENERATE:
        raise ValueError(f"the predicates are {', '.join(_DEGENERATE)}; got {name!r}")


def _plain(arguments: Arguments) -> list[Any]:
    return [value.copy() if value.ndim else float(value) for value in arguments.values()]


def _exact(name: str, arguments: Arguments) -> int | None:
    """None for an input that has no answer, such as a flat simplex, which has no circumsphere."""
    try:
        return getattr(predicates, name)(*_plain(arguments))
    except ValueError:
        return None


def _judge(function: Callable[..., Any], name: str, arguments: list[Any]) -> None:
    __tracebackhide__ = True
    right = getattr(predicates, name)(*arguments)
    result = function(*arguments)
    value = np.asarray(result).item() if np.size(result) == 1 else None
    if not isinstance(value, numbers.Number) or value != value:
        sign = None
    else:
        sign = bool(value) if name == "in_cone" else int(value > 0) - int(value < 0)  # type: ignore[operator]
    if sign != right:
        raise AssertionError(f"FAILED: {name} is {right}, but the function returned {result!r}")


# Degenerate configurations. With a `size`, they have whole numbers up to about that, and are exactly degenerate.
# Without one they have random doubles, and are degenerate up to rounding.


def _vectors(rng: Rng, size: int | None, *shape: int) -> np.ndarray:
    return rng.normal(size=shape) if size is None else rng.integers(-size, size + 1, shape).astype(float)


def _on_sphere(rng: Rng, size: int | None, count: int, d: int) -> np.ndarray:
    """Points equally far from the origin."""
    if size is None:
        spokes = rng.normal(size=(count, d))
        return spokes / np.linalg.norm(spokes, axis=1, keepdims=True)
    spokes = rng.permuted(np.tile(rng.integers(1, size + 1, d), (count, 1)), axis=1)
    return spokes * rng.choice([-1.0, 1.0], spokes.shape)


def _on_bisector(rng: Rng, size: int | None, d: int) -> Arguments:
    q = _vectors(rng, size, d)
    a, b = q + _on_sphere(rng, size, 2, d)
    return {"q": q, "a": a, "b": b}


def _on_cone(rng: Rng, size: int | None, d: int) -> Arguments:
    """A point on a cone's surface, on its mirror image, or at its apex. The cone may be a ray or a half-space."""
    apex, axis, other = _vectors(rng, size, 3, d)
    across = np.zeros(d)
    if d > 1:
        across[:2] = -axis[1], axis[0]
    diagonal = axis + across
    diagonal[2:] = 0
    arm = [other, other, other, axis, across, diagonal, np.zeros(d)][rng.integers(7)]
    if arm is diagonal:  # at 45°
        axis[2:] = 0
    lengths = (arm @ arm) * (axis @ axis)
    sin2 = min(1, max(0, 1 - (arm @ axis) ** 2 / lengths)) if lengths else 0.5
    side = math.copysign(1, arm @ axis) * rng.choice([1, 1, 1, -1])
    return {"p": apex + side * arm, "apex": apex, "axis": axis, "sin2": np.array(float(sin2))}


def _on_lifted_plane(rng: Rng, size: int | None, d: int) -> Arguments:
    q, b = _vectors(rng, size, 2, d)
    eps = rng.choice([0, 1, 1, 3, 0.5, 0.1, 2.0**-30, 1e-17, 1e9])
    if not eps:  # y has no weight, and q must lie on the bisector of b and the origin
        return {"q": b, "y": np.array(q @ q), "b": 2 * b, "eps": np.array(0.0)}
    weight = eps * (2 + eps)
    if size is not None and eps in (1, 3):
        q, b = weight * q, weight * b
    return {"q": q, "y": np.array((2 * q @ b - b @ b) * (1 + eps) ** 2 / weight), "b": b, "eps": np.array(eps)}


def _flat_simplex(rng: Rng, size: int | None, d: int) -> Arguments:
    """Points in a hyperplane, and sometimes in a flat of lower dimension."""
    rank = d - 1 if rng.random() < 0.8 else int(rng.integers(d))
    weights = _vectors(rng, size and min(size, 30), d + 1, rank)
    return {"simplex": _vectors(rng, size, d) + weights @ _vectors(rng, size, rank, d)}


def _on_circumsphere(rng: Rng, size: int | None, d: int) -> Arguments:
    """A simplex and a point on its circumsphere. Sometimes it is nearly flat, so that the sphere is huge."""
    points = _vectors(rng, size, d) + _on_sphere(rng, size, d + 2, d)
    if size is None and rng.random() < 0.2:
        points[:-1] = _flat_simplex(rng, size, d)["simplex"]
        points[-1] = points[:-1].mean(axis=0)
    return {"simplex": points[:-1], "p": points[-1]}


_DEGENERATE: dict[str, Callable[[Rng, int | None, int], Arguments]] = {
    "bisector_side": _on_bisector,
    "in_cone": _on_cone,
    "lifted_side": _on_lifted_plane,
    "orientation": _flat_simplex,
    "in_sphere": _on_circumsphere,
}


def _cases(name: str, d: int, examples: int, exponents: tuple[int, int], rng: Rng) -> Iterator[PredicateCase]:
    """The mildest families come first. In each, about half of the inputs are moved by a few ulps."""
    families = ("plain", "whole", "rounded", "offset", "scaled", "mixed", "extreme")
    for family, _ in itertools.product(families, range(examples)):
        is_whole = family == "whole" or (family != "rounded" and rng.random() < 0.5)
        size = 2 ** int(rng.choice([1, 2, 4, 12, 26, 45])) if is_whole else None
        with np.errstate(all="ignore"):
            arguments = _disturbed(_DEGENERATE[name](rng, size, d), family, exponents, rng)
            if rng.random() < 0.5:
                arguments = _nudged(arguments, rng)
        yield PredicateCase(family, {label: np.asarray(value, float) for label, value in arguments.items()})


def _disturbed(arguments: Arguments, family: str, exponents: tuple[int, int], rng: Rng) -> Arguments:
    low, high = exponents

    def each(change: Callable[[np.ndarray], np.ndarray], labels: Any = (*_POSITIONS, "axis", "y")) -> Arguments:
        return {label: change(value) if label in labels else value for label, value in arguments.items()}

    if family == "plain":  # far from degenerate
        return each(lambda value: value + rng.integers(-3, 4, value.shape))
    if family == "offset" and "y" not in arguments:  # the lifted plane is tied to the origin
        origin = rng.choice([0.1, 1, 1 / 3]) * 2.0 ** rng.integers(53)
        return each(lambda value: value + origin, _POSITIONS)
    if family == "scaled":  # anywhere in the range, and often where a product of two to five numbers leaves it
        edge = rng.choice(exponents) // rng.integers(1, 6) + rng.integers(-40, 20)
        return _scaled(arguments, int(rng.choice([edge, rng.integers(low, high + 1)])))
    if family == "mixed":  # each axis on a scale of its own, or tiny numbers in place of some
        spread = rng.choice([30, 300, 1100])
        powers = rng.integers(max(low, -spread), min(high, spread) + 1, next(iter(arguments.values())).shape[-1])
        if rng.random() < 0.5:
            return each(lambda value: np.ldexp(value, powers), (*_POSITIONS, "axis"))
        origin = 0 if "y" in arguments else np.atleast_2d(next(iter(arguments.values())))[0]
        return each(lambda value: value - origin + np.ldexp(rng.normal(size=value.shape), powers.min()), _POSITIONS)
    if family == "extreme":  # the ends of the range, together
        ends = [0, 1, 2.0**low, 3 * 2.0**low, 2.0 ** max(low, -1022), 2.0**high, np.nextafter(2, 0) * 2.0**high]
        some = rng.choice(ends, 3)
        return each(lambda value: rng.choice(some, value.shape) * rng.choice([-1, 1], value.shape))
    return arguments


def _scaled(arguments: Arguments, power: int) -> Arguments:
    return {label: np.asarray(np.ldexp(value, power * _DEGREES.get(label, 1))) for label, value in arguments.items()}


def _nudged(arguments: Arguments, rng: Rng) -> Arguments:
    """One argument, moved by up to two ulps in each number."""
    label = rng.choice(list(arguments))
    value = arguments[label]
    steps = rng.integers(-2, 3, np.shape(value)) * (value != 0)
    return arguments | {label: value + steps * np.spacing(value)}


def _nearer_to_one(case: PredicateCase) -> Iterator[PredicateCase]:
    largest = max(abs(value).max() for label, value in case.arguments.items() if label not in _DEGREES)
    power = math.frexp(largest)[1]
    while abs(power) > 8:
        with np.errstate(all="ignore"):
            scaled = _scaled(case.arguments, -power)
        yield replace(case, arguments=scaled)
        power = int(power / 2)


def _shorter(case: PredicateCase) -> Iterator[PredicateCase]:
    for label, array in case.arguments.items():
        for place in np.ndindex(array.shape):
            for value in shorter_numbers(array[place]):
                changed = array.copy()
                changed[place] = value
                yield replace(case, arguments=case.arguments | {label: changed})
