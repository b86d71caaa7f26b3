import pytest

from exactann.checker import verify


@pytest.fixture
def checked(tmp_path):
    def check(points, data, *_, **options):
        (tmp_path / "p").write_bytes(data)
        return verify(points, tmp_path / "p", **options)

    return check
