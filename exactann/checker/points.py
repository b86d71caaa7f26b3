"""The caller's numbers, as exact rationals."""

import hashlib
import numbers
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from gmpy2 import mpq, mpz

from exactann.checker.records import Point

_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?0*[0-9]{1,4}))?(?:\s*/\s*(0*[1-9][0-9]*))?")


def exact_points(points: Any, name: str = "points") -> list[Point]:
    """The caller's rows as rationals. A fault here is the caller's, so it is a plain ValueError."""
    if hasattr(points, "itertuples"):  # a data frame would give its columns
        points = points.itertuples(index=False)
    elif hasattr(points, "iter_rows"):
        points = points.iter_rows()
    rows: list[Point] = []
    try:
        for row in points.tolist() if hasattr(points, "tolist") else points:
            if isinstance(row, str):
                raise TypeError
            rows.append(tuple(map(exact_number, row)))
    except (TypeError, ValueError, OverflowError, AttributeError):
        raise ValueError(f"{name}, row {len(rows)}: it is not a row of finite numbers") from None
    if any(not row or len(row) != len(rows[0]) for row in rows):
        raise ValueError(f"{name} must have shape (n, d) with d ≥ 1")
    return rows


def exact_number(value: Any) -> mpq:
    """A float means its binary value, and a string or a `Decimal` means the number as written."""
    if isinstance(value, str | Decimal):
        match = _DECIMAL.fullmatch(str(value).strip())
        if match is None:
            raise ValueError(f"{value!r} is not a number")
        sign, whole, part, power, denominator = match.groups("")
        digits = mpq(mpz(sign + whole + part, 10), mpz(denominator or "1", 10))
        return digits * mpq(10) ** (int(power or 0) - len(part))
    if isinstance(value, numbers.Rational):
        return mpq(int(value.numerator), int(value.denominator))
    return mpq(*value.as_integer_ratio())


def digest(points: Iterable[Sequence[mpq]]) -> str:
    """SHA-256 of one line for each point: its coordinates in lowest terms, with commas between."""
    summary = hashlib.sha256()
    for point in points:
        summary.update(",".join(map(str, point)).encode() + b"\n")
    return summary.hexdigest()
