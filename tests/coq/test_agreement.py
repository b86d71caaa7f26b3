"""The hand-written checker and both forms of the proved one agree, on sound certificates and on altered ones."""

import copy
import random
from collections import Counter
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.checker import ClaimMismatch, InvalidCertificate, claims, proved, verify
from exactann.checker.points import exact_points
from exactann.checker.records import Copy, Fan, Limits
from tests.checker import handwritten as write
from tests.checker.parsed import parsed

VECTORS = sorted((Path(__file__).parents[1] / "checker" / "vectors").glob("*/*.cert"))


def points_of(vector):
    return [[Fraction(x) for x in line.split(",")] for line in vector.with_suffix(".points").read_text().splitlines()]


def job(points, path, eps=10**40, step=0, lists=None, allow_containment=True):
    """The proved checkers' own input, which none of the tests in `verify` stands before."""
    exact = exact_points(points)
    opened, limits = partial(claims._opened, path, exact), Limits(10**4, 10**5)
    return proved.CertificateJob(exact, str(path), opened, limits, mpq(eps), mpq(step), lists, allow_containment)


@pytest.mark.parametrize("vector", VECTORS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_extracted_python_gives_a_vector_its_verdict(vector):
    assert (job(points_of(vector), vector).check(proved.Share(1, 1)) is None) == (vector.parent.name == "valid")


@pytest.mark.parametrize("vector", VECTORS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_program_gives_a_vector_its_verdict(proved_checker, vector):
    run = proved_checker(vector.with_suffix(".points"), vector, "--containment")
    expected = {"valid": (0, "proved"), "invalid": (1, "invalid")}[vector.parent.name]
    assert (run.returncode, run.stdout.partition(":")[0]) == expected, run.stdout + run.stderr


class Draft(NamedTuple):
    """A certificate as nested lists of numbers, with its points."""

    points: list
    factors: dict
    first: int
    bodies: list

    @classmethod
    def of(cls, points, path):
        header, records = parsed(path)
        factors = {name: Fraction(str(getattr(header, name))) for name in ("eps", "step", "unit")}
        return cls(points, factors, header.first, [body(s, record) for s, record in enumerate(records)])

    def data(self):
        return write.certificate(self.points, self.bodies, first=self.first, **self.factors)


def body(s, record):
    if isinstance(record, Copy):
        return write.copy_of(record.original)
    singles = [single(*each) for each in record.singles]
    if isinstance(record.cover, Fan):
        return write.with_fan(s, record.members, *fan_parts(record.cover), singles)
    return write.with_hints(s, record.members, record.cover, singles)


def single(point, proof):
    if isinstance(proof, Fan):
        return write.single_fan(point, *fan_parts(proof))
    denominator = int(np.prod([int(term.value.denominator) for term in proof], dtype=object))
    return write.multipliers(point, denominator, *([term.position, int(term.value * denominator)] for term in proof))


def fan_parts(fan):
    def dyadic(x):
        return int(x.numerator), 1 - x.denominator.bit_length()

    return [[dyadic(x) for x in z] for z in fan.tangents], dyadic(fan.cap) if fan.cap else 0, fan.bases


def nested_lists(part):
    yield part
    for item in part:
        if isinstance(item, list):
            yield from nested_lists(item)


def change_a_number(draft, s, rng):
    part, i = rng.choice(
        [(part, i) for part in nested_lists(draft.bodies[s]) for i, x in enumerate(part) if type(x) is int]
    )
    part[i] = max(0, rng.choice([part[i] - 2, part[i] - 1, part[i] + 1, part[i] + 2, 2 * part[i], rng.randrange(4)]))


def change_a_run(draft, s, rng):
    """Drop, repeat or move one of some counted items, and keep the count right."""
    runs = [part for part in nested_lists(draft.bodies[s]) if len(part) > 1 and part[0] == len(part) - 1]
    if runs:
        run = rng.choice(runs)
        item = run.pop(rng.randrange(1, len(run)))
        for _ in range(rng.randrange(3)):
            run.insert(rng.randint(1, len(run)), item)
        run[0] = len(run) - 1


def move_a_point(draft, s, rng):
    """Towards another point or away from it, by a hair or all the way; or else along an axis."""
    point, other = rng.choice(draft.points), draft.points[rng.choice([s, rng.randrange(len(draft.points))])]
    share = rng.choice([1, -1]) * Fraction(1, rng.choice([1, 2, 3, 10, 1000, 10**20]))
    if point == other:
        point[rng.randrange(len(point))] += share
    else:
        point[:] = [x + share * (y - x) for x, y in zip(point, other, strict=True)]


def change_a_factor(draft, _, rng):
    name, share = rng.choice(list(draft.factors)), Fraction(1, rng.choice([2, 10, 1000, 10**20]))
    value = draft.factors[name]
    draft.factors[name] = rng.choice([value * (1 + share), value * (1 - share), value + share])


def with_a_byte_changed(data, rng):
    place = rng.randrange(88, len(data))
    new = rng.choice([b"", bytes([rng.randrange(256)]), bytes([data[place] ^ 1]), bytes([0, data[place]])])
    return data[:place] + new + data[place + 1 :]


def compare(proved_checker, original, count, folder, rng):
    """Alter the draft `count` times, and count the verdicts. The shard that is tested is the site that was altered."""
    verdicts = Counter()
    for attempt in range(count):
        draft, s = copy.deepcopy(original), rng.randrange(len(original.bodies))
        change = rng.choice([change_a_number, change_a_run, move_a_point, move_a_point, change_a_factor, None])
        if change:
            change(draft, s, rng)
        (folder / "altered.cert").write_bytes(draft.data() if change else with_a_byte_changed(draft.data(), rng))
        (folder / "altered.points").write_text(write.points_text(draft.points))
        part, parts = (s + 1, len(draft.bodies)) if change and len(draft.bodies) > 3 else (1, 1)
        try:
            verify(draft.points, folder / "altered.cert", allow_containment=True, shard=(part, parts), workers=1)
            reason = None
        except InvalidCertificate as fault:
            reason = str(fault)
        run = proved_checker(
            folder / "altered.points", folder / "altered.cert", "--containment", "--shard", f"{part}/{parts}"
        )
        if "past the limit" in f"{reason} {run.stderr}":  # limits are each checker's own, and no rule of the format
            continue
        assert run.returncode == (reason is not None), (attempt, change, reason, run.stdout + run.stderr)
        refused = job(draft.points, folder / "altered.cert").check(proved.Share(part, parts))
        assert (refused is None) == (reason is None), (attempt, change, reason)
        verdicts[reason is None] += 1
    return verdicts


def test_altered_vectors(proved_checker, tmp_path):
    rng, verdicts = random.Random(1), Counter()
    for vector in VECTORS:
        if vector.parent.name == "valid" and points_of(vector):
            verdicts += compare(proved_checker, Draft.of(points_of(vector), vector), 90, tmp_path, rng)
    assert min(verdicts[True], verdicts[False]) > 800, verdicts


def clusters(rng):
    """Too far apart for the grid of the proved checker's tree."""
    return np.vstack([rng.integers(0, 50, (8, 2)), rng.integers(0, 50, (8, 2)) + 10**12])


BUILT = {
    "doubles": lambda rng: (rng.random((24, 2)), lambda points: ea.ClarksonIndex(points, "1/2")),
    "space": lambda rng: (rng.integers(0, 9, (7, 3)), lambda points: ea.ClarksonIndex(points, 2)),
    "clusters": lambda rng: (clusters(rng), lambda points: ea.ClarksonIndex(points, "1/2")),
    "grid with copies": lambda rng: (rng.integers(0, 6, (40, 2)), ea.DelaunayWalk),
}


@pytest.mark.parametrize("name", BUILT)
def test_altered_certificates_of_the_builders(proved_checker, name, tmp_path):
    array, build = BUILT[name](np.random.default_rng(2))
    build(array).certificate().save(tmp_path / "built.cert")
    points = [[Fraction(x) for x in row] for row in array.tolist()]
    (tmp_path / "built.points").write_text(write.points_text(points))
    assert proved_checker(tmp_path / "built.points", tmp_path / "built.cert").returncode == 0
    verdicts = compare(proved_checker, Draft.of(points, tmp_path / "built.cert"), 150, tmp_path, random.Random(3))
    assert min(verdicts[True], verdicts[False]) > 20, verdicts


def test_all_checkers_compare_the_claim_with_the_request_alike(checker):
    rng, verdicts = random.Random(4), Counter()
    for vector in VECTORS:
        points = points_of(vector)
        if vector.parent.name == "invalid" or not 0 < len(points) < 9:
            continue
        claim = verify(points, vector, allow_containment=True)
        for _ in range(12):
            hair = Fraction(1, 10**30)
            lists = [[t if rng.random() < 0.9 else rng.randint(0, len(points)) for t in row] for row in claim.lists]
            asked = {
                "eps": max(0, claim.eps + rng.choice([0, 0, 0, hair, 1, -hair])),
                "step": max(0, claim.step - rng.choice([0, 0, 0, hair, 1, -hair])),
                "lists": rng.choice([None, lists, lists, lists, lists, lists[:-1], [*lists, []]]),
                "allow_containment": rng.random() < 0.8,
            }
            try:
                expected = verify(points, vector, **asked) and None
            except ClaimMismatch:
                expected = 0
            assert proved.judge(job(points, vector, **asked)) == (checker, expected), (vector.name, asked)
            verdicts[expected] += 1
    assert min(verdicts[None], verdicts[0]) > 100, verdicts


def test_a_copy_has_the_list_of_its_original(checker):
    vector = VECTORS[0].parents[1] / "valid" / "copies.cert"  # the sites 3 and 4 are copies of 0, whose list is [1]
    for last, refused in (([1], None), ([2], 0), ([0, 3, 4], 0)):
        lists = [[1], [4, 2], [1], [1], last]
        assert proved.judge(job(points_of(vector), vector, lists=lists)) == (checker, refused)
