"""The test vectors, each with the reason that our checker gives. `python -m tests.checker.cases` writes their files.

An invalid vector has one defect. Where its name says "false", a checker that missed it would accept a false claim.
"""

from fractions import Fraction
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

from tests.checker.handwritten import (
    certificate,
    copy_of,
    leb128,
    multipliers,
    points_text,
    single_fan,
    with_fan,
    with_hints,
)

FOLDER = Path(__file__).with_name("vectors")


class Vector(NamedTuple):
    points: list
    data: bytes
    reason: str = ""


def on_line(*xs):
    return [[x] for x in xs]


def vector(points, bodies, reason="", **header):
    return Vector(points, certificate(points, bodies, **header), reason)


SQUARE = [[0, 1], [1, 2], [2, 3], [0, 3]]


def worked_fan(members=(1,), tangents=([0], [(-1, 2)]), cap=(1, 6), bases=SQUARE, singles=()):
    return with_fan(0, members, tangents, cap, bases, singles)


WORKED = [worked_fan(), with_hints(1, [0, 2], [1, 0, 2]), with_hints(2, [1], [1, 1, 0])]


def worked(reason="", *, site0=WORKED[0], site1=WORKED[1], site2=WORKED[2], more=(), points=(0, 2, 3), **header):
    """The certificate of the manual, with some part replaced."""
    return vector(on_line(*points), [site0, site1, site2, *more], reason, **({"eps": 1, "step": 0} | header))


def edited(edit, reason):
    return Vector(worked().points, edit(worked().data), reason)


def one_site(kept, others, body, reason="", **header):
    """A containment certificate for a site at the origin."""
    points = [[0] * len(others[0]), *kept, *others]
    return vector(points, [body], reason, first=1 + len(kept), **header)


def by_single(kept, other, single, reason="", **header):
    body = with_hints(0, range(1, 1 + len(kept)), [0], [single])
    return one_site(on_line(*kept), on_line(other), body, reason, **header)


def by_hint(t, b, reason="", **header):
    return one_site([t], [b], with_hints(0, [1], [1]), reason, **header)


def by_fan(kept, others, tangents, cap, bases, reason="", singles=(), **header):
    body = with_fan(0, range(1, 1 + len(kept)), tangents, cap, bases, singles)
    return one_site(kept, others, body, reason, **header)


def cube_cell(d, others, reason=""):
    """The Voronoi cell of a lattice point: a cube between the floor and no cap. Rows 2i and 2i + 1 are opposite."""
    kept = [[sign * 2 * (axis == i) for axis in range(d)] for i in range(d) for sign in (1, -1)]
    corners = [[2 * i + side for i, side in enumerate(sides)] for sides in product((0, 1), repeat=d)]
    bases = [[*corner, end] for corner in corners for end in (2 * d, 2 * d + 1)]
    return by_fan(kept, others, [[0] * d], 0, bases, reason, eps=0, step=0)


def open_cell(others, reason=""):
    """The cell q ≤ 1, whose vertices include the direction −1."""
    return by_fan([[2]], others, [[0], [-1]], 0, SQUARE, reason, eps=0, step=0)


def strip(other, reason="", cap=0, tangent=0, **header):
    """With no cap, two of the vertices are directions along which H(±2) is 0."""
    bases = [[0, 2], [1, 2], [0, 3], [1, 3]]
    return by_fan([[2], [-2]], [[other]], [[tangent]], cap, bases, reason, eps=1, step=1, **header)


def settled_and_hinted(hint, reason=""):
    """A single covers the rival. The first entry would cover it too, and the second would not."""
    body = with_hints(0, [1, 2], [hint], [multipliers(3, 1, (0, 1))])
    return one_site(on_line(2, -2), [[3]], body, reason, eps=1, step=0)


def own_single(single, reason=""):
    """The last site of the worked certificate, with a single for itself."""
    return worked(reason, site2=with_hints(2, [1], [1, 1, 0], [single]))


def prism(corner, others, cap, reason="", eps=1):
    """In 2-D: three list entries about the site, the floor and the cap."""
    kept = [[corner, 0], [0, corner], [-corner, -corner]]
    bases = [[*pair, end] for pair in combinations(range(3), 2) for end in (3, 4)]
    return by_fan(kept, others, [[0, 0]], cap, bases, reason, eps=eps, step=0)


TRIANGLE = [[0, 1], [0, 3], [1, 3]]  # two entries and −H(b)
HAIR = Fraction(1, 10**30)
PRIMES = [2**p - 1 for p in (521, 607, 1279, 2203, 2281)]  # their product is too long to be a common denominator


def unrelated(reason="", last=3):
    others = on_line(*(4 + Fraction(1, p) for p in PRIMES), last)
    return by_fan([[2]], others, [[0], [-4]], 256, SQUARE, reason, eps=1, step=0)


# The vertex of G(3) and G(6) is outside H(4), but it is over Ψ, so the point 4 needs a single.
EXCEPTION = {
    "kept": on_line(3, 6, 12, -3),
    "others": on_line(4),
    "tangents": [[0], [-16]],
    "cap": 4096,
    "bases": [[0, 4], [0, 1], [1, 2], [2, 6], [5, 6], [4, 5]],
    "eps": 1,
    "step": 1,
}

VALID = {
    "worked-example": worked(),
    "no-points": vector([], [], eps=0, step=0, d=3),
    "no-points-in-no-dimensions": vector([], [], eps=0, step=0, d=0),
    "unit-zero-puts-each-tangent-at-the-site": strip(2, tangent=5, unit=0),
    "copy-of-a-copy": vector(on_line(7, 7, 7), [with_hints(0, [], [0] * 3), copy_of(0), copy_of(1)], eps=0, step=0),
    "multipliers-at-one-position-add-up": by_single([2], 4, multipliers(2, 3, (0, 1), (0, 3)), eps=1, step="1/3"),
    "hint-for-a-settled-rival": settled_and_hinted(1),
    "single-for-the-site-itself": own_single(multipliers(2, 1)),
    "one-point": vector([[5, -7]], [with_hints(0, [], [0])], eps=0, step=0),
    "rational-points": worked(points=(Fraction(1, 7), Fraction(17, 21), Fraction(8, 7)), unit="1/3"),
    "huge-points": worked(points=(-(10**40), 10**40, 2 * 10**40), unit=10**40),
    "negative-exponents": worked(site0=worked_fan(tangents=[[0], [(-1, -3)]], cap=(1, -4)), unit=32),
    "unrelated-denominators": unrelated(),
    "factors-not-in-lowest-terms": worked(eps=(300, 300), step=(0, 7)),
    "number-with-high-zeros": worked(site2=[b"\x82\x80\x00", *WORKED[2][1:]]),
    "list-unordered-with-repeats-and-own-site": worked(site1=with_hints(1, [2, 1, 0, 2], [3, 0, 4])),
    "bases-repeated-and-unordered": worked(site0=worked_fan(bases=SQUARE[::-1] + SQUARE[:1])),
    "row-in-no-basis": worked(site0=worked_fan(members=[2, 1], bases=[[i + 1, j + 1] for i, j in SQUARE])),
    "copies": worked(
        site1=with_hints(1, [0, 2], [1, 0, 2, 1, 1]),
        site2=with_hints(2, [1], [1, 1, 0, 1, 1]),
        more=[copy_of(0), copy_of(3)],
        points=(0, 2, 3, 0, 0),
    ),
    "containment-with-no-rivals": vector(on_line(0, 1), [with_hints(0, [1], [])], eps=0, step=0, first=2),
    "containment-fan-with-no-rivals": vector(
        on_line(0, 2),
        [with_fan(0, [1], [[-4], [0], [4]], 64, [[1, 2], [2, 3], [3, 4], [1, 4]])],
        eps=1,
        step=0,
        first=2,
    ),
    "containment-with-empty-list": one_site([], [[0]], with_hints(0, [], [0]), eps=0, step=0),
    "multipliers-two": one_site(
        [[24, 7], [24, -7]],
        [[25, 0]],
        with_hints(0, [1, 2], [0], [multipliers(3, 100, (0, 49), (1, 49))]),
        eps=1,
        step="1/2",
    ),
    "multipliers-all-three-tight": by_single([5], 5, multipliers(2, 1, (0, 1)), eps=1, step=1),
    "multipliers-tight": by_single([2], 4, multipliers(2, 3, (0, 4)), eps=1, step="1/3"),
    "multipliers-long": by_single([2], 3, multipliers(2, 3**200, (0, 3**200 + 1)), eps=1, step=0),
    "single-covers-its-copies": one_site(
        [[2]], [[3], [3]], with_hints(0, [1], [0, 0], [multipliers(3, 1, (0, 1))]), eps=1, step=0
    ),
    "single-fan-over-the-surface": by_single([3, 6], 4, single_fan(3, [], 0, TRIANGLE), eps=1, step=1),
    "single-fan-touches-the-surface": by_single([9, 18], 10, single_fan(3, [], 0, TRIANGLE), eps="1/2", step=1),
    "single-fan-cap-tight": by_single([9, 18], 12, single_fan(3, [], 1024, TRIANGLE), eps=1, step=1),
    "hint-tight": by_hint([2], [4], eps=1, step="1/3"),
    "hint-tight-off-the-line": by_hint([3, 4], [6, 0], eps=4, step=0),
    "hint-for-the-entry-itself": by_hint([1, 1], [1, 1], eps="1/3", step="1/3"),
    "hint-in-128-dimensions": by_hint([1] * 128, [2] * 64 + [1] * 64, eps=1, step=0),
    "fan-with-a-single-for-one-rival": by_fan(**EXCEPTION, singles=[single_fan(5, [], 0, [[0, 1], [0, 5], [1, 5]])]),
    "fan-with-a-direction": open_cell(on_line(2, 3, 4, 5, 6, 0)),
    "fan-direction-tight": strip(2),
    "fan-2d-with-a-cap": prism(1, [[3, 4], [-1, -2]], 178),
    **{f"fan-{d}d-lattice-cell": cube_cell(d, [[*p] for p in product((-2, 0, 2), repeat=d)]) for d in (1, 2, 3, 4)},
}

INVALID = {
    # The file
    "file-empty": edited(lambda data: b"", "cut short"),
    "file-of-another-kind": edited(lambda data: b"x" + data[1:], "not a certificate"),
    "file-of-a-later-version": worked("format version 3 is unknown", version=3),
    "file-of-version-1-but-not-json": worked("format version 1 is unknown", version=1),
    "file-with-a-zero-before-its-version": worked("format version 02 is unknown", version="02"),
    "file-with-a-space-before-its-first-line": edited(lambda data: b" " + data, "not a certificate"),
    "file-with-a-byte-order-mark": edited(lambda data: b"\xef\xbb\xbf" + data, "not a certificate"),
    "file-with-a-carriage-return": edited(lambda data: data[:87] + b"\r" + data[87:], "first line is cut short or mal"),
    "file-cut-in-the-first-line": edited(lambda data: data[:50], "first line is cut short"),
    "file-cut-in-the-header": edited(lambda data: data[:92], "the file is cut short"),
    "file-cut-in-a-record": edited(lambda data: data[:-1], "the file is cut short"),
    "file-cut-between-records": edited(lambda data: data[:-8], "the file is cut short"),
    "file-with-a-trailing-byte": edited(lambda data: data + b"\0", "goes on after its last record"),
    "file-with-an-extra-record": worked("goes on after its last record", more=[copy_of(2)]),
    "header-with-too-few-points": vector(
        on_line(0, 1), [with_hints(0, [], [0])], "another number of points", eps=0, step=0, n=1
    ),
    "header-with-another-dimension": vector([[1]], [with_hints(0, [], [0])], "another dimension", eps=0, step=0, d=2),
    "header-with-no-dimensions": vector([[1]], [with_hints(0, [], [0])], "another dimension", eps=0, step=0, d=0),
    "header-first-past-the-points": vector([[0]], [with_hints(0, [], [])], "first rival", eps=0, step=0, first=2),
    "header-eps-over-zero": worked("a denominator is 0", eps=(1, 0)),
    "header-step-over-zero": worked("a denominator is 0", step=(0, 0)),
    "header-unit-over-zero": worked("a denominator is 0", unit=(1, 0)),
    "record-of-unknown-kind": worked("site 2: the record is of an unknown kind", site2=[3, *WORKED[2][1:]]),
    "record-empty": worked("site 2: the record is cut short", site2=[]),
    "record-with-a-trailing-number": worked("site 1: the record goes on", site1=[WORKED[1], 0]),
    "record-ends-inside-a-number": worked("site 2: the record is cut short", site2=leb128(WORKED[2])[:-1] + b"\x80"),
    "record-with-a-huge-count": worked("site 2: the record is cut short", site2=[2, 2**70, 1]),
    "record-with-a-huge-size": edited(lambda data: data[:-8] + leb128(2**70) + data[-7:], "the file is cut short"),
    # Lists and copies
    "list-entry-negative": worked("site 2: an entry of the list", site2=with_hints(2, [1, -1], [1, 1, 0])),
    "list-entry-past-the-points": worked("site 2: an entry of the list", site2=with_hints(2, [1, 3], [1, 1, 0])),
    "containment-list-names-a-rival-false": one_site(
        [[-1]], [[1]], with_hints(0, [2], [1]), "not the kept points", eps=1, step=0
    ),
    "containment-list-out-of-order": one_site(
        on_line(1, 2), [[1]], with_hints(0, [2, 1], [2]), "not the kept points", eps=1, step=0
    ),
    "copy-of-itself": worked("site 2: it borrows the proof of a site that is not earlier", site2=copy_of(2)),
    "copy-of-a-later-site": vector(
        on_line(0, 0), [copy_of(1), with_hints(1, [], [0, 0])], "site 0: it borrows", eps=0, step=0
    ),
    "copy-of-another-place-false": vector(
        on_line(0, 1), [with_hints(0, [1], [0, 1]), copy_of(0)], "site 1: .* at another place", eps=0, step=0
    ),
    "copy-of-a-copy-at-another-place-false": vector(
        on_line(0, 0, 1), [with_hints(0, [2], [0, 0, 1]), copy_of(0), copy_of(1)], "site 2: .* place", eps=0, step=0
    ),
    # Singles and multipliers
    "single-for-the-site-itself-fails": own_single(multipliers(2, 1, (0, 1)), "do not cover point 2"),
    "multipliers-at-one-position-add-up-to-too-much": by_single(
        [2], 4, multipliers(2, 3, (0, 4), (0, 4)), "do not cover", eps=1, step="1/3"
    ),
    "single-of-unknown-kind": by_single([2], 3, [2, 2, 1, 1, 0, 1], "a single is of an unknown kind", eps=1, step=0),
    "single-past-the-points": by_single([2], 3, multipliers(3, 1, (0, 1)), "not for a point", eps=1, step=0),
    "single-for-another-point-false": by_single([2], -3, multipliers(1, 1, (0, 1)), "no proof", eps=1, step=0),
    "single-wrong-though-not-needed": worked(
        "site 2: the multipliers", site2=with_hints(2, [1], [1, 1, 0], [multipliers(0, 1)])
    ),
    "multipliers-over-zero": by_single([2], 3, multipliers(2, 0, (0, 1)), "a denominator is 0", eps=1, step=0),
    "multipliers-past-the-list": by_single([2], 3, multipliers(2, 1, (1, 1)), "past the end", eps=1, step=0),
    "multipliers-residual-too-long-false": by_single([], 1, multipliers(1, 1), "do not cover", eps=2, step=1),
    "multipliers-short-by-a-hair-false": by_single(
        [2], 4, multipliers(2, 3, (0, 4)), "do not cover", eps=1 - HAIR, step="1/3"
    ),
    "multipliers-mu-and-nu-negative-false": by_single(
        [10, -10], 1, multipliers(3, 1, (0, 1), (1, 1)), "do not cover", eps=1, step="1/2"
    ),
    "multipliers-mu-negative-false": by_single([5], 5, multipliers(2, 1, (0, 1)), "do not cover", eps=1, step=2),
    "multipliers-nu-negative-by-a-hair": by_single(
        [1, 5, 3], 3, multipliers(4, 10**30, (0, 1), (1, 1), (2, 10**30 - 2)), "do not cover", eps=1, step=1
    ),
    "multipliers-nu-negative-false": by_single(
        [1, 5], 3, multipliers(3, 2, (0, 1), (1, 1)), "do not cover", eps=1, step=1
    ),
    # Hints
    "hints-too-few": worked("site 2: the record is cut short", site2=with_hints(2, [1], [1, 1])),
    "hint-past-the-list": worked("site 2: a hint is past the end", site2=with_hints(2, [1], [2, 1, 0])),
    "hint-zero-for-an-open-rival-false": one_site([], [[1]], with_hints(0, [], [0]), "no proof", eps=9, step=0),
    "hint-names-the-sites-own-place-false": by_hint([0], [1], "one multiplier", eps=1, step=0),
    "hint-for-the-sites-own-place": by_hint([1], [0], "one multiplier", eps=1, step=0),
    "hint-short-by-a-hair-false": by_hint([2], [4], "one multiplier", eps=1, step=Fraction(1, 3) + HAIR),
    "hint-short-off-the-line-false": by_hint([3, 4], [6, 0], "one multiplier", eps=4 - HAIR, step=0),
    "hint-passes-only-when-squared-false": by_hint([10], [1], "one multiplier", eps=0, step=1),
    "hint-with-a-step-past-eps-false": by_hint([1], [1], "one multiplier", eps=1, step=1 + HAIR),
    "hint-fails-for-a-settled-rival": settled_and_hinted(2, "one multiplier"),
    # Any fan
    "fan-cap-at-unit-zero-is-still-a-cap": strip(2, "the cap is too low", cap=1, unit=0),
    "fan-empty-false": by_fan([], [[1]], [], 0, [], "the fan is empty", eps=1, step=0),
    "fan-with-a-hole-false": by_fan([[2]], [[-9]], [[0]], 1024, [[0, 1], [0, 2]], "the fan has a hole", eps=1, step=0),
    "fan-one-basis-twice": worked("the fan has a hole", site0=worked_fan(bases=[[0, 1], [0, 1]])),
    "fan-folded-back-false": by_fan(
        [[2]], [[-9]], [[0], [1]], 0, [[0, 1], [0, 2], [1, 2]], "the fan has a hole", eps=1, step=0
    ),
    "fan-row-does-not-exist": worked("row that does not exist", site0=worked_fan(bases=[*SQUARE, [0, 4]])),
    "fan-basis-singular": worked(
        "do not meet in one point", site0=worked_fan(tangents=[[0], [-4], [0]], bases=[[1, 3]])
    ),
    "fan-vertex-with-y-negative": by_fan(
        [[2]], [[3]], [[(1, -20)], [(-1, -20)]], 64, SQUARE, "has y < 0 or w < 0", eps=1, step=0
    ),
    "fan-vertex-with-w-negative": by_fan(
        [[2], [-2]], [[3]], [[8]], 0, [[0, 1], [0, 2], [1, 2]], "has y < 0 or w < 0", eps=1, step=0
    ),
    "fan-cap-too-low": worked("the cap is too low", site0=worked_fan(cap=(2**60 - 1, -54))),
    "fan-cap-too-low-on-the-far-side": by_fan([[2]], [[-3]], [[0]], 63, [[0, 1]], "cap is too low", eps=1, step=0),
    "fan-cap-too-low-for-the-corner": prism(1, [[3, 4], [-1, -2]], 177, "the cap is too low"),
    "fan-cap-hides-a-rival-false": by_fan(
        [[2]], [[-1000]], [[0], [-4]], 64, SQUARE, "the cap is too low", eps=1, step=0
    ),
    "fan-cap-negative": worked("the cap is too low", site0=worked_fan(cap=-64)),
    "fan-cap-at-eps-zero": worked("the cap is too low", eps=0),
    # A single's fan
    "single-fan-touches-outside-h-false": by_single(
        [3, 9], 6, single_fan(3, [], 0, TRIANGLE), "not over Ψ", eps=1, step=1
    ),
    "single-fan-under-the-surface-false": by_single(
        [9, 18], 10, single_fan(3, [], 0, TRIANGLE), "not over Ψ", eps=Fraction(1, 2) - HAIR, step=1
    ),
    "single-fan-with-a-hole": by_single([3, 6], 4, single_fan(3, [], 0, TRIANGLE[1:]), "a hole", eps=1, step=1),
    "single-fan-cap-too-low": by_single([9, 18], 12, single_fan(3, [], 1023, TRIANGLE), "too low", eps=1, step=1),
    "single-fan-row-does-not-exist": by_single(
        [3, 6], 4, single_fan(3, [], 0, [*TRIANGLE, [0, 4]]), "row that does not exist", eps=1, step=1
    ),
    # The record's own fan
    "fan-vertex-outside-h-by-a-hair": by_fan(
        [[2]], [[2 - HAIR]], [[0], [-4]], 64, SQUARE, "outside H.b. for point 2", eps=1, step=0
    ),
    "fan-vertex-outside-h-with-unrelated-denominators": unrelated("outside H.b. for point 7", 2 - HAIR),
    "fan-direction-outside-h-false": open_cell(on_line(2, 3, 4, 5, 6, -HAIR), "outside H.b. for point 7"),
    "fan-direction-outside-h-by-a-hair-false": strip(2 + HAIR, "outside H.b. for point 3"),
    "fan-rival-at-the-edge-of-one-ball-false": by_fan(
        [], [[3]], [[-4], [0], [(15, -2)]], 4096, SQUARE, "outside H.b. for point 1", eps=4, step=0
    ),
    # Sites 0 and 1 have the same direction as a vertex, and only for site 1 is a rival beyond it.
    "false-by-shared-vertex": vector(
        on_line(3, 0, -3),
        [*(with_fan(s, [s + 1], [[0], [1]], 0, SQUARE) for s in (0, 1)), with_hints(2, [1], [1, 1, 0])],
        "site 1: .* outside H.b. for point 0",
        eps=0,
        step=0,
    ),
    "fan-without-the-single-it-needs": by_fan(**EXCEPTION, reason="outside H.b. for point 5"),
    **{
        f"fan-{d}d-corner-cut-by-a-hair-false": cube_cell(
            d, [*([*p] for p in product((-2, 0, 2), repeat=d)), [2 - HAIR] * d], "outside H.b."
        )
        for d in (2, 3, 4)
    },
}


def path_graph(n, wrong=()):
    """Points on a line, each with its Voronoi cell. The sites in `wrong` skip a neighbour."""
    bodies = [with_hints(0, range(n), range(1, n + 1))]
    for s in range(1, n - 1):
        members = [s - 1, s + 1 + (s in wrong)]
        bodies.append(with_fan(s, members, [[0]], 0, [[0, 2], [1, 2], [0, 3], [1, 3]]))
    bodies[0][-1], last = [0, *range(2, n + 1)], with_hints(n - 1, range(n), [*range(1, n), 0])
    points = [[s] for s in range(n)]
    return points, certificate(points, [*bodies, last], eps=0, step=0)


if __name__ == "__main__":
    for kind, vectors in (("valid", VALID), ("invalid", INVALID)):
        (FOLDER / kind).mkdir(parents=True, exist_ok=True)
        for name, (points, data, _) in vectors.items():
            (FOLDER / kind / f"{name}.points").write_text(points_text(points), newline="\n")
            (FOLDER / kind / f"{name}.cert").write_bytes(data)
