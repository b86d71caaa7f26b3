import ast
import os
import pickle
import random
import subprocess
import sys
import tracemalloc
import types
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

import exactann.checker
from exactann.checker import (
    ClaimMismatch,
    InvalidCertificate,
    claims,
    format2,
    rules,
    shards,
    verify,
    verify_containment,
)
from exactann.checker.records import Header, Limits
from tests.checker.cases import FOLDER, VALID, by_single, path_graph, worked, worked_fan
from tests.checker.handwritten import certificate, multipliers, with_fan, with_hints
from tests.clarkson.reference import z3_contains

STORED = Path(__file__).with_name("version2.cert")
POINTS = [["0", "0"], ["0.1", "0"], ["0", "0.1"], ["0.1", "0.1"], ["0.3", "0.2"], ["0.7", "0.1"], ["0.1", "0"]]
POINTS += [["-2.5", "1/3"], ["0.4", "-0.9"]]
LISTS = [
    [1, 2, 3, 4, 5, 7, 8],
    [0, 2, 3, 4, 5, 7, 8],
    [0, 1, 3, 4, 5, 7, 8],
    [0, 1, 2, 4, 5, 7, 8],
    [1, 2, 3, 5, 7, 8],
    [1, 4, 7, 8],
    [0, 2, 3, 4, 5, 7, 8],
    [0, 8],
    [0, 5, 7],
]


def test_format_version_2_opens():
    claim = verify(POINTS, STORED)
    assert (claim.eps, claim.step, claim.lists, claim.sites) == (Fraction(1, 2), Fraction(1, 4), LISTS, range(9))
    assert type(claim.eps) is Fraction
    with pytest.raises(InvalidCertificate, match="other points: their SHA-256"):
        verify(POINTS[::-1], STORED)


def test_no_part_of_a_file_passes_for_whole(checked):
    points, data, _ = VALID["copies"]
    for size in range(len(data)):
        with pytest.raises(InvalidCertificate):
            checked(points, data[:size])


def test_whatever_survives_a_random_edit_is_true(checked):
    """Any other exception is a crash."""
    r, survivors = random.Random(0), set()
    small = [vector for vector in VALID.values() if vector.points and len(vector.points[0]) == 1]
    for _ in range(2500):
        points, data, _ = r.choice(small)
        edited, at = bytearray(data), r.randrange(88, len(data))
        edited[at] = r.choice([0, 1, 2, 3, edited[at] + 1, edited[at] - 1, r.randrange(256)]) % 256
        try:
            claim = checked(points, edited, allow_containment=True)
        except InvalidCertificate:
            continue
        places = tuple(map(tuple, points))
        for s, members in enumerate(claim.lists):
            survivors.add(
                (places[s], tuple(places[t] for t in members), places[claim.first_rival :], claim.eps, claim.step)
            )
    assert len(survivors) > 50
    assert all(z3_contains(*survivor) for survivor in survivors)


def test_the_claim_must_imply_the_callers():
    longer = [[*members, 8] for members in LISTS]
    by_copies = [[6 if t == 1 else t for t in members] for members in LISTS]
    for asked in ({"eps": "1/2", "step": 0.25, "lists": LISTS}, {"eps": 1, "step": 0}, {"lists": longer}):
        assert verify(POINTS, STORED, **asked).eps == Fraction(1, 2)
    assert verify(POINTS, STORED, lists=by_copies).lists == LISTS
    for asked, reason in [
        ({"eps": "0.499"}, "its eps is 1/2, which is more than 0.499"),
        ({"step": "0.251"}, "its step is 1/4, which is less than 0.251"),
        ({"lists": LISTS[1:]}, "it has 9 lists, and 8 were given"),
        ({"lists": [*LISTS[:6], LISTS[6][1:], *LISTS[7:]]}, f"site 6 has point {LISTS[6][0]},"),
        ({"lists": [[-1, 9, *(t for t in members if t != 8)] for members in LISTS]}, "has point 8,"),
    ]:
        with pytest.raises(ClaimMismatch, match=reason):
            verify(POINTS, STORED, **asked)


def test_a_list_is_matched_by_places(checked):
    assert checked(*VALID["list-unordered-with-repeats-and-own-site"], lists=[[1], [0, 2], [1]]).lists[1] == [
        2,
        1,
        0,
        2,
    ]
    points = [[0], [1], [0]]
    bodies = [with_hints(0, [1], [0, 1, 0]), with_hints(1, [2], [1, 0, 1]), [0, 0]]
    assert checked(points, certificate(points, bodies, eps=0, step=0), lists=[[1], [0], [1]]).lists == [[1], [2], [1]]


@pytest.mark.parametrize(
    "options",
    [
        {"eps": -1},
        {"step": "x"},
        {"eps": np.inf},
        {"workers": 0},
        {"shard": (0, 2)},
        {"shard": (3, 2)},
        {"scheduler": "a"},
    ],
)
def test_a_bad_option_is_the_callers_fault(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be") as raised:
        verify(POINTS, STORED, **options)
    assert not isinstance(raised.value, InvalidCertificate)


def test_a_containment_is_not_taken_for_a_walk():
    path = FOLDER / "valid" / "hint-tight.cert"
    assert verify_containment([0], [[2]], [[4]], path).first_rival == 2
    with pytest.raises(ClaimMismatch, match="use verify_containment"):
        verify([[0], [2], [4]], path)
    with pytest.raises(ClaimMismatch, match="not the kept points"):
        verify_containment([0], [[2], [4]], [], path)
    with pytest.raises(ClaimMismatch, match="the site, kept, then others"):
        verify([[4]], path, allow_containment=True)
    with pytest.raises(ClaimMismatch, match="its claim is 'walk'"):
        verify_containment([0], [], [[2], [3]], FOLDER / "valid" / "worked-example.cert")


def test_numbers_far_past_a_proofs_need_are_refused(checked):
    def far_tangent(z):
        return worked(site0=worked_fan(tangents=[[0], [-4], [z]], bases=[[0, 1], [1, 2], [2, 4], [0, 4]]))

    def multiplier(bits):
        return by_single([2], 3, multipliers(2, 2 ** (bits - 1), (0, 2 ** (bits - 1))), eps=1, step=0)

    def alone(**header):
        return [[0]], certificate([[0]], [with_hints(0, [], [0])], **({"eps": 1, "step": 0} | header))

    def in_dimension(d):
        points = [[0] * d]
        return points, certificate(points, [with_fan(0, [], [[0] * d] * d, 0, [range(d + 1)])], eps=0, step=0)

    for within, past in [  # here T = 420
        (far_tangent((1, 1679)), far_tangent((1, 1680))),
        (far_tangent((3, -1678)), far_tangent((3, -1679))),
        (multiplier(4 * 428 * 9), multiplier(4 * 428 * 9 + 1)),
        (alone(eps=10**699), alone(eps=10**700)),
        (alone(step=Fraction(1, 10**697)), alone(step=Fraction(1, 10**698))),
        tuple(([], certificate([], [], eps=1, step=0, d=1, unit=10**power)) for power in (403, 404)),
        (alone(unit=10**419), alone(unit=10**420)),
    ]:
        checked(*within, allow_containment=True)
        with pytest.raises(InvalidCertificate, match="past the limit"):
            checked(*past, allow_containment=True)
    with pytest.raises(InvalidCertificate, match="do not meet"):
        checked(*in_dimension(8))
    with pytest.raises(InvalidCertificate, match="past the limit"):
        checked(*in_dimension(9))


@pytest.mark.parametrize(("eps", "digits"), [(0, 1), (5, 1), (mpq(1, 9), 1), (mpq(1, 10), 2)])
def test_the_limits_are_those_of_the_manual(eps, digits):
    limits = Limits.of(Header(2, "", 1, 3, 0, mpq(eps), mpq(7), mpq(1)), longest_coordinate=5)
    assert limits.tangent == 400 + 16 * 5 + 4 * digits
    assert limits.multiplier == (limits.tangent + 4 * (len(str(eps)) + 1)) * 25


def test_shards_are_checked_apart_and_cover_every_site(checked):
    points, data = path_graph(20)
    counts = []
    assert [s for i in range(1, 8) for s in checked(points, data, shard=(i, 7), progress=counts.append).sites] == [
        *range(20)
    ]
    assert sum(counts) == 20
    points, data = path_graph(20, wrong=[10])
    assert checked(points, data, shard=(1, 2)).sites == range(10)
    with pytest.raises(InvalidCertificate, match=r"site 10: .* point 11"):
        checked(points, data, shard=(2, 2))
    with pytest.raises(InvalidCertificate, match="cut short"):
        checked(points, data[:-1], shard=(1, 2))


@pytest.mark.parametrize("workers", [1, 2])
def test_the_first_fault_is_found_in_any_shard(checked, monkeypatch, workers):
    monkeypatch.setattr(claims, "SHARD_BYTES", 50)
    started, start, counts = [], shards._start, []
    monkeypatch.setattr(shards, "_start", lambda: started.append(start()) or started[-1])
    assert len(checked(*path_graph(90), workers=workers, progress=counts.append).lists) == sum(counts) == 90
    assert len(counts) > 20 and len(started) == (0 if workers == 1 else 2)
    for wrong in ([1, 70], [40, 45], [87]):
        with pytest.raises(InvalidCertificate, match=f"site {wrong[0]}: "):
            checked(*path_graph(90, wrong), workers=workers)
    assert all(process.returncode is not None for process in started)
    started.clear()
    assert checked(*path_graph(10), workers=workers) and not started


def test_a_dead_process_is_no_verdict(checked, monkeypatch):
    monkeypatch.setattr(claims, "SHARD_BYTES", 50)
    started, start = [], shards._start
    monkeypatch.setattr(shards, "_start", lambda: started.append(start()) or started[-1])
    with pytest.raises(ChildProcessError, match="died"):
        checked(*path_graph(200), workers=2, progress=lambda _: [process.kill() for process in started])


@pytest.mark.skipif(not hasattr(os, "getpgid"), reason="needs process groups")
def test_ctrl_c_at_the_terminal_does_not_reach_a_worker():
    with shards._start() as process:
        assert os.getpgid(process.pid) != os.getpgid(0)
    assert process.returncode == 0


def test_memory_does_not_grow_with_the_proofs(tmp_path):
    points = [[0]] * 100
    padded = [b"\x82", b"\x80" * 20_000, b"\x00"]  # the kind of the record, with needless zeros
    (tmp_path / "p").write_bytes(certificate(points, [[padded, 0, 0, [0] * 100]] * 100, eps=0, step=0))
    tracemalloc.start()
    verify(points, tmp_path / "p", workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * (tmp_path / "p").stat().st_size


def test_a_claim_can_be_pickled():
    assert pickle.loads(pickle.dumps(verify(POINTS, STORED))).lists == LISTS


def test_it_stands_on_gmpy2_and_the_standard_library():
    sources = [path.read_text() for path in Path(exactann.checker.__file__).parent.glob("*.py")]
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
            assert name.startswith("exactann.checker") or name.split(".")[0] in {"gmpy2", *sys.stdlib_module_names}
    script = f"import sys, exactann.checker as c; c.verify({POINTS}, sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, STORED], capture_output=True, text=True, check=True)
    assert not {"numpy", "numba", "scipy", "exactann.clarkson"} & set(loaded.stdout.split())


def test_a_record_is_read_in_parts_and_no_further_than_its_end(monkeypatch, tmp_path):
    monkeypatch.setattr(format2, "_READ_BYTES", 100)
    bodies = [with_hints(0, [1] * 150, [0, 1]), with_hints(1, [0], [1, 0])]
    (tmp_path / "proof").write_bytes(certificate([[0], [1]], bodies, eps=0, step=0))
    assert verify([[0], [1]], tmp_path / "proof").lists == [[1] * 150, [0]]


def test_the_limits_on_numbers_go_by_the_longest_coordinate_and_the_longest_multiplier(tmp_path):
    path, points = tmp_path / "proof", [[0], [10**100]]
    bodies = [with_hints(0, [1], [0, 1]), with_hints(1, [0], [1, 0])]
    path.write_bytes(certificate(points, bodies, eps=0, step=0, unit=10**600))
    assert verify(points, path)
    bodies[0] = with_hints(0, [1], [0, 1], [multipliers(1, 1, [0, 2**200_000])])
    path.write_bytes(certificate(points, bodies, eps=0, step=0))
    with pytest.raises(InvalidCertificate, match="a multiplier is past the limit of its length"):
        verify(points, path)


def test_the_rivals_beyond_a_plane_that_is_parallel_to_an_axis():
    header = types.SimpleNamespace(first=0, unit=1, eps=mpq(1), step=mpq(0))
    space = rules.Space([(mpq(0), mpq(0)), (mpq(0), mpq(1))], header)
    assert space.beyond([0, 1], 0) == [space.points[1]]
