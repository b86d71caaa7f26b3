"""What the reader of every format offers: the file's columns by name, before any of them is read."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from gmpy2 import mpq

from exactann.files.columns import coordinates, named_axes, unclear
from exactann.points.pointset import Points
from exactann.points.tables import side_by_side
from exactann.runtime.atomic import AnyPath


class Source(ABC):
    """A file whose header has been read. Whatever the header announces is checked against the data."""

    path: AnyPath
    names: list[str]  # empty if the columns have none
    width: int
    metric: str | None = None  # the one that the file says it is meant for
    boxsize: tuple[mpq, ...] | None = None  # the periodic box that it states, along x, y and z; 0 does not wrap
    system: object | None = None  # the coordinate system that it states. Files in unequal systems are not matched
    absent: np.ndarray | None = None  # after a reading, a mask of the rows that keep their indices but are no points
    skips_missing = False  # set before a reading, to make absent each row with an empty or non-finite coordinate
    skipped = 0  # the rows that the last reading passed over

    def coordinates(self) -> list[int]:
        """The columns that are read when the caller picks none."""
        if named_axes(self.names):
            return coordinates(self.names, [[]] * self.width)
        raise unclear("no columns are named x and y", self.names, self.width)

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        """These columns, exactly, as rows."""
        return self._present(side_by_side(self.fields(chosen)))

    def labels(self, column: int) -> list[str]:
        """One column as text, with a cell for each row that takes an index."""
        [values] = self.fields([column])
        return values.astype(str).tolist()

    def _present(self, values: np.ndarray) -> np.ndarray:
        """Under `skips_missing`, mark as absent each row that is not finite, and put zeros in its place."""
        if not self.skips_missing or values.dtype.kind not in "fO":
            return values
        missing = ((values != values) | (abs(values) == np.inf)).any(axis=1)
        self.absent = missing if missing.any() else None
        return values if self.absent is None else np.where(missing[:, None], 0, values)

    @abstractmethod
    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        """These columns, each in a NumPy type of its own, to be written to another file. They may hold NaN."""


@contextlib.contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Around a call to another library's decoder, which may answer a damaged file with an exception of any class."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        cause = str(error)[:200] or type(error).__name__
        raise ValueError(f"the file is cut short, damaged or not {kind} ({cause})") from None
