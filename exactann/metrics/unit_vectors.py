"""Latitudes and longitudes as a cloud of unit vectors, each coordinate a wide float with an error under MOST_ERROR.

The cloud's `rest` has two planes more than others have: the latitude and the longitude, as wide floats in its frame.
"""

from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.cosine_sums import Angle
from exactann.arithmetic.elementary import PI, cosine_and_sine, widen_constant
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.wide import Wide, multiply, widen
from exactann.points.cloud import Cloud
from exactann.points.frame import IDENTITY, Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline, kernel
from exactann.runtime.lanes import PACKET, gather, load_some, store_some
from exactann.runtime.patience import repays_compiling
from exactann.runtime.threads import checkpoint

LATITUDE, LONGITUDE = 0, 1
MOST_ERROR = 2.0**-80

_FIRST_ANGLE = 3  # the planes before it hold the high parts, the low parts and the errors
_BITS = 128
_SECONDS_IN_RATIONALS = 1e-4
_ROWS_AT_ONCE = 1 << 20
_NEARLY_RIGHT = 1.5707963267948  # the sine of an angle from here to π/2 is within MOST_ERROR of 1


@compiled_methods
class Angles(NamedTuple):
    """Stands for a cloud's `Floats`, and gives its latitudes and longitudes."""

    rest: np.ndarray

    @inline
    def coordinate(self, axis: int, position: Any) -> Wide:
        n = self.rest.shape[2]
        start = 3 * (_FIRST_ANGLE - 1 + axis) * n
        high, low = gather(self.rest, start, position), gather(self.rest, start + n, position)
        return Wide(high, low, gather(self.rest, start + 2 * n, position))


def beyond_poles(points: Points) -> np.ndarray:
    """The sign of |latitude| − 90."""
    if points.is_plain and points.holds_doubles:
        return np.sign(abs(points.values[:, LATITUDE].astype(np.float64)) - 90)
    signs = np.sign(abs(points.widened(points.offset or [mpq(0)] * 2, points.scale)[0, LATITUDE]) - 89.999)
    close = np.flatnonzero(signs >= 0)
    signs[close] = [(size > 90) - (size < 90) for size in abs(points.take(close).rationals()[:, LATITUDE])]
    return signs


def sphere_cloud(points: Points, frame: Frame, in_degrees: bool) -> Cloud:
    angles = Cloud.of(points, frame)
    planes = np.zeros((_FIRST_ANGLE + 2, 3, len(points)))
    planes[_FIRST_ANGLE:, 0] = angles.high
    if not angles.is_exact:
        planes[_FIRST_ANGLE:, 1:] = angles.rest.swapaxes(0, 1)
    left = np.arange(len(points))
    if repays_compiling("unit vectors", _SECONDS_IN_RATIONALS * len(points)):
        quarter_turns = widen(frame.unit / 90) if in_degrees else widen_constant(frame.unit * 2 / PI)
        for first in range(0, len(points), _ROWS_AT_ONCE):
            checkpoint()
            _fill_vectors(planes, quarter_turns, first, min(first + _ROWS_AT_ONCE, len(points)))
        left = np.flatnonzero(~(planes[2].max(axis=0) < MOST_ERROR))
    for row, (latitude, longitude) in zip(left.tolist(), points.take(left).rationals().tolist(), strict=True):
        checkpoint()
        planes[:_FIRST_ANGLE, :, row] = np.transpose(_vector(latitude, longitude, in_degrees))
    if in_degrees:  # all longitudes at a pole are one point
        poles = np.flatnonzero(beyond_poles(points) == 0)
        heights = np.sign(planes[0, 2, poles])
        planes[:_FIRST_ANGLE, :, poles] = planes[_FIRST_ANGLE + LONGITUDE][:, poles] = 0
        planes[0, 2, poles] = heights
    return Cloud(frame, planes[0], planes[1:], angles.labels, points.copy() if angles.source is None else angles.source)


def chords(arcs: Points, radius: mpq) -> Cloud:
    """A column of arcs, as chords of the unit sphere: twice the height of a point whose latitude is half the arc.

    An arc of a half circle or more has the diameter, with an error that leaves the antipode to exact arithmetic.
    """
    values = np.column_stack([arcs.values, np.zeros_like(arcs.values)])
    offset = tuple(x / radius / 2 for x in (*arcs.offset, 0)) if arcs.offset else ()
    halves = sphere_cloud(Points(values, arcs.scale / radius / 2, offset), IDENTITY, in_degrees=False)
    wides = 2 * np.concatenate([halves.high[None, 2:], halves.rest[:2, 2:]])
    latitudes, _, errors = halves.rest[_FIRST_ANGLE - 1 + LATITUDE]
    wides[:, 0, (latitudes == 0) & (errors == 0)] = 0
    wides[:, 0, latitudes >= _NEARLY_RIGHT] = [[2], [0], [2 * MOST_ERROR]]
    return Cloud.of_wides(wides, halves.frame, arcs)


def _vector(latitude: mpq, longitude: mpq, in_degrees: bool) -> list[Wide]:
    """In rationals. PI is far more precise than the cosines are."""

    def cosine(angle: mpq) -> mpq:
        return Angle(angle / 360 if in_degrees else angle, in_degrees).cosine(_BITS)

    right = 90 if in_degrees else PI / 2
    vector = (
        cosine(latitude) * cosine(longitude),
        cosine(latitude) * cosine(longitude - right),
        cosine(latitude - right),
    )
    return [wide._replace(error=round_up(mpq(wide.error) + mpq(4, 2**_BITS))) for wide in map(widen, vector)]


@kernel
def _fill_vectors(planes: np.ndarray, quarter_turns: Wide, first: int, last: int) -> None:
    n = planes.shape[2]
    for begin in range(first, last, PACKET):
        size = min(PACKET, last - begin)
        width, z = cosine_and_sine(multiply(_load_angles(planes, LATITUDE, begin, size), quarter_turns))
        x, y = cosine_and_sine(multiply(_load_angles(planes, LONGITUDE, begin, size), quarter_turns))
        for axis, coordinate in enumerate((multiply(width, x), multiply(width, y), z)):
            for part in range(3):
                store_some(planes, (3 * part + axis) * n + begin, size, coordinate[part])


@inline
def _load_angles(planes: np.ndarray, axis: int, begin: int, size: int) -> Wide:
    n = planes.shape[2]
    start = 3 * (_FIRST_ANGLE + axis) * n + begin
    high, low = load_some(planes, start, size), load_some(planes, start + n, size)
    return Wide(high, low, load_some(planes, start + 2 * n, size))
