import pickle
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.checker import verify
from exactann.clarkson import certificate
from exactann.clarkson.certificate import CertificateWriter, FanProof, naturals, record
from exactann.points.convert import as_points
from tests.checker.cases import VALID
from tests.checker.handwritten import leb128
from tests.checker.parsed import records_of

POINTS = [[0], [2], [3]]
BASES = np.array([[1, 0], [1, 2], [3, 2], [0, 3]])


def worked(fan, folder=None):
    writer = CertificateWriter(as_points(POINTS), mpq(1), mpq(0), mpq(1), folder=folder)
    writer.add(record(0, [1], fan=fan))
    writer.add(
        record(1, [0, 2], covering_entries=[1, 0, 2]) + record(2, np.array([1]), covering_entries=np.array([1, 1, 0])),
        2,
    )
    return writer.finish()


@pytest.mark.parametrize(
    "fan",
    [
        FanProof(np.array([[0.0], [-4.0]]), 64.0, BASES),
        FanProof([[mpq(0)], [mpq(-4)]], mpq(64), BASES),
        FanProof(np.array([[0], [-32]], np.int16), mpq(64), BASES, np.array([7, -3], np.int32)),
    ],
)
def test_it_writes_the_bytes_of_the_manual(fan, tmp_path):
    worked(fan).save(tmp_path / "p")
    assert (tmp_path / "p").read_bytes() == VALID["worked-example"].data
    assert BASES[0].tolist() == [1, 0]


def test_every_double_is_written_exactly(tmp_path):
    doubles = [0.1, -5e-324, 1.7976931348623157e308, -(2.0**53) + 1, -0.0]
    worked(FanProof(np.array(doubles)[:, None], None, BASES)).save(tmp_path / "p")
    assert records_of(tmp_path / "p")[0].cover.tangents == [(Fraction(x),) for x in doubles]
    numbers = [0, 127, 128, 300, 2**64, 3**500]
    assert naturals(numbers) == leb128(numbers)


def test_a_long_certificate_waits_on_disk_under_no_name(tmp_path, monkeypatch):
    fan = FanProof([[0], [-4]], 64, BASES)
    short = worked(fan)
    monkeypatch.setattr(certificate, "_MEMORY_BYTES", 10)
    long = worked(fan, tmp_path)
    assert not list(tmp_path.iterdir())
    assert long == short == pickle.loads(pickle.dumps(long)) != worked(fan._replace(cap=128))
    long.save(tmp_path / "p")
    assert verify(POINTS, tmp_path / "p").lists == long.lists == [[1], [0, 2], [1]]


def test_an_unfinished_or_inexact_proof_is_not_written():
    with pytest.raises(RuntimeError, match="3 short"):
        CertificateWriter(as_points(POINTS), mpq(1), mpq(0), mpq(1)).finish()
    with pytest.raises(ValueError, match="power of two"):
        record(0, [1], fan=FanProof([[mpq(1, 3)]], None, BASES))
