"""Nearest-neighbour search that is provably right. The public names are listed in `__init__.pyi`."""

import lazy_loader

from exactann.runtime import sources as _sources  # noqa: F401 (it must see every later import)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
