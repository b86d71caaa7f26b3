"""Structured arrays as kernels see them: the fields of a row are attributes."""

import numpy as np


class Record:
    def __init__(self, row):
        vars(self)["_row"] = row

    def __getattr__(self, field):
        return self._row[field].item()

    def __setattr__(self, field, value):
        self._row[field] = value


class Records(np.ndarray):
    def __getitem__(self, index):
        found = super().__getitem__(index)
        return Record(found) if isinstance(found, np.void) else found


def with_records(x):
    """An argument of a kernel, with each structured array in it viewed as `Records`."""
    if isinstance(x, np.ndarray) and x.dtype.names:
        return x.view(Records)
    return x._make(map(with_records, x)) if hasattr(x, "_make") else x
