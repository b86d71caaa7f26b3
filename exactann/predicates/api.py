"""The five predicates. Each checks its arguments, then reads the exact sign of a polynomial in `formulas`.

Points lie along the last axis, and leading axes broadcast. Single points give an `int` or a `bool`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import non_negative
from exactann.points.convert import as_batch
from exactann.points.pointset import Points
from exactann.points.storage import from_rationals
from exactann.predicates import formulas
from exactann.predicates.signs import Argument, signs
from exactann.runtime.fpmode import standard_mode


@standard_mode
def bisector_side(q: Any, a: Any, b: Any) -> Any:
    """The sign of |q−a|² − |q−b|²: −1 where a is nearer to q, +1 where b is, and 0 on their bisector.

    Parameters
    ----------
    q, a, b : array_like, shape (..., d)
        The query and the two sites. Leading axes broadcast.

    Returns
    -------
    int or ndarray of int8

    Examples
    --------
    >>> bisector_side(["0.2"], ["0.1"], ["0.3"])
    0
    >>> bisector_side([0.2], [0.1], [0.3])  # as doubles, 0.3 is the nearer
    1
    """
    return _answer(signs(formulas.bisector, *_points(q=q, a=a, b=b)))


@standard_mode
def in_cone(p: Any, apex: Any, axis: Any, sin2: Any) -> Any:
    """Whether p is in the closed cone from `apex` about +axis, whose half-angle has the squared sine `sin2`.

    Parameters
    ----------
    p, apex, axis : array_like, shape (..., d)
        The axis has any length but 0. Leading axes broadcast.
    sin2 : number or array_like
        From 0, a ray, to 1, a half-space.

    Returns
    -------
    bool or ndarray of bool

    Examples
    --------
    >>> in_cone([1, 1, 1], apex=[0, 0, 0], axis=[5, 0, 0], sin2="2/3")  # on the rim
    True
    """
    point, tip, direction = _points(p=p, apex=apex, axis=axis)
    opening = _parameter(sin2, _squared_sine)
    _refuse_zero(signs(formulas.squared_norm, direction), "axis", "is zero, so it gives no direction")
    in_double_cone = signs(formulas.cone_margin, point, tip, direction, opening) >= 0
    return _answer(in_double_cone & (signs(formulas.cone_height, point, tip, direction) >= 0))


@standard_mode
def lifted_side(q: Any, y: Any, b: Any, eps: Any) -> Any:
    """The sign of αy − 2⟨q,b⟩ + |b|², with α = 1 − 1/(1+eps)². It is ≥ 0 where (q, y) is in H(b, eps).

    Parameters
    ----------
    q, b : array_like, shape (..., d)
        The query and the site. Leading axes broadcast.
    y : number or array_like
        The height to which q is lifted.
    eps : number or array_like
        At least 0.

    Returns
    -------
    int or ndarray of int8

    Examples
    --------
    >>> lifted_side([2], y=4, b=[1], eps=1)
    0
    """
    query, site = _points(q=q, b=b)
    heights, shape = as_batch(_array(y)[..., None], 1, "y")
    height = Argument(heights, shape, item=())
    weight = _parameter(eps, lambda value: formulas.alpha(non_negative(value, "eps")))
    return _answer(signs(formulas.lifted, query, height, site, weight))


@standard_mode
def orientation(simplex: Any) -> Any:
    """The sign of det(p₁−p₀, …, p_d−p₀), which in the plane is +1 for an anticlockwise triangle.

    Parameters
    ----------
    simplex : array_like, shape (..., d + 1, d)

    Returns
    -------
    int or ndarray of int8

    Examples
    --------
    >>> orientation([[0, 0], [1e-300, 0], [0, 5e-324]])
    1
    """
    return _answer(signs(formulas.volume, _simplices(simplex)))


@standard_mode
def in_sphere(simplex: Any, p: Any) -> Any:
    """+1 where p is inside the simplex's circumsphere, 0 on it and −1 outside, in whatever order the vertices come.

    Parameters
    ----------
    simplex : array_like, shape (..., d + 1, d)
        A flat one raises `ValueError`.
    p : array_like, shape (..., d)
        Its leading axes broadcast with those of `simplex`.

    Returns
    -------
    int or ndarray of int8

    Examples
    --------
    >>> in_sphere([[0, 0], [2, 0], [0, 2]], [[1, 1], [2, 2], [3, 3]]).tolist()
    [1, 0, -1]
    """
    simplices = _simplices(simplex)
    (point,) = _points(simplices.points.d, p=p)
    turn = signs(formulas.volume, simplices)
    _refuse_zero(turn, "simplex", "is flat, so it has no circumsphere")
    return _answer(turn * signs(formulas.sphere, simplices, point))


def _points(d: int | None = None, **named: Any) -> list[Argument]:
    arguments = []
    for name, given in named.items():
        points, shape = as_batch(given, d, name)
        d = points.d
        arguments.append(Argument(points, shape, (d,)))
    return arguments


def _simplices(given: Any) -> Argument:
    points, shape = as_batch(given, name="simplex")
    d = points.d
    if shape[-1:] != (d + 1,):
        raise ValueError(f"a simplex in {d}-D has {d + 1} points of {d} coordinates; got shape {(*shape, d)}")
    return Argument(points, shape[:-1], (d + 1, d))


def _array(numbers: Any) -> np.ndarray:
    return np.asanyarray(numbers) if hasattr(numbers, "__array__") else np.array(numbers, object)


def _parameter(given: Any, read: Callable[[Any], mpq]) -> Argument:
    """A parameter that is at least 0. A single value is held as 1 × a scale, since a program keeps scales exactly."""
    array = _array(given)
    values = [read(value) for value in array.ravel().tolist()]
    if len(values) == 1 and values[0]:
        return Argument(Points(np.ones((1, 1)), scale=values[0]), array.shape, item=())
    return Argument(from_rationals(values, 1), array.shape, item=())


def _squared_sine(value: Any) -> mpq:
    sin2 = non_negative(value, "sin2")
    if sin2 > 1:
        raise ValueError(f"sin2 must be between 0 and 1; got {value}")
    return sin2


def _refuse_zero(found: np.ndarray, name: str, fault: str) -> None:
    if not found.all():
        place = f", row {np.flatnonzero(found == 0)[0]}: it" if found.ndim else ""
        raise ValueError(f"{name}{place} {fault}")


def _answer(found: np.ndarray) -> Any:
    return found if found.ndim else found.item()
