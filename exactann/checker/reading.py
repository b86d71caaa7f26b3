"""Text into values, with no geometry. Whatever leaves here has the type, range and size that was asked for."""

import hashlib
import json
import numbers
import os
import re
import reprlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from gmpy2 import mpq, mpz

FORMAT, VERSION = "exactann-certificate", 1
FACTOR_LENGTH = 700
"""The most characters in eps or step. Any double fits."""

AnyPath = str | os.PathLike[str]
Point = tuple[Any, ...]

_RATIONAL = re.compile(r"(-?[0-9]+)(?:/([0-9]+))?")
_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:[eE]([+-]?0*[0-9]{1,4}))?(?:\s*/\s*(0*[1-9][0-9]*))?")


class InvalidCertificate(ValueError):
    """The file does not prove its claim about these points. The message gives the reason."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise InvalidCertificate(reason)


def document(path: AnyPath, claim: str) -> dict[str, Any]:
    """The file's top level, if it is a certificate of a known version that makes this kind of claim."""
    text = Path(path).read_bytes()
    try:
        top = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidCertificate(f"the file is cut short or is not JSON ({error})") from None
    require(type(top) is dict and top.get("format") == FORMAT, "the file is not an exactann certificate")
    version = top.get("version")
    require(type(version) is int and version == VERSION, f"format version {reprlib.repr(version)} is unknown")
    fields(top, "the certificate", "format", "version", "claim", "points", "eps", "step", "lists", "proofs")
    require(top["claim"] == claim, f"its claim is {reprlib.repr(top['claim'])}, not {claim!r}")
    return top


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "an object repeats a key")
    return dict(pairs)


def fields(value: Any, what: str, *names: str) -> list[Any]:
    require(type(value) is dict and set(value) == set(names), f"{what} must have just the keys {', '.join(names)}")
    return [value[name] for name in names]


def array(value: Any, what: str, length: int | None = None) -> list[Any]:
    require(type(value) is list, f"{what} must be an array")
    require(length in (None, len(value)), f"{what} must have {length} entries, not {len(value)}")
    return value


def indices(value: Any, what: str, limit: int, length: int | None = None) -> list[int]:
    within = all(type(i) is int and 0 <= i < limit for i in array(value, what, length))
    require(within, f"{what} must hold whole numbers from 0 to {limit - 1}")
    return value


def rational(value: Any, what: str, longest: int) -> mpq:
    require(type(value) is not str or len(value) <= longest, f"{what} is past the limit of {longest:,} characters")
    match = _RATIONAL.fullmatch(value) if type(value) is str else None
    if match is None:
        raise InvalidCertificate(f'{what} must be a rational in a string, as "-3/4"; got {reprlib.repr(value)}')
    numerator, denominator = mpz(match[1], 10), mpz(match[2] or "1", 10)
    require(denominator, f"{what} has a zero denominator")
    return mpq(numerator, denominator)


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
            rows.append(tuple(map(_exact, row)))
    except (TypeError, ValueError, OverflowError, AttributeError):
        raise ValueError(f"{name}, row {len(rows)}: it is not a row of finite numbers") from None
    if any(not row or len(row) != len(rows[0]) for row in rows):
        raise ValueError(f"{name} must have shape (n, d) with d ≥ 1")
    return rows


def _exact(value: Any) -> mpq:
    if isinstance(value, str | Decimal):
        match = _DECIMAL.fullmatch(str(value).strip())
        if match is None:
            raise ValueError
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
