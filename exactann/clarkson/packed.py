"""The lists of a skip list, packed for the vector unit, and the error bounds of a scan in float32.

Each list is one *record* in a flat array of 32-bit words, and its *address* is the number of its first cache line. Its
entries t are sorted by length and cut into *blocks*, of one entry to a lane. A block holds the offsets t − s, axis by
axis. A second array, `targets`, has the address of each entry's own record on that level. Only a move reads it.

A header comes before the blocks. It holds the site s in doubles, the fields SITE, FIRST_BLOCK and BELOW, and then the
*directory*: the least length of each block after the first, filled out with infinity. So one cache line usually tells
which blocks a query needs.

Offsets and lengths are float32, and are multiplied by a power of two that brings a typical length near 1. They are
within OFFSET_ERROR of the true ones, relative to their own length. A list for which that cannot be shown has NaN for
its site, so that no bound on it holds. An entry beyond FAR, or one that only fills a block, is stored as FAR along the
first axis.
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
from exactann.runtime.simd import greater, lane_count, load_singles, mask_of, prefetch
from exactann.runtime.threads import share

SITE, FIRST_BLOCK, BELOW = range(3)
"""A header's fields: the site's index, the line after the header, and the address of the site's record one level down.
On the bottom level, that is the record's own."""

LINE = 16
"""The words in a cache line."""

LEAST_LENGTH, GREATEST_SIZE, FAR = 2.0**-50, 2.0**58, 2.0**60
"""Products of numbers in this range neither overflow nor underflow in float32. Lemma: scans_stay_in_range."""

UNIT_ERROR = float(U32)
OFFSET_ERROR = 2 * U32
MAX_AXES = 2**16

_FIELDS = 3
_MOST_ADDRESSES = 2**31 - 1
_MOST_BLOCKS = 2**23  # in one list
_WHOLE_LINE = (0,) * LINE
_LISTS_AT_ONCE = 1 << 12
_SAMPLE = 1000


def lanes_for(d: int) -> tuple[int, ...]:
    """A tuple with an item for each lane of a block. In a kernel, its length is a constant."""
    return (0,) * (8 if d == 2 else 16)


_spokes = cast(Any, spoke).py_func  # on arrays


def gain_error(d: Any, u: Any = U32) -> Any:
    """A computed gain is within this share of length·(size + length) of the true one."""
    return gamma(2 * d + 10, u)  # lemma: gain_error_is_ample


@inline
def gain_bounds(product: Any, square: Any, size: Any, error_rate: Any) -> tuple[Any, Any]:
    """Bounds on the gain ⟨q − s, t − s⟩ − |t − s|²/2, from that product and that square in float32."""
    gain = product - square * 0.5
    error = (math.sqrt(square) * size + square) * error_rate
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
    targets: np.ndarray  # int32: for the block that begins at the word w, from w // d on
    addresses: np.ndarray  # (n,): of each point's record on the bottom level; a copy has its first's
    top: int  # the address of the record at which a descent of the skip list begins
    scale: float

    @classmethod
    def of(cls, sites: Cloud, graph: SkipList, originals: np.ndarray) -> "PackedLists":
        d, width = sites.d, len(lanes_for(sites.d))
        blocks = np.maximum(1, -(-graph.lists.sizes // width))
        header_lines = -(-(2 * d + _FIELDS + blocks - 1) // LINE)
        starts = starts_of(header_lines + blocks * d * width // LINE)
        if starts[-1] > _MOST_ADDRESSES or blocks.max() > _MOST_BLOCKS:
            raise ValueError(f"{len(graph.lists.indices):,} entries are too many for a walk to address")
        owners = np.repeat(np.arange(len(sites)), graph.heights)
        words, targets = _aligned(starts[-1] * LINE), np.empty(starts[-1] * LINE // d, np.int32)
        coordinates, scale = np.ascontiguousarray(sites.high.T), _scale(sites, graph.lists, owners)
        packer = _Packer(sites, coordinates, scale, graph, owners, starts, header_lines, words, targets)
        share(packer.pack, len(owners), 1, "packing lists", _LISTS_AT_ONCE)
        top = starts[graph.nodes[graph.entry] + graph.heights[graph.entry] - 1]
        return cls(words, targets, starts[graph.nodes[originals]].astype(np.int32), int(top), scale)


def _aligned(count: int) -> np.ndarray:
    spare = np.empty(count + LINE, np.float32)
    return spare[-(spare.ctypes.data // spare.itemsize) % LINE :][:count]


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
    scale: float
    graph: SkipList
    owners: np.ndarray  # the site of each list
    starts: np.ndarray  # the address of each list, and then the end
    header_lines: np.ndarray  # of each list
    words: np.ndarray
    targets: np.ndarray

    def pack(self, first: int, last: int) -> None:
        """Write the records of a range of lists."""
        d, width, words = self.sites.d, len(lanes_for(self.sites.d)), self.words
        lists, owners = self.graph.lists.between(first, last), self.owners[first:last]
        addresses, ends = self.starts[first:last], self.starts[first + 1 : last + 1]
        first_blocks = addresses + self.header_lines[first:last]
        levels = np.arange(first, last) - self.graph.nodes[owners]
        which = np.repeat(np.arange(last - first), lists.sizes)  # the list of each entry
        offsets, lengths, is_accurate = self._offsets(owners[which], lists.indices)

        # A last block starts as padding, whose entries lead back to their own record.
        words[addresses[0] * LINE : ends[-1] * LINE] = math.inf
        last_blocks = (ends * LINE - d * width)[:, None]
        words[last_blocks + np.arange(d * width)] = FAR * (np.arange(d * width) < width)
        self.targets[last_blocks // d + np.arange(width)] = addresses[:, None]

        ranks = np.empty_like(which)
        ranks[np.argsort(which << 32 | lengths.view(np.int32))] = np.arange(len(which)) - lists.starts[which]
        numbers, lanes = np.divmod(ranks, width)
        blocks = first_blocks[which] * LINE + numbers * (d * width)
        for axis in range(d):
            words[blocks + axis * width + lanes] = offsets[:, axis]
        self.targets[blocks // d + lanes] = self.starts[self.graph.nodes[lists.indices] + levels[which]]

        coordinates = self.coordinates[owners]
        coordinates[which[~is_accurate]] = math.nan
        words.view(np.float64)[(addresses * (LINE // 2))[:, None] + np.arange(d)] = coordinates
        integers, fields = words.view(np.int32), addresses * LINE + 2 * d
        integers[fields + SITE] = owners
        integers[fields + FIRST_BLOCK] = first_blocks
        integers[fields + BELOW] = self.starts[np.arange(first, last) - (levels > 0)]
        leading = np.flatnonzero((lanes == 0) & (numbers > 0))
        words[fields[which[leading]] + _FIELDS + numbers[leading] - 1] = lengths[leading]

    @np.errstate(all="ignore")
    def _offsets(self, s: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some entries' offsets and lengths as they are stored, and whether each is as accurate as it must be."""
        ends, origins = self.coordinates.take(t, axis=0), self.coordinates.take(s, axis=0)
        if self.sites.is_exact:
            offsets, least_length = ends - origins, 0.0
        else:
            low, error = self.sites.rest.transpose(0, 2, 1)
            offsets = _spokes(ends, low[t], origins, low[s])  # lemma: spokes_are_near
            greatest_low, greatest_error = (np.maximum(abs(part[s]), abs(part[t])).max(axis=1) for part in (low, error))
            least_length = 2 * least_size_for(greatest_low, greatest_error, float(U))  # doubled for its own rounding
        is_finite = np.isfinite(offsets.sum(axis=1))
        offsets *= self.scale
        lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        is_accurate = is_finite & (lengths > LEAST_LENGTH + least_length * self.scale) & (self.sites.d <= MAX_AXES)
        is_far = ~(lengths < FAR)  # lemmas: offsets_are_accurate, far_entries_never_gain
        offsets[is_far], lengths[is_far] = FAR * (np.arange(self.sites.d) == 0), FAR
        return offsets.astype(np.float32), lengths.astype(np.float32), is_accurate


@compiled_methods
class Records(NamedTuple):
    """The lists as a kernel reads them, with the words in three types. A block is named by its first word."""

    dims: tuple
    lanes: tuple
    singles: np.ndarray
    integers: np.ndarray
    doubles: np.ndarray
    targets: np.ndarray

    @inline
    def field(self, address: int, name: int) -> int:
        return signed(self.integers[unsigned(address * LINE + 2 * len(self.dims) + name)])

    @inline
    def coordinate(self, address: int, axis: int) -> float:
        return self.doubles[unsigned(address * (LINE // 2) + axis)]

    @inline
    def block_size(self) -> int:
        return len(self.dims) * len(self.lanes)

    @inline
    def offsets(self, block: int, axis: int) -> Any:
        return load_singles(self.singles, block + axis * len(self.lanes), self.lanes)

    @inline
    def entry(self, block: int, lane: int) -> int:
        """An entry's place in `targets`."""
        return signed(unsigned(block) // unsigned(len(self.dims))) + lane

    @inline
    def blocks_between(self, address: int, shortest: float, longest: float) -> tuple[int, int]:
        """The first and the last block that may have an entry of a length in this range."""
        line, lane = divmod(2 * len(self.dims) + _FIELDS, LINE)  # where the directory starts
        line, end = address + line, self.field(address, FIRST_BLOCK)
        first = last = end * LINE
        while line < end:
            lengths = load_singles(self.singles, line * LINE, _WHOLE_LINE)
            first += self.block_size() * lane_count(mask_of(lengths < shortest) >> lane)
            last += self.block_size() * lane_count(mask_of(lengths <= longest) >> lane)
            line, lane = line + 1, 0
        return first, last

    @inline
    def fetch_header(self, address: int) -> None:
        prefetch(self.singles, address * LINE)

    @inline
    def fetch_block(self, block: int) -> None:
        for word in range(0, self.block_size(), LINE):
            prefetch(self.singles, block + word)

    @inline
    def fetch_short_record(self, address: int) -> None:
        """All of it, if it has one line of header and one block."""
        self.fetch_header(address)
        self.fetch_block((address + 1) * LINE)
        prefetch(self.targets, self.entry((address + 1) * LINE, 0))
