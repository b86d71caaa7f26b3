"""A failure as an `AssertionError` whose message ends with a test, ready to paste, that fails for the same reason."""

import math
import textwrap
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from exactann.testing.shrinking import Failure


def raise_with_test(
    failure: Failure, subject: str, function: Callable, assertion: str, arrays: dict[str, np.ndarray], rest: list[str]
) -> NoReturn:
    """The test defines `arrays`, and calls `assertion` on the function and the `rest` of its arguments."""
    __tracebackhide__ = True
    name = getattr(function, "__qualname__", "")
    if not name.isidentifier() or name in (*arrays, "np"):
        name = subject
    body = [
        "import numpy as np",
        f"from exactann.testing import {assertion}",
        "",
        *(f"{label} = {_literal(array)}" for label, array in arrays.items()),
        f"{assertion}({', '.join([name, *rest])})",
    ]
    family = failure.case.family
    test = f"def test_{family}():\n" + textwrap.indent("\n".join(body), "    ")
    raise AssertionError(
        f"The {subject} fails on the family {family!r}.\n{failure}\n\nPaste this test beside the {subject}:\n\n{test}\n"
    ) from (None if isinstance(failure.error, AssertionError) else failure.error)


def keywords(options: dict[str, Any]) -> list[str]:
    return [f"{name}={_source(value)}" for name, value in options.items()]


def _source(value: Any) -> str:
    """Rationals become strings, which every call takes exactly."""
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if isinstance(value, float | np.floating):
        return "np.inf" if value == math.inf else repr(float(value))
    return repr(value if isinstance(value, int | str) else str(value))


def _literal(array: np.ndarray) -> str:
    """Source text that gives the array back to the bit."""
    if not array.ndim:
        return repr(array.item())
    rows = repr(array.tolist())
    if len(rows) > 72:
        rows = "[\n" + "".join(f"    {row!r},\n" for row in array.tolist()) + "]"
    return f"np.array({rows}, dtype=np.{array.dtype.name})"
