"""Calls that cost a fraction of a microsecond: from Python to a kernel, and from one kernel to another.

Numba's own way in tests each argument's type, and allocates a record that counts the references to each array. For one
query in a kd-tree, that takes longer than the search. A *direct* kernel has one parameter, a `Borrowed` tuple, whose
arrays it reads in place. It must keep none of them, and return none.

Numba merges a kernel into any other that calls it, and so compiles it again. A `Linked` kernel is instead `run` at the
address of its machine code, so a thin kernel can join several large ones and still compile quickly.

Neither kind of call tests a type. Each argument must have the very type of the example that it was compiled for, but a
plain tuple may stand for a named one, and an array of any shape for a vector that is only `viewed`.
"""

import math
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from exactann.runtime.deferred import backend

T_co = TypeVar("T_co", covariant=True)


class Borrowed(Protocol, Generic[T_co]):
    """The parameter of a direct kernel."""

    @property
    def value(self) -> T_co: ...


def direct(function: Callable[[Borrowed[Any]], Any], example: tuple) -> Callable[[tuple], Any]:
    """A kernel's machine code for tuples like this one. Their arrays must be contiguous, and in C order."""
    kernel: Any = function
    return kernel.compiled.entry_point((backend().BorrowedType(*backend().types_of(example)),))


class Linked(int):
    """The address of a kernel's machine code."""

    kind: Any  # its type, for Numba


def linked(function: Callable[..., Any], *examples: Any) -> Linked:
    """A kernel, for other kernels to `run` on arguments like these. It must return no array."""
    kernel: Any = function
    address, signature = backend().native_code(kernel.compiled, backend().types_of(*examples))
    link = Linked(address)
    link.kind = backend().LinkedType(signature.return_type, signature.args)
    return link


def unlinked(_function: Callable[..., None], *examples: Any) -> Linked:
    """Stands for `linked` where a kernel that returns nothing is not compiled yet. It must not be run."""
    link = Linked(0)
    link.kind = backend().LinkedType(*backend().types_of(None), backend().types_of(*examples))
    return link


def run(link: Linked, arguments: tuple) -> Any:
    """Call a `Linked` kernel on a tuple of arguments."""
    raise TypeError("only a kernel can run another at its address")


def viewed(array: Any, shape: tuple[int, ...]) -> Any:
    """The first entries of a borrowed or a `scratch` array, in this shape. There must be enough of them."""
    return array.reshape(-1)[: math.prod(shape)].reshape(shape)
