"""Numbers as rows of ASCII bytes, padded with zero bytes.

A distance is spelled as a decimal that reads back as its double and is not below it. So it holds its neighbour as a
radius whether it is read as a double or, as this package reads text, exactly.
"""

import decimal
import math

import numpy as np

from exactann.arithmetic.errorfree import neighbour, two_product
from exactann.runtime.jit import kernel

_WIDTH = 26
_DIGITS = 18  # rounding up to this many moves a double by under a fifth of its last place
_POWERS = np.array([float(10**e) for e in range(23)])  # each is exact
_UPWARD = [decimal.Context(digits, decimal.ROUND_CEILING) for digits in (1, 15, 16, 17, _DIGITS)]


def spell_counts(counts: np.ndarray) -> np.ndarray:
    width = len(str(counts.max()))
    text = np.empty((len(counts), width), np.uint8)
    for place in range(width):
        rest = counts // 10
        text[:, width - 1 - place] = (counts - 10 * rest + ord("0")) * ((counts > 0) | (place == 0))
        counts = rest
    return text


def spell_distances(distances: np.ndarray) -> np.ndarray:
    text = np.zeros((len(distances), _WIDTH), np.uint8)
    _spell_moderate(distances, text)
    others = np.flatnonzero(text[:, -1] == 0)
    distinct, which = np.unique(distances[others], return_inverse=True)
    words = np.array([_spell(x) for x in distinct.tolist()], f"S{_WIDTH}")
    text[others] = words.view(np.uint8).reshape(-1, _WIDTH)[which]
    return text


def _spell(x: float) -> str:
    if decimal.Decimal(repr(x)) >= decimal.Decimal.from_float(x):
        return repr(x)
    upward = (context.normalize(context.create_decimal_from_float(x)) for context in _UPWARD)
    return next(f"{word:g}" for word in upward if float(word) == x)


@kernel
def _spell_moderate(distances: np.ndarray, text: np.ndarray) -> None:
    """Spell the distances from 1e-4 to 1e15, which an exact power of ten takes to 18 digits."""
    for i in range(len(distances)):
        x = distances[i]
        if not 1e-4 <= x < 1e15:
            continue
        places = 3
        while x * _POWERS[places] < 1e17:
            places += 1
        high, low = two_product(x, _POWERS[places])
        ceiling = int(high) + math.ceil(low)
        room = math.ceil((neighbour(x, 1) - x) / 2 * _POWERS[places]) - 2  # whole steps that surely still read as x
        digits, step = ceiling, 10
        while places > 1 and (digits + 9) // 10 * step - ceiling <= room:
            digits, step, places = (digits + 9) // 10, 10 * step, places - 1
        end = _WIDTH - 1
        while digits or places >= -1:
            if places:
                digits, text[i, end] = digits // 10, ord("0") + digits % 10
            else:
                text[i, end] = ord(".")
            end, places = end - 1, places - 1
