"""Pickling of objects that other threads are using."""

from typing import Any


class CachesAttributes:
    """A base for classes that add attributes on first use, which another thread may do while one is being pickled."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since `pickle` would iterate over the object's own dictionary."""
        return vars(self).copy()
