"""Numbers as rows of ASCII bytes, padded with zero bytes.

A distance is spelled as a decimal that reads back as its double and is not below it. So it holds its neighbour as a
radius whether it is read as a double or, as this package reads text, exactly. Nothing here needs compiling.
"""

import decimal

import numpy as np

_DIGITS = 18  # rounding up to this many moves a double by under a fifth of its last place
_DECADES = np.array([float(f"1e{e}") for e in range(-4, 16)])
_MOST_PLACES = _DIGITS + 3
_POWERS = np.array([float(10**e) for e in range(_MOST_PLACES + 1)])  # each is exact
_WHOLE_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_UPWARD = [decimal.Context(digits, decimal.ROUND_CEILING) for digits in (1, 15, 16, 17, _DIGITS)]


def spell_counts(counts: np.ndarray, least_digits: np.ndarray | int = 1) -> np.ndarray:
    """Whole numbers, with leading zeros up to `least_digits`."""
    width = max(len(str(counts.max())), int(np.max(least_digits)))
    text = np.empty((width, len(counts)), np.uint8)
    for place in range(width):
        rest = counts // 10
        digit = (counts - 10 * rest).astype(np.uint8)
        text[width - 1 - place] = (digit + ord("0")) * ((counts > 0) | (place < least_digits))
        counts = rest
    return text.T


def spell_distances(distances: np.ndarray) -> np.ndarray:
    moderate = (_DECADES[0] <= distances) & (distances < _DECADES[-1])
    digits, places = _rounded_up(np.where(moderate, distances, np.pi))
    whole, fraction = np.divmod(digits, _WHOLE_POWERS.take(places, mode="clip"))
    point = np.full((len(distances), 1), ord("."), np.uint8)
    text = np.hstack([spell_counts(whole), point, spell_counts(fraction, places)])
    if moderate.all():
        return text
    distinct, which = np.unique(distances[~moderate], return_inverse=True)
    words = np.array([_spell(x) for x in distinct.tolist()], "S")
    others = np.zeros((len(distances), words.itemsize), np.uint8)
    others[~moderate] = words.view(np.uint8).reshape(len(words), -1)[which]
    return np.hstack([text * moderate[:, None], others])


def _spell(x: float) -> str:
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
