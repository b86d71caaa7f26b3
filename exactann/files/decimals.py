"""Decimal text into exact numbers, and distances into decimal text, many at a time and with nothing to compile.

Reading: `rational` defines what a cell means. `scan` only speeds up decimals of at most 19 digits, and leaves the rest
to `rational`. `Notation` settles which of the point and the comma a file uses for decimals.

Writing: a column of numbers becomes rows of ASCII bytes, padded with zero bytes. A distance is written as a decimal
that reads back as its double and is not below it. So a ball of that radius holds the neighbour, whether the decimal is
read as a double or, as this package reads it, exactly.
"""

import decimal
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import MAX_EXPONENT, rational
from exactann.points.pointset import Points
from exactann.points.storage import from_decimals

ErrorAt = Callable[[int, str], ValueError]
"""From the index of a cell and what is wrong with it, to an error that says where the cell stands in its file."""

EMPTY_CELL = "the cell is empty; --skip-missing lets a search pass over such rows"

_WIDEST = 32  # characters in a cell that the scan takes
_SWAP = str.maketrans(",.", ".,")

_NUMBER = re.compile(r"[+−-]?(?:[.,]?\d(?:[.,]?\d|[ '’\xa0\u202f]\d{3}(?!\d))*\.?(?:[eE][+-]?\d+)?|\d+/\d+)")
_MISSING = re.compile(r"[+-]?(?:nan|inf(?:inity)?|n/?a|null|none|#n/a|#[a-z/0]+[!?])|", re.IGNORECASE)
_GROUPED = re.compile(r"^[+-]?[1-9]\d{0,2}(?:[, '’\xa0\u202f]\d{3})+(?:\.\d*)?$", re.MULTILINE)
_GROUP_MARKS = str.maketrans("", "", ", '’\xa0\u202f")
_SURELY_GROUPED = re.compile(r"^[+-]?\d{1,3},\d{3}[.,]\d", re.MULTILINE)
_SURELY_DECIMAL_COMMA = re.compile(r"^(?![+-]?[1-9]\d{0,2},\d{3}$).*\d,\d", re.MULTILINE)

_DIGITS = 18  # rounding up to this many moves a double by under a fifth of an ulp
_DECADES = np.array([float(f"1e{e}") for e in range(-4, 16)])
_MOST_PLACES = _DIGITS + 3
_POWERS = np.array([float(10**e) for e in range(_MOST_PLACES + 1)])  # each is exact
_WHOLE_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_UPWARD = [decimal.Context(digits, decimal.ROUND_CEILING) for digits in (1, 15, 16, 17, _DIGITS)]


def is_number(cell: str) -> bool:
    """Whether it looks like one, in any notation."""
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    """Whether it is empty, or is what a program writes where it has no finite number."""
    return bool(_MISSING.fullmatch(cell))


def holds_numbers(column: Iterable[str]) -> bool:
    """Whether at most half of the cells that are filled hold other text."""
    filled = list(filter(None, column))
    return 2 * sum(not is_missing(cell) for cell in filterfalse(_NUMBER.fullmatch, filled)) <= len(filled)


@dataclass
class Notation:
    """How one file writes its numbers. The first cells that hold a point or a comma settle it."""

    expects_comma: bool = False
    mark: str = ""
    groups: bool = False

    def plain(self, cells: list[str], error_at: ErrorAt) -> list[str]:
        """The cells with a decimal point, an ASCII minus, and no thousands separators."""
        text = "\n".join(cells)
        if not self.mark and ("," in text or "." in text):
            self._settle(text, cells, error_at)
        if text.count("\n") >= len(cells) or (self.mark != "," and text.isascii() and not re.search("[, ']", text)):
            return cells
        text = text.replace("−", "-")
        if self.mark == ",":
            text = text.translate(_SWAP)
        self.groups = self.groups or bool(_SURELY_GROUPED.search(text))
        return _GROUPED.sub(self._ungrouped, text).split("\n")

    def _ungrouped(self, match: re.Match[str]) -> str:
        """A comma may be decimal, and a space may part two numbers, unless the file shows otherwise."""
        cell = match[0]
        doubtful = ("," in cell and not self.groups) or (" " in cell and not self.expects_comma and self.mark != ",")
        return cell if doubtful else cell.translate(_GROUP_MARKS)

    def _settle(self, text: str, cells: list[str], error_at: ErrorAt) -> None:
        text = text.replace("−", "-")
        if _SURELY_GROUPED.search(text.translate(_SWAP)):
            self.mark = ","
        elif "." in text or _SURELY_GROUPED.search(text):
            self.mark = "."
        elif self.expects_comma or _SURELY_DECIMAL_COMMA.search(text):
            self.mark = ","
        else:
            i = next(i for i, cell in enumerate(cells) if "," in cell)
            raise error_at(i, _problem_with(cells[i]))


def _problem_with(cell: str) -> str:
    if not cell:
        return EMPTY_CELL
    if re.fullmatch(r"[+−-]?\d[\d.,]{0,30}", cell) and not cell.replace(".", "", 1).isdigit():
        return f"{cell!r} is ambiguous here: use a decimal point throughout, and no thousands separators"
    try:
        rational(cell)
    except ValueError as error:
        return str(error)
    return f"{cell!r} has a decimal point where other cells have a decimal comma: use one of them throughout"


@dataclass
class Numbers:
    """Numbers gathered in order: each is ±digits·10^exponent, or else a rational in `others`."""

    notation: Notation = field(default_factory=Notation)
    skips_missing: bool = False  # if so, a cell that is empty or not finite stands as 0, and is listed in `missing`
    missing: list[int] = field(default_factory=list)
    scans: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    others: dict[int, mpq] = field(default_factory=dict)
    count: int = 0

    def extend(self, cells: list[str], error_at: ErrorAt) -> None:
        plain = self.notation.plain(cells, error_at)
        negative, digits, exponents, done = scan(plain)
        for i in np.flatnonzero(~done).tolist():
            if self.skips_missing and is_missing(cells[i]):
                self.missing.append(self.count + i)
                continue
            try:
                self.others[self.count + i] = rational(plain[i])
            except ValueError:
                raise error_at(i, _problem_with(cells[i])) from None
        self.scans.append((negative, digits, exponents))
        self.count += len(cells)

    def absent(self, d: int) -> np.ndarray | None:
        """A mask of the rows that have a missing cell, if any has."""
        return np.bincount(np.array(self.missing) // d, minlength=self.count // d) > 0 if self.missing else None

    def points(self, d: int) -> Points:
        """All the numbers, d to a row."""
        negative, digits, exponents = (np.concatenate(parts).reshape(-1, d) for parts in zip(*self.scans, strict=True))
        return from_decimals(negative, digits, exponents, self.others)


class CellScan(NamedTuple):
    """Cells as ±digits·10^exponent, with no trailing zero in the digits. Both are 0 where `done` is false."""

    negative: np.ndarray
    digits: np.ndarray
    exponents: np.ndarray
    done: np.ndarray


def scan(cells: list[str]) -> CellScan:
    """Read all cells in step, a character at a time."""
    n = len(cells)
    lengths = np.fromiter(map(len, cells), np.int64, n)
    text = np.frombuffer("".join(cells).encode("ascii", "replace") + bytes(_WIDEST), np.uint8)
    starts = np.cumsum(lengths) - lengths
    digits = np.zeros(n, np.uint64)
    power, places = np.zeros((2, n), np.int32)
    negative, negative_power, has_digit, has_power, past_point, past_e = np.zeros((6, n), bool)
    done = lengths <= _WIDEST
    may_be_sign = np.ones(n, bool)
    for at in range(min(int(lengths.max(initial=0)), _WIDEST)):
        inside = at < lengths
        char = text[at:][starts] * inside
        value = char - np.uint8(ord("0"))
        is_digit = value < 10
        is_point = char == ord(".")
        is_e = (char == ord("e")) | (char == ord("E"))
        is_minus = char == ord("-")
        allowed = is_digit | ((is_minus | (char == ord("+"))) & may_be_sign)
        allowed |= ~past_e & ((is_point & ~past_point) | (is_e & has_digit))
        done &= allowed | ~inside

        in_digits = is_digit & ~past_e
        done &= ~in_digits | (digits < 10**18)
        digits *= in_digits * np.uint8(9) + np.uint8(1)
        digits += value * in_digits
        places += in_digits & past_point
        in_power = is_digit & past_e
        if in_power.any():
            power = np.where(in_power, np.minimum(power * 10 + value, MAX_EXPONENT + 1), power)

        negative |= is_minus & ~past_e
        negative_power |= is_minus & past_e
        has_digit |= in_digits
        has_power |= in_power
        past_point |= is_point
        past_e |= is_e
        may_be_sign = is_e
    done &= has_digit & (has_power == past_e) & (power <= MAX_EXPONENT)
    digits *= done
    exponents = (np.where(negative_power, -power, power) - places) * (digits != 0)
    padded = np.flatnonzero(digits)
    while (padded := padded[digits[padded] % 10 == 0]).size:
        digits[padded] //= 10
        exponents[padded] += 1
    return CellScan(negative, digits, exponents.astype(np.int16), done)


def format_counts(counts: np.ndarray, least_digits: np.ndarray | int = 1) -> np.ndarray:
    """Whole numbers, with leading zeros up to `least_digits`."""
    width = max(len(str(counts.max())), int(np.max(least_digits)))
    text = np.empty((width, len(counts)), np.uint8)
    for place in range(width):
        rest = counts // 10
        digit = (counts - 10 * rest).astype(np.uint8)
        text[width - 1 - place] = (digit + ord("0")) * ((counts > 0) | (place < least_digits))
        counts = rest
    return text.T


def format_distances(distances: np.ndarray) -> np.ndarray:
    """Those from 1e-4 to 1e15 are formatted together, and the others one at a time."""
    moderate = (_DECADES[0] <= distances) & (distances < _DECADES[-1])
    digits, places = _rounded_up(np.where(moderate, distances, np.pi))
    whole, fraction = np.divmod(digits, _WHOLE_POWERS.take(places, mode="clip"))
    point = np.full((len(distances), 1), ord("."), np.uint8)
    text = np.hstack([format_counts(whole), point, format_counts(fraction, places)])
    if moderate.all():
        return text
    distinct, which = np.unique(distances[~moderate], return_inverse=True)
    words = np.array([_format_one(x) for x in distinct.tolist()], "S")
    others = np.zeros((len(distances), words.itemsize), np.uint8)
    others[~moderate] = words.view(np.uint8).reshape(len(words), -1)[which]
    return np.hstack([text * moderate[:, None], others])


def _format_one(x: float) -> str:
    if decimal.Decimal(repr(x)) >= decimal.Decimal.from_float(x):
        return repr(x)
    upward = (context.normalize(context.create_decimal_from_float(x)) for context in _UPWARD)
    return next(f"{word:g}" for word in upward if float(word) == x)


def _rounded_up(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The digits and decimal places of doubles from 1e-4 to 1e15, which an exact power of ten takes to 18 digits."""
    places = _MOST_PLACES + 1 - np.searchsorted(_DECADES, x, side="right")
    power = _POWERS[places]
    product = x * power
    digits = product.astype(np.int64) + np.ceil(_residual(x, power, product)).astype(np.int64)
    spare = np.ceil(np.spacing(x) / 2 * power).astype(np.int64) - 2  # whole steps that surely still read as x
    highest = digits + spare
    shortening = np.arange(len(x))
    while shortening.size:
        shorter, limit = (digits[shortening] + 9) // 10, highest[shortening] // 10
        fits = (shorter <= limit) & (places[shortening] > 1)
        shortening = shortening[fits]
        digits[shortening], highest[shortening] = shorter[fits], limit[fits]
        places[shortening] -= 1
    return digits.astype(np.uint64), places


def _residual(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> np.ndarray:
    """a·b − product exactly, by Dekker's method, since NumPy has no fused multiply-add."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two doubles of 26 bits whose sum is x."""
    spread = x * (2**27 + 1)
    high = spread - (spread - x)
    return high, x - high
