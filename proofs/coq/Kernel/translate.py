"""Python functions as Coq definitions: every statement and every branch, one operation for one operation.

The meaning of each operation is in Double.v and Arrays.v. Whatever is not listed here is refused.

- As in Numba, a function takes its types from its arguments. A named tuple is a plain one.
- A global is read from the imported module, so a constant has the value that ships.
- What follows an `if` is copied into both branches.
- A store makes a new array. A function that returns nothing returns the arrays that it stored into.
"""

import ast
import builtins
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from operations import (
    BOOL,
    INTEGER,
    Array,
    Refused,
    Term,
    Tuple,
    Type,
    apply,
    choice,
    constant,
    operation,
    pack,
    part,
    primitive,
    spelled,
)

Names = dict[str, Term]
Ending = Callable[[Names], Term]  # what a block gives when it runs to its end


@dataclass
class Module:
    """The Coq file for one Python module. Each definition comes after those that it uses."""

    requires: set[str] = field(default_factory=set)
    definitions: dict[str, str] = field(default_factory=dict)


class Library:
    """All that has been translated so far."""

    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}
        self._signatures: dict[Any, tuple[tuple[Type, ...], Term]] = {}

    def function(self, function: Any, types: tuple[Type, ...]) -> Term:
        """Translate a function and all that it calls. The term has its Coq name, and the type of its result."""
        function = plain(function)
        if function not in self._signatures:
            self._signatures[function] = types, _Function(self, function).define(types)
        known, term = self._signatures[function]
        if known != types:
            raise Refused(f"{function.__name__} is called with two lists of types")
        return term

    def constant(self, module: str, name: str, value: Any) -> Term:
        """Define a constant in the module that reads it."""
        module, term = module.rpartition(".")[2], constant(value)
        definition = f"Definition {name} : {spelled(term.type)} := {term.code}."
        self.modules.setdefault(module, Module()).definitions[name] = definition
        return Term(f"{module}.{name}", term.type)


def plain(function: Any) -> Any:
    """The Python function beneath Numba's and functools' decorators."""
    return inspect.unwrap(getattr(function, "py_func", function))


class _Function:
    def __init__(self, library: Library, function: Any) -> None:
        if not inspect.isfunction(function) or function.__closure__:
            raise Refused(f"{function} is not a plain function")
        self.library, self.function = library, function
        self.module_name = function.__module__.rpartition(".")[2]
        self.module = library.modules.setdefault(self.module_name, Module())
        self.written: set[str] = set()  # the Coq variables that the block in hand has bound again
        self.loops: list[Ending] = []
        self.views = 0

    def define(self, types: tuple[Type, ...]) -> Term:
        tree = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        parameters = list(inspect.signature(self.function).parameters)
        if len(tree.args.args) != len(parameters) or len(parameters) != len(types):
            raise self.refusal(tree, f"{len(types)} positional parameters are expected")
        names = {name: Term(f"{name}'", type_) for name, type_ in zip(parameters, types, strict=True)}
        statements = tree.body[1:] if ast.get_docstring(tree) else tree.body
        arrays = [term for term in names.values() if isinstance(term.type, Array)]
        stored = self.rebound(statements, names, arrays) if arrays else []
        if stored and any(isinstance(node, ast.Return) for node in ast.walk(tree)):
            raise self.refusal(tree, "a function may store into its arguments or return, but not both")

        def ending(_: Names) -> Term:
            if not stored:
                raise self.refusal(tree, "it may end without a result")
            return pack(stored)

        body = self.block(statements, names, ending)
        binders = " ".join(f"({term.code} : {spelled(term.type)})" for term in names.values())
        name = self.function.__name__
        self.module.definitions[name] = f"Definition {name} {binders} :=\n{textwrap.indent(body.code, '  ')}."
        return Term(f"{self.module_name}.{name}", body.type)

    def refusal(self, node: Any, reason: object = "this syntax is not known") -> Refused:
        return Refused(f"{self.module_name}.{self.function.__name__}: `{ast.unparse(node).splitlines()[0]}`: {reason}")

    def block(self, statements: list[ast.stmt], names: Names, ending: Ending) -> Term:
        if not statements:
            return ending(names)
        statement, *rest = statements
        names = dict(names)
        match statement:
            case ast.Return(value) if value and not self.loops:
                return self.term(value, names)
            case ast.Continue():
                return self.loops[-1](names)
            case ast.If(test, body, orelse):
                condition = self.term(test, names)
                return choice(
                    condition, self.block(body + rest, names, ending), self.block(orelse + rest, names, ending)
                )
            case ast.Assign([target], value):
                bindings = self.assign(target, self.term(value, names), names)
            case ast.AugAssign(target, operator, value):
                bindings = self.assign(target, self.term(ast.BinOp(target, operator, value), names), names)
            case ast.For(ast.Name(name), sequence, body, []) if name not in names:
                bindings = self.loop(name, sequence, body, names)
            case _:
                raise self.refusal(statement)
        result = self.block(rest, names, ending)
        return Term(bindings + result.code, result.type)

    def assign(self, target: ast.expr, value: Term, names: Names) -> str:
        """The `let`s for an assignment. They evaluate all of the value before they bind any name."""
        match target:
            case ast.Name(name) if isinstance(value.type, Array):
                if name in names or not value.code.lstrip("(").startswith("get "):
                    raise self.refusal(target, "an array may only be named once, as a row of another")
                self.views += 1
                array, index = value.parts
                if array.parts:
                    raise self.refusal(target, "only a row of an argument may be named")
                names[name] = self.item(array, Term(f"row{self.views}", INTEGER))
                return f"let row{self.views} := {index.code} in\n"
            case ast.Name(name):
                if name in names and names[name].type != value.type:
                    raise self.refusal(target, "its type changes")
                names[name] = Term(f"{name}'", value.type)
                self.written.add(f"{name}'")
                return f"let {name}' := {value.code} in\n"
            case ast.Subscript():
                place = self.term(target, names)
                if not place.parts or place.type != value.type or isinstance(value.type, Array):
                    raise self.refusal(target, "only a number may be stored, in an array of its type")
                while place.parts:
                    place, index = place.parts
                    value = apply("set", place.type, place, index, value)
                if place not in names.values():
                    raise self.refusal(target, "only an argument may be stored into")
                self.written.add(place.code)
                return f"let {place.code} := {value.code} in\n"
            case ast.Tuple(targets) if isinstance(value.type, Tuple) and len(targets) == len(value.type.items):
                if any(isinstance(item, Array) for item in value.type.items):
                    if not value.parts or not all(isinstance(term.type, Array) for term in value.parts):
                        raise self.refusal(target, "rows must be named apart from numbers")
                    return "".join(self.assign(one, row, names) for one, row in zip(targets, value.parts, strict=True))
                if any(isinstance(one, ast.Tuple) for one in targets):
                    raise self.refusal(target, "targets may not nest")
                items = [Term(f"item{i}", item) for i, item in enumerate(value.type.items)]
                lets = "".join(self.assign(one, item, names) for one, item in zip(targets, items, strict=True))
                return f"let '{pack(items).code} := {value.code} in\n{lets}"
        raise self.refusal(target)

    def loop(self, name: str, sequence: ast.expr, body: list[ast.stmt], names: Names) -> str:
        """A loop carries the variables that it changes. Those that it makes are unknown after it."""
        counter = Term(f"{name}'", INTEGER)
        match sequence:
            case ast.Call(function, [count], []) if self.global_(function, names) is range:
                stop, inner = self.term(count, names), {**names, name: counter}
            case _:
                raise self.refusal(sequence)
        if stop.type != INTEGER:
            raise self.refusal(sequence, "the count is not an integer")
        self.loops.append(lambda _: counter)
        carried = pack(self.rebound(body, inner, list(names.values())))
        self.loops[-1] = lambda _: carried
        step = self.block(body, inner, self.loops[-1])
        self.loops.pop()
        pattern = f"'{carried.code}" if isinstance(carried.type, Tuple) else carried.code
        inside = textwrap.indent(step.code, "  ")
        return f"let {pattern} := for_range {stop.code} {carried.code} (fun {counter.code} {pattern} =>\n{inside}) in\n"

    def rebound(self, statements: list[ast.stmt], names: Names, among: list[Term]) -> list[Term]:
        """Those of some variables that a block changes, found by a trial translation."""
        outer, self.written = self.written, set()
        self.block(statements, names, self.loops[-1] if self.loops else lambda _: Term("tt", BOOL))
        changed = [term for term in among if term.code in self.written]
        self.written |= outer
        return changed

    def term(self, node: ast.expr, names: Names) -> Term:
        try:
            return self._term(node, names)
        except Refused as error:
            if "`" in str(error):  # it has its place already
                raise
            raise self.refusal(node, error) from None

    def _term(self, node: ast.expr, names: Names) -> Term:
        def each(*nodes: ast.expr) -> list[Term]:
            return [self.term(one, names) for one in nodes]

        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name) if name in names:
                return names[name]
            case ast.Name(name):
                return self.library.constant(self.module_name, name, self.global_(node, names))
            case ast.Attribute(ast.Name(name), _) if name not in names:
                return constant(self.global_(node, names))
            case ast.Attribute(record, name):
                return part(self.term(record, names), name)
            case ast.Tuple(items):
                return pack(each(*items))
            case ast.UnaryOp(operator, operand):
                return operation(operator, *each(operand))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return operation(operator, *each(left, right))
            case ast.BoolOp(operator, [left, *more]):
                return operation(operator, *each(left, ast.BoolOp(operator, more) if more[1:] else more[0]))
            case ast.IfExp(test, body, orelse):
                return choice(*each(test, body, orelse))
            case ast.Subscript(whole, indices):
                term = self.term(whole, names)
                for index in each(*(indices.elts if isinstance(indices, ast.Tuple) else [indices])):
                    term = self.item(term, index) if isinstance(term.type, Array) else part(term, index.integer)
                return term
            case ast.Call(function, arguments, keywords):
                given = {str(keyword.arg): self.term(keyword.value, names) for keyword in keywords}
                return self.call(self.global_(function, names), each(*arguments), given)
        raise self.refusal(node)

    def item(self, array: Term, index: Term) -> Term:
        if not isinstance(array.type, Array) or index.type != INTEGER:
            raise Refused("only an integer may index an array")
        if index.integer is not None and index.integer < 0:
            index = apply("Z.add", INTEGER, apply("len", INTEGER, array), index)
        return Term(f"(get {array.code} {index.code})", array.type.item, parts=(array, index))

    def call(self, function: Any, arguments: list[Term], keywords: dict[str, Term]) -> Term:
        if not keywords and (result := primitive(function, arguments)):
            return result
        bound = inspect.signature(plain(function)).bind(*arguments, **keywords)
        bound.apply_defaults()
        arguments = [value if isinstance(value, Term) else constant(value) for value in bound.arguments.values()]
        if inspect.isclass(function) and hasattr(function, "_fields"):
            return pack(arguments, function._fields)
        callee = self.library.function(function, tuple(argument.type for argument in arguments))
        if "Array" in repr(callee.type):
            raise Refused("a callee may not return an array, or store into one")
        self.module.requires |= {callee.code.partition(".")[0]} - {self.module_name}
        return apply(callee.code, callee.type, *arguments)

    def global_(self, node: ast.expr, names: Names) -> Any:
        match node:
            case ast.Name(name) if name not in names and name not in self.function.__code__.co_varnames:
                return (vars(builtins) | self.function.__globals__)[name]
            case ast.Attribute(owner, name):
                return getattr(self.global_(owner, names), name)
        raise self.refusal(node, "it is neither a global nor certain to be set")
