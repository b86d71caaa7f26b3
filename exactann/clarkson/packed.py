"""The lists of a skip list, packed for the vector unit, and the error bounds of a scan in float32.

Each list is one *record* in a flat array of 32-bit words, and its *address* is its first word's index over the number
of lanes. A record opens with a header: the site s in doubles, and then the fields SITE, END and BELOW. Its entries t
follow, shortest first, in *blocks* of one entry to a lane. A block has a row for the lengths |t − s|, one for the
addresses of the entries' own records on that level, and one for each axis of the offsets t − s.

Lengths and offsets are float32, and are multiplied by a power of two that brings a typical length near 1. They are
within OFFSET_ERROR of the true ones, relative to the length. A list for which that cannot be shown has NaN for its
site, so that no bound on it holds. An entry beyond FAR, or one that only fills a block, has that length and no offset.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import U32, U, gamma
from exactann.arithmetic.numbers import round_down, round_up
from exactann.clarkson.formulas import squared_ratio
from exactann.clarkson.skiplist import SkipList
from exactann.points.cloud import Cloud
from exactann.points.ragged import Ragged, starts_of
from exactann.predicates.simplex import least_size_for, spoke
from exactann.runtime.jit import compiled_methods, inline, signed, unsigned
from exactann.runtime.simd import greater
from exactann.runtime.threads import share

SITE, END, BELOW = range(3)
"""A header's fields: the site's index, the address after the record, and that of the site's record one level down. On
the bottom level, that is the record's own."""

LENGTHS, ADDRESSES, OFFSETS = range(3)
"""The rows of a block. The offsets take one for each axis."""

LEAST_LENGTH, GREATEST_SIZE, FAR = 2.0**-50, 2.0**58, 2.0**60
"""Products of numbers in this range neither overflow nor underflow in float32. Lemma: scans_stay_in_range."""

UNIT_ERROR = float(U32)
OFFSET_ERROR = 2 * U32
MAX_AXES = 2**16

_FIELDS = 3
_MOST_ADDRESSES = 2**31 - 1
_CACHE_LINE = 64
_LISTS_AT_ONCE = 1 << 12
_SAMPLE = 1000


def lanes_for(d: int) -> tuple[int, ...]:
    """A tuple with an item for each lane of a block. In a kernel, its length is a constant."""
    return (0,) * (8 if d == 2 else 16)


def header_rows(d: int, width: int) -> int:
    return (2 * d + _FIELDS + width - 1) // width


_compiled_header_rows = inline(header_rows)
_spokes = cast(Any, spoke).py_func  # on arrays


def gain_error(d: Any, u: Any = U32) -> Any:
    """A computed gain is within this share of length·(size + length) of the true one."""
    return gamma(d + 10, u)  # lemma: gain_error_is_ample


@inline
def gain_bounds(product: Any, length: Any, size: Any, error_rate: Any) -> tuple[Any, Any]:
    """Bounds on the gain ⟨q − s, t − s⟩ − |t − s|²/2, from that product and that length in float32."""
    gain = product - length * length * 0.5
    error = length * (size + length) * error_rate
    return gain - error, gain + error  # lemmas: product_is_near, gain_is_bracketed


@inline
def distance_bounds(distance: float, size: float) -> tuple[float, float]:
    """Bounds on |q − s|, from its value in doubles. `size` is that, with the query's margin added."""
    error = size * UNIT_ERROR
    return greater(distance - error, 0.0), distance + error  # lemma: distance_is_bracketed


@inline
def needed_gain(share: float, distance: float) -> float:
    """A bound on the gain that a move must exceed, on the same side as the bounds that are given."""
    return share * (distance * distance)  # lemma: needed_gain_is_bracketed


def needed_share(step: Any) -> Any:
    """An entry is a move just when its gain exceeds this share of |q − s|²."""
    return (1 - 1 / squared_ratio(step)) / 2  # lemma: gain_decides_a_move


def length_ratios(step: Any, u: Any = U32) -> tuple[Any, Any]:
    """An entry is no move, and no tie, if its stored length over |q − s| is outside this interval."""
    return (1 - 1 / (1 + step)) * (1 - 4 * u), (1 + 1 / (1 + step)) * (1 + 4 * u)  # lemma: only_some_lengths_gain


class ScanConstants(NamedTuple):
    """What a scan at one step needs, each rounded to its safe side."""

    share_below: float
    share_above: float
    shortest: float
    longest: float
    error_rate: float

    @classmethod
    def of(cls, d: int, step: mpq) -> "ScanConstants":
        share, (shortest, longest) = needed_share(step), length_ratios(step)
        error_rate = round_up(gain_error(min(d, MAX_AXES)))
        return cls(round_down(share), round_up(share), round_down(shortest), round_up(longest), error_rate)


class PackedLists(NamedTuple):
    words: np.ndarray  # float32
    addresses: np.ndarray  # (n,): of each point's record on the bottom level; a copy has its first's
    top: int  # the address of the record at which a descent of the skip list begins
    scale: float

    @classmethod
    def of(cls, sites: Cloud, graph: SkipList, originals: np.ndarray) -> "PackedLists":
        d, width = sites.d, len(lanes_for(sites.d))
        blocks = np.maximum(1, -(-graph.lists.sizes // width))
        starts = starts_of(header_rows(d, width) + (OFFSETS + d) * blocks)
        if starts[-1] > _MOST_ADDRESSES:
            raise ValueError(f"{len(graph.lists.indices):,} entries are too many for a walk to address")
        owners = np.repeat(np.arange(len(sites)), graph.heights)
        words, scale = _aligned_zeros(starts[-1] * width), _scale(sites, graph.lists, owners)
        packer = _Packer(
            sites, np.ascontiguousarray(sites.high.T), graph, owners, starts, words.reshape(-1, width), scale
        )
        share(packer.pack, len(owners), 1, "packing lists", _LISTS_AT_ONCE)
        top = starts[graph.nodes[graph.entry] + graph.heights[graph.entry] - 1]
        return cls(words, starts[graph.nodes[originals]].astype(np.int32), int(top), scale)


def _aligned_zeros(count: int) -> np.ndarray:
    spare = np.zeros(count + _CACHE_LINE, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][:count]


def _scale(sites: Cloud, lists: Ragged, owners: np.ndarray) -> float:
    """The power of two that takes the median length of a sample of the entries near 1."""
    cells = np.arange(0, len(lists.indices), len(lists.indices) // _SAMPLE + 1)
    halves = sites.high[:, lists.indices[cells]] / 2 - sites.high[:, owners[lists.rows_of(cells)]] / 2
    sizes = np.sort(np.abs(halves).max(axis=0))
    exponent = math.frexp(sizes[len(sizes) // 2])[1] if len(sizes) else 0
    return 2.0 ** -max(-1000, min(exponent, 1000))


class _Packer(NamedTuple):
    sites: Cloud
    coordinates: np.ndarray  # (n, d): the sites' high parts
    graph: SkipList
    owners: np.ndarray  # the site of each list
    starts: np.ndarray  # the address of each list, and then the end
    rows: np.ndarray  # the words, with a column for each lane
    scale: float

    def pack(self, first: int, last: int) -> None:
        """Write the records of a range of lists."""
        d, width = self.sites.d, self.rows.shape[1]
        header, block = header_rows(d, width), OFFSETS + d
        lists, owners = self.graph.lists.between(first, last), self.owners[first:last]
        addresses, ends = self.starts[first:last], self.starts[first + 1 : last + 1]
        levels = np.arange(first, last) - self.graph.nodes[owners]
        which = np.repeat(np.arange(last - first), lists.sizes)
        offsets, lengths, is_accurate = self._offsets(owners[which], lists.indices)

        # Every block starts as padding, whose entries lead back to their own record.
        counts = (ends - addresses - header) // block
        first_blocks = starts_of(counts)
        blocks = np.zeros((first_blocks[-1], block, width), np.float32)
        blocks[:, LENGTHS] = FAR
        blocks.view(np.int32)[:, ADDRESSES] = np.repeat(addresses, counts)[:, None]

        order = np.argsort(which << 32 | lengths.view(np.int32))
        place, lane = np.divmod(np.arange(len(order)) - lists.starts[which], width)
        cells = np.empty_like(order)
        cells[order] = (first_blocks[which] + place) * (block * width) + lane
        words = blocks.reshape(-1)
        words[LENGTHS * width :][cells] = lengths
        words.view(np.int32)[ADDRESSES * width :][cells] = self.starts[self.graph.nodes[lists.indices] + levels[which]]
        for axis in range(d):
            words[(OFFSETS + axis) * width :][cells] = offsets[:, axis]

        headers = np.zeros((last - first, header * width), np.int32)
        headers.view(np.float64)[:, :d] = self.coordinates[owners]
        headers.view(np.float64)[which[~is_accurate], :d] = math.nan
        headers[:, 2 * d + SITE] = owners
        headers[:, 2 * d + END] = ends
        headers[:, 2 * d + BELOW] = self.starts[np.arange(first, last) - (levels > 0)]

        rows = self.rows[addresses[0] : ends[-1]]
        is_header = np.zeros(len(rows), bool)
        is_header[(addresses - addresses[0])[:, None] + np.arange(header)] = True
        rows[is_header] = headers.view(np.float32).reshape(-1, width)
        rows[~is_header] = blocks.reshape(-1, width)

    @np.errstate(all="ignore")
    def _offsets(self, s: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some entries' offsets and lengths as they are stored, and whether each is as accurate as it must be."""
        ends, origins = self.coordinates.take(t, axis=0), self.coordinates.take(s, axis=0)
        if self.sites.is_exact:
            offsets, least_length = ends - origins, 0.0
        else:
            low, error = self.sites.rest.transpose(0, 2, 1)
            offsets = _spokes(ends, low[t], origins, low[s])  # lemma: spokes_are_near
            sizes = (np.maximum(abs(part[s]), abs(part[t])).max(axis=1) for part in (low, error))
            least_length = 2 * least_size_for(*sizes, float(U))  # doubled to cover its own rounding
        is_finite = np.isfinite(offsets.sum(axis=1))
        offsets *= self.scale
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        is_accurate = is_finite & (lengths > LEAST_LENGTH + least_length * self.scale) & (self.sites.d <= MAX_AXES)
        is_far = ~(lengths < FAR)  # lemmas: offsets_are_accurate, far_entries_never_gain
        offsets[is_far], lengths[is_far] = 0, FAR
        return offsets.astype(np.float32), lengths.astype(np.float32), is_accurate


@compiled_methods
class Records(NamedTuple):
    """The words as a kernel reads them, in three types."""

    dims: tuple
    lanes: tuple
    singles: np.ndarray
    integers: np.ndarray
    doubles: np.ndarray

    @inline
    def field(self, address: int, name: int) -> int:
        return signed(self.integers[unsigned(address * len(self.lanes) + 2 * len(self.dims) + name)])

    @inline
    def coordinate(self, address: int, axis: int) -> float:
        return self.doubles[unsigned(address * (len(self.lanes) // 2) + axis)]

    @inline
    def first_block(self, address: int) -> int:
        return address + _compiled_header_rows(len(self.dims), len(self.lanes))

    @inline
    def least_length(self, block: int) -> float:
        return self.singles[unsigned((block + LENGTHS) * len(self.lanes))]

    @inline
    def entry(self, block: int, lane: int) -> int:
        """The address of an entry's own record."""
        return signed(self.integers[unsigned((block + ADDRESSES) * len(self.lanes) + lane)])
