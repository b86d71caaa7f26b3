"""Cells of text into exact numbers, many at a time.

`rational` defines what a cell means. The scan here only speeds up decimals of at most 19 digits, and hands it the rest.
"""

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

Place = Callable[[int], str]
"""Says where the cell with a given index stands in its file."""

_WIDEST = 32  # characters in a cell that the scan takes
_SWAP = str.maketrans(",.", ".,")

_NUMBER = re.compile(r"[+−-]?(?:[.,]?\d(?:[.,]?\d|[ '’\xa0\u202f]\d{3}(?!\d))*\.?(?:[eE][+-]?\d+)?|\d+/\d+)")
_MISSING = re.compile(r"[+-]?(?:nan|inf(?:inity)?|n/?a|null|none|#n/a|#[a-z/0]+[!?])|", re.IGNORECASE)
_GROUPED = re.compile(r"^[+-]?[1-9]\d{0,2}(?:[, '’\xa0\u202f]\d{3})+(?:\.\d*)?$", re.MULTILINE)
_GROUP_MARKS = str.maketrans("", "", ", '’\xa0\u202f")
_SURELY_GROUPED = re.compile(r"^[+-]?\d{1,3},\d{3}[.,]\d", re.MULTILINE)
_SURELY_DECIMAL_COMMA = re.compile(r"^(?![+-]?[1-9]\d{0,2},\d{3}$).*\d,\d", re.MULTILINE)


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

    def plain(self, cells: list[str], place: Place) -> list[str]:
        """The cells with a decimal point, an ASCII minus, and no thousands separators."""
        text = "\n".join(cells)
        if not self.mark and ("," in text or "." in text):
            self._settle(text, cells, place)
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

    def _settle(self, text: str, cells: list[str], place: Place) -> None:
        text = text.replace("−", "-")
        if _SURELY_GROUPED.search(text.translate(_SWAP)):
            self.mark = ","
        elif "." in text or _SURELY_GROUPED.search(text):
            self.mark = "."
        elif self.expects_comma or _SURELY_DECIMAL_COMMA.search(text):
            self.mark = ","
        else:
            i = next(i for i, cell in enumerate(cells) if "," in cell)
            raise ValueError(f"{place(i)}: {_complaint(cells[i])}")


def _complaint(cell: str) -> str:
    if not cell:
        return "the cell is empty"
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

    def extend(self, cells: list[str], place: Place) -> None:
        plain = self.notation.plain(cells, place)
        negative, digits, exponents, done = scan(plain)
        for i in np.flatnonzero(~done).tolist():
            if self.skips_missing and is_missing(cells[i]):
                self.missing.append(self.count + i)
                continue
            try:
                self.others[self.count + i] = rational(plain[i])
            except ValueError:
                raise ValueError(f"{place(i)}: {_complaint(cells[i])}") from None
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
