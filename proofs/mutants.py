"""The small mistakes that can be planted in Python source, one at a time."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

MODULE_LEVEL = "<module>"

Code = ast.expr | ast.AugAssign

_FLIPS: dict[type[ast.cmpop], list[type[ast.cmpop]]] = {
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
_OPPOSITE_SIGNS: dict[type[ast.operator], type[ast.operator]] = {ast.Add: ast.Sub, ast.Sub: ast.Add}
_EXTREMES = {"min": "max", "minimum": "maximum", "lesser": "greater", "least": "greatest"}
_OPPOSITE_EXTREMES = _EXTREMES | {high: low for low, high in _EXTREMES.items()}
_NOT_CODE = ("annotation", "returns", "decorator_list")


class Mutant(NamedTuple):
    function: str  # with its class, as "Box.split"
    line_number: int
    before: str  # that line
    after: str
    source: str  # the whole module


def mutants(source: str) -> Iterator[Mutant]:
    """Every version of the source with one mistake in it.

    A mistake flips a comparison, nudges a constant, swaps + with − or min with max, or drops a `require` or a term of
    an `and` or an `or`.
    """
    lines = source.encode().splitlines(keepends=True)  # the parser counts columns in bytes
    for function, node in _nodes(ast.parse(source), MODULE_LEVEL):
        for target, text in _replacements(node):
            assert target.end_lineno is not None
            first, last = target.lineno - 1, target.end_lineno - 1
            changed = lines[first][: target.col_offset] + text.encode() + lines[last][target.end_col_offset :]
            whole = b"".join([*lines[:first], changed, *lines[last + 1 :]]).decode()
            yield Mutant(function, target.lineno, lines[first].decode().strip(), changed.decode().strip(), whole)


def _nodes(node: ast.AST, function: str) -> Iterator[tuple[str, Code]]:
    """Each node that can be changed, with its function. Types, messages and `zip`'s `strict` decide nothing."""
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.keyword) and node.arg == "strict"):
        return
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        function = node.name if function == MODULE_LEVEL else f"{function}.{node.name}"
    if isinstance(node, Code):
        yield function, node
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if field not in _NOT_CODE and isinstance(child, ast.AST):
                yield from _nodes(child, function)


def _replacements(node: Code) -> Iterator[tuple[Code, str]]:
    match node:
        case ast.Compare(left, operators, comparators):
            for i, operator in enumerate(operators):
                for flipped in _FLIPS[type(operator)]:
                    yield (
                        node,
                        ast.unparse(ast.Compare(left, [*operators[:i], flipped(), *operators[i + 1 :]], comparators)),
                    )
        case ast.Constant(bool(value)):
            yield node, str(not value)
        case ast.Constant(int(value)):
            yield node, str(value + 1)
            yield node, str(value - 1) if value else "(-1)"
        case ast.Constant(float(value)):
            for nudged in (value * 2, value / 2) if value else (1e-9, -1e-9):
                yield node, f"({nudged!r})"
        case ast.BoolOp(operator, terms):
            for term in terms:
                yield term, str(isinstance(operator, ast.And))
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as operator, right):  # `and` and `or`, in code with no branches
            for term in (left, right):
                if isinstance(term, ast.Compare):
                    yield term, str(isinstance(operator, ast.BitAnd))
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            yield node, ast.unparse(ast.BinOp(left, _OPPOSITE_SIGNS[type(operator)](), right))
        case ast.AugAssign(variable, ast.Add() | ast.Sub() as operator, value):
            yield node, ast.unparse(ast.AugAssign(variable, _OPPOSITE_SIGNS[type(operator)](), value))
        case ast.Call(ast.Name(name) as called) if name in _OPPOSITE_EXTREMES:
            yield called, _OPPOSITE_EXTREMES[name]
        case ast.Call(ast.Attribute(owner, name) as called) if name in _OPPOSITE_EXTREMES:
            yield called, ast.unparse(ast.Attribute(owner, _OPPOSITE_EXTREMES[name]))
        case ast.Call(ast.Name("require"), [condition, *_]):
            yield condition, "True"
