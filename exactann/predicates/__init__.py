"""The formulas, and their exact signs. Names load on use, so importing `formulas` brings in no NumPy or Numba."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
