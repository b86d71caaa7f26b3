"""Numbers into rationals without loss, and out to doubles with a stated rounding. Parameters are checked here too."""

import math
import numbers
import re
import reprlib
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import isqrt, mpq, mpz

MAX_DIGITS = 2_000
MAX_EXPONENT = 5_000

_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"([+-]?\d+)\s*/\s*(0*[1-9]\d*)", re.ASCII)


def rational(value: Any) -> mpq:
    """The number that `value` is: a float's binary value, a decimal's digits, or the value of text such as "1/3"."""
    if isinstance(value, mpq):
        return value
    if isinstance(value, str | Decimal):
        return _parsed(str(value).strip())
    if isinstance(value, int | np.integer | np.bool_):
        return mpq(int(value))
    if isinstance(value, numbers.Rational):
        return mpq(int(value.numerator), int(value.denominator))
    if isinstance(value, np.ndarray) and value.ndim == 0:
        if np.ma.is_masked(value):
            raise ValueError("the value is masked")
        return rational(value[()])
    try:
        return mpq(*value.as_integer_ratio())
    except (OverflowError, ValueError):
        raise ValueError(f"{value} is not finite") from None
    except AttributeError:
        raise ValueError(f"{reprlib.repr(value)} is not a rational number") from None


def _parsed(text: str) -> mpq:
    if len(text) > MAX_DIGITS:
        raise ValueError(f"{reprlib.repr(text)} is past the limit of {MAX_DIGITS:,} digits")
    if match := _DECIMAL.fullmatch(text):
        sign, whole, part, power = match.groups("0")
        if abs(int(power)) > MAX_EXPONENT:
            raise ValueError(f"{reprlib.repr(text)} has an exponent past the limit of ±{MAX_EXPONENT:,}")
        digits, exponent = mpz(sign + whole + part), int(power) - len(part)
        return mpq(digits * 10**exponent) if exponent >= 0 else mpq(digits, 10**-exponent)
    if match := _RATIO.fullmatch(text):
        return mpq(int(match[1]), int(match[2]))
    is_not_finite = text.lstrip("+-").lower() in ("nan", "inf", "infinity")
    raise ValueError(f"{reprlib.repr(text)} is not {'finite' if is_not_finite else 'a number'}")


def is_infinite(value: Any) -> bool:
    """Whether a parameter is +∞, as a number or as text."""
    if type(value) is float:
        return value == math.inf
    return value.lower() in ("inf", "infinity") if isinstance(value, str) else np.ndim(value) == 0 and value == math.inf


def non_negative(value: Any, name: str) -> mpq:
    """A parameter such as eps, which must be a finite number and at least 0."""
    try:
        number = rational(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if number < 0:
        raise ValueError(f"{name} must not be negative; got {value}")
    return number


def positive_integer(value: Any, name: str) -> int:
    """A count such as k. 3.0 is 3; 2.5 is an error."""
    if type(value) is int and value > 0:
        return value
    number = non_negative(value, name)
    if number.denominator != 1 or number < 1:
        raise ValueError(f"{name} must be a whole number, at least 1; got {value}")
    return int(number)


def fraction(value: mpq) -> Fraction:
    """The standard library's form of a rational, which is what public calls return."""
    return Fraction(int(value.numerator), int(value.denominator))


def exact_sum(doubles: np.ndarray) -> mpq:
    """The sum of up to 2^36 finite doubles. Those with one exponent are added as integers, in two halves."""
    fractions, exponents = np.frexp(doubles)
    mantissas = np.ldexp(fractions, 53).astype(np.int64)
    least = int(exponents.min(initial=0))
    total = 0
    for half, shift in ((mantissas >> 27, 27), (mantissas & (2**27 - 1), 0)):
        sums = np.zeros(exponents.max(initial=0) - least + 1, np.int64)
        np.add.at(sums, exponents - least, half)
        total += sum(part << (place + shift) for place, part in enumerate(sums.tolist()))
    return total * mpq(2) ** (least - 53)


def binary_exponent(value: mpq) -> int:
    """The e with 2^e ≤ |value| < 2^(e+1), for a value other than 0."""
    e = int(value.numerator.bit_length() - value.denominator.bit_length())
    return e - int(abs(value) < mpq(2) ** e)


def round_to_nearest(value: mpq) -> float:
    """The nearest finite double."""
    try:
        return int(value.numerator) / int(value.denominator)
    except OverflowError:
        return sys.float_info.max if value > 0 else -sys.float_info.max


def round_up(value: mpq) -> float:
    """The least double ≥ value."""
    near = round_to_nearest(value)
    return near if mpq(near) >= value else math.nextafter(near, math.inf)


def round_down(value: mpq) -> float:
    """The greatest double ≤ value."""
    return -round_up(-value)


def root_up(square: mpq) -> float:
    """The least double whose square is ≥ `square`: how every Euclidean distance is reported."""
    if not square:
        return 0.0
    ulp_exponent = max(binary_exponent(square) // 2 - 52, -1074)
    scaled = square / mpq(4) ** ulp_exponent
    try:
        return math.ldexp(int(isqrt((scaled.numerator - 1) // scaled.denominator)) + 1, ulp_exponent)
    except OverflowError:
        return math.inf
