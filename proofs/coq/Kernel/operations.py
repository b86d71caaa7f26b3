"""The types and the operations that `translate.py` knows, and the Coq name of each."""

import ast
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from lookup import find

BOOL, INTEGER, RATIONAL, DOUBLE = "bool", "Z", "R", "binary64"
MASK = "mask"  # it can only be tested


@dataclass(frozen=True)
class Array:
    item: "Type"


@dataclass(frozen=True)
class Tuple:
    """A tuple; or a record, which may list only those of its fields that are read."""

    items: tuple["Type", ...]
    fields: tuple[str, ...] = ()
    kind: Any = None  # the class of a named tuple

    @property
    def is_partial(self) -> bool:
        return self.fields != getattr(self.kind, "_fields", ())


Type = str | Array | Tuple

TABLE = Array(Array(DOUBLE))


class Term(NamedTuple):
    code: str
    type: Type
    integer: int | None = None  # its value, if it is written as an integer
    parts: tuple["Term", ...] = ()  # a tuple's items, or the array and the index of an item


class Refused(Exception):
    """The source uses something that has no meaning here."""


_OPERATORS: dict[type, dict[Type, str]] = {
    ast.Add: {INTEGER: "Z.add", RATIONAL: "Rplus", DOUBLE: "Double.add"},
    ast.Sub: {INTEGER: "Z.sub", RATIONAL: "Rminus", DOUBLE: "Double.sub"},
    ast.Mult: {INTEGER: "Z.mul", RATIONAL: "Rmult", DOUBLE: "Double.mul"},
    ast.Div: {RATIONAL: "Rdiv"},
    ast.USub: {INTEGER: "Z.opp", DOUBLE: "Double.neg"},
    ast.And: {BOOL: "andb"},
    ast.BitAnd: {BOOL: "andb", INTEGER: "Z.land"},
    ast.Or: {BOOL: "orb"},
    ast.BitOr: {BOOL: "orb", INTEGER: "Z.lor"},
    ast.Invert: {INTEGER: "Z.lnot"},
    ast.Not: {BOOL: "negb"},
}
_COMPARISONS: dict[type, dict[Type, str]] = {
    ast.Lt: {INTEGER: "Z.ltb", DOUBLE: "Double.ltb"},
    ast.LtE: {INTEGER: "Z.leb", DOUBLE: "Double.leb"},
    ast.Eq: {INTEGER: "Z.eqb", RATIONAL: "Raux.Req_bool", DOUBLE: "Double.eqb"},
}


def _on_lanes(name: str) -> Any:
    return find(name, beside="mask_of")


_WHERE, _COPIES_LIKE = _on_lanes("where"), _on_lanes("copies_like")
_FUNCTIONS: list[tuple[Any, str, tuple[Type, ...], Type]] = [
    (abs, "Double.abs", (DOUBLE,), DOUBLE),
    (math.sqrt, "Double.square_root", (DOUBLE,), DOUBLE),
    (math.isfinite, "Double.isfinite", (DOUBLE,), BOOL),
    (_on_lanes("greater"), "Double.greater", (DOUBLE, DOUBLE), DOUBLE),
    (_on_lanes("lesser"), "Double.lesser", (DOUBLE, DOUBLE), DOUBLE),
    (max, "Double.max", (DOUBLE, DOUBLE), DOUBLE),
    (min, "Z.min", (INTEGER, INTEGER), INTEGER),
    (min, "Rmin", (RATIONAL, RATIONAL), RATIONAL),
    (min, "Double.min", (DOUBLE, DOUBLE), DOUBLE),
    (_on_lanes("bits_of"), "Double.bits_of", (DOUBLE,), INTEGER),
    (_on_lanes("from_bits"), "Double.from_bits", (INTEGER,), DOUBLE),
    (math.frexp, "Double.frexp", (DOUBLE,), Tuple((DOUBLE, INTEGER))),
    (math.ldexp, "Double.ldexp", (DOUBLE, INTEGER), DOUBLE),
    (_on_lanes("mask_of"), "Double.any_lane", (BOOL,), MASK),
    (_on_lanes("fma"), "Double.fma", (DOUBLE, DOUBLE, DOUBLE), DOUBLE),
    (find("neighbour"), "Double.neighbour", (DOUBLE, INTEGER), DOUBLE),
    (find("round_up", beside="root_up"), "Double.round_up", (RATIONAL,), DOUBLE),
    (_on_lanes("first_lanes"), "Z.ltb lane", (INTEGER,), BOOL),
    (_on_lanes("load"), "Arrays.load lane", (TABLE, INTEGER, INTEGER, DOUBLE), DOUBLE),
    (_on_lanes("load_packet"), "Arrays.load_packet lane", (Array(DOUBLE), INTEGER), DOUBLE),
    (_on_lanes("gather"), "Arrays.gather2", (TABLE, INTEGER, INTEGER), DOUBLE),
    (_on_lanes("gather"), "Arrays.gather3", (Array(TABLE), INTEGER, INTEGER), DOUBLE),
    (_on_lanes("spread"), "", (DOUBLE,), DOUBLE),
    (mpq, "", (RATIONAL,), RATIONAL),
    (np.uintp, "", (INTEGER,), INTEGER),
    (np.uint64, "", (INTEGER,), INTEGER),
    (np.intp, "", (INTEGER,), INTEGER),
]


def spelled(type_: Type) -> str:
    if isinstance(type_, Array):
        return f"(array {spelled(type_.item)})"
    if isinstance(type_, Tuple):
        return f"({' * '.join(map(spelled, type_.items)) or 'unit'})"
    return type_


def constant(value: Any) -> Term:
    if type(value) is int:
        return Term(f"({value})%Z", INTEGER, value)
    if type(value) is mpq:
        return Term(f"({value.numerator} / {value.denominator})%R", RATIONAL)
    if type(value) is not float or repr(value) in ("-inf", "-0.0"):
        raise Refused(f"the constant {value!r} is not known")
    if not math.isfinite(value):
        return Term(f"Double.{value}", DOUBLE)
    mantissa, denominator = value.as_integer_ratio()
    exponent = 1 - denominator.bit_length()
    while abs(mantissa) >= 2**53:
        mantissa, exponent = mantissa // 2, exponent + 1
    return Term(f"(Double.literal ({mantissa}) ({exponent}))", DOUBLE)


def apply(name: str, result: Type, *arguments: Term) -> Term:
    return Term(f"({' '.join([name, *(argument.code for argument in arguments)])})", result)


def pack(items: Sequence[Term], kind: Any = None) -> Term:
    if not items:
        raise Refused("a tuple is empty, or a loop or a function has no result")
    if len(items) == 1 and not kind:
        return items[0]
    type_ = Tuple(tuple(item.type for item in items), getattr(kind, "_fields", ()), kind)
    return Term(f"({', '.join(item.code for item in items)})", type_, parts=tuple(items))


def record(kind: Any, **fields: Type) -> Tuple:
    return Tuple(tuple(fields.values()), tuple(fields), kind)


def _part(whole: Term, items: tuple[Type, ...], position: int) -> Term:
    code = whole.code
    for _ in items[position + 1 :]:
        code = f"(fst {code})"
    return Term(f"(snd {code})" if position else code, items[position])


def attribute(whole: Term, name: str) -> Term:
    """whole.name"""
    if isinstance(whole.type, Tuple) and name in whole.type.fields:
        return _part(whole, whole.type.items, whole.type.fields.index(name))
    if whole.type == TABLE and name == "shape":
        return pack([apply("len", INTEGER, whole), apply("width", INTEGER, whole)])
    if whole.type == Array(TABLE) and name == "size":
        return apply("size3", INTEGER, whole)
    raise Refused(f"the field {name} is not known")


def item(whole: Term, index: Term) -> Term:
    """whole[index]"""
    if isinstance(whole.type, Array) and index.type == INTEGER:
        if index.integer is not None and index.integer < 0:
            index = apply("Z.add", INTEGER, apply("len", INTEGER, whole), index)
        return Term(f"(get {whole.code} {index.code})", whole.type.item, parts=(whole, index))
    if isinstance(whole.type, Tuple) and not whole.type.is_partial and index.integer in range(len(whole.type.items)):
        return _part(whole, whole.type.items, index.integer or 0)
    raise Refused("there is no such item")


def converted(term: Term, type_: Type) -> Term:
    """Python's conversions that lose nothing."""
    if term.type == type_:
        return term
    if (term.type, type_) == (BOOL, INTEGER):
        return apply("Z.b2z", INTEGER, term)
    if (term.type, type_) == (INTEGER, RATIONAL):
        return apply("IZR", RATIONAL, term)
    if type_ == DOUBLE and term.integer is not None and abs(term.integer) < 2**53:
        return constant(float(term.integer))
    raise Refused(f"{spelled(term.type)} is used as {spelled(type_)}")


def _common_type(terms: Sequence[Term]) -> Type:
    types = [term.type for term in terms]
    return next((type_ for type_ in (DOUBLE, RATIONAL, INTEGER) if type_ in types), types[0])


def choice(condition: Term, yes: Term, no: Term) -> Term:
    type_ = _common_type([yes, no])
    first, second = (textwrap.indent(converted(term, type_).code, "  ") for term in (yes, no))
    if condition.type in (INTEGER, RATIONAL):
        condition = operation(ast.NotEq(), condition, constant(0))
    if condition.type not in (BOOL, MASK):
        raise Refused("a condition is not a bool")
    return Term(f"(if {condition.code} then\n{first}\nelse\n{second})", type_)


def operation(operator: ast.AST, *operands: Term) -> Term:
    match operator:
        case ast.Gt():
            return operation(ast.Lt(), *reversed(operands))
        case ast.GtE():
            return operation(ast.LtE(), *reversed(operands))
        case ast.NotEq():
            return operation(ast.Not(), operation(ast.Eq(), *operands))
        case ast.Pow() if operands[0].type == RATIONAL and operands[1].integer == 2:
            return operation(ast.Mult(), operands[0], operands[0])
        case ast.USub() if operands[0].integer is not None:
            return constant(-operands[0].integer)
    kind, type_ = type(operator), _common_type(operands)
    if type_ == BOOL and kind in (ast.Add, ast.Sub):
        type_ = INTEGER
    name = (_OPERATORS | _COMPARISONS).get(kind, {}).get(type_)
    if name is None:
        raise Refused(f"{kind.__name__} is not known for {spelled(type_)}")
    return apply(name, BOOL if kind in _COMPARISONS else type_, *(converted(term, type_) for term in operands))


def primitive(function: Any, arguments: list[Term]) -> Term | None:
    """A call of a function whose meaning is given in Coq, or None for any other function."""
    if function is len and len(arguments) == 1 and isinstance(arguments[0].type, Array):
        return apply("len", INTEGER, *arguments)
    if function is _WHERE:
        return choice(*arguments)
    if function is _COPIES_LIKE:
        return arguments[1]
    for known, name, types, result in _FUNCTIONS:
        if function is known and len(arguments) == len(types):
            if isinstance(types[0], Array) and arguments[0].type != types[0]:
                continue
            if function is min and _common_type(arguments) != result:
                continue
            return apply(name, result, *map(converted, arguments, types))
    return None
