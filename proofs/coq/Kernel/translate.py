"""Python functions as Coq definitions: every statement and every branch, one operation for one operation.

`operations.py` lists the operations, and Double.v and Arrays.v give their meaning. Anything else is refused.

- As in Numba, a function takes its types from its arguments.
- A global is read from the imported module, so a constant has the value that ships.
- What follows an `if` is copied into both branches.
- A store makes a new array. A function that stores into its arguments returns them.
- Code on lanes is read as one lane. A function that needs to know which takes `lane` as its first argument.
"""

import ast
import builtins
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from operations import (
    INTEGER,
    Array,
    Refused,
    Term,
    Tuple,
    Type,
    apply,
    attribute,
    choice,
    constant,
    converted,
    item,
    operation,
    pack,
    primitive,
    spelled,
)

Names = dict[str, Term]  # Python's local x is x' in Coq, so that it can hide no other name
Signature = tuple[Any, tuple[Type, ...]]  # a function, and the types of its arguments
Ending = Callable[[Names], Term]  # what a block gives when it runs to its end


class Library:
    """All that has been translated so far, as the Coq module `Code`.

    A function has a definition for each list of types that it is called with, under its Python name. The *subjects*,
    which theorems name, have the first claim on theirs. Any other whose name is taken gets an underscore after it.
    """

    def __init__(self, subjects: Sequence[Signature] = ()) -> None:
        self.definitions: list[str] = []  # each comes after those that it uses
        self.subjects = [(_plain(function), types) for function, types in subjects]
        self._names: dict[Any, str] = {}
        self._functions: dict[Signature, Term] = {}
        for function, types in self.subjects:
            self.name((function, types), function.__qualname__)

    def name(self, owner: Any, wanted: str) -> str:
        """The Coq name of a function or a constant."""
        name = wanted.replace(".", "_")
        while name in self._names.values():
            name += "_"
        return self._names.setdefault(owner, name)

    def function(self, function: Any, types: tuple[Type, ...]) -> Term:
        """Translate a function and all that it calls. The term names it, and has the type of its result."""
        function = _plain(function)
        if (function, types) not in self._functions:
            self._functions[function, types] = _Function(self, function).define(types)
        return self._functions[function, types]

    def constant(self, name: str, value: Any) -> Term:
        term = constant(value)
        name = self.name((name, term.code), name)
        definition = f"Definition {name} : {spelled(term.type)} := {term.code}.\n"
        if definition not in self.definitions:
            self.definitions.append(definition)
        return Term(f"Code.{name}", term.type)


def _plain(function: Any) -> Any:
    """The Python function beneath Numba's and functools' decorators."""
    return inspect.unwrap(getattr(function, "py_func", function))


class _Function:
    def __init__(self, library: Library, function: Any) -> None:
        if not inspect.isfunction(function) or function.__closure__:
            raise Refused(f"{function} is not a plain function")
        self.library = library
        self.function = function
        self.arrays: list[Term] = []  # the arguments that are arrays
        self.changed: set[str] = set()  # the Coq variables that have been bound
        self.loops: list[Ending] = []  # what `continue` gives

    def refusal(self, node: Any, reason: object = "this syntax is not known") -> Refused:
        place = f"{self.function.__module__}.{self.function.__qualname__}"
        return Refused(f"{place}: `{ast.unparse(node).splitlines()[0]}`: {reason}")

    def define(self, types: tuple[Type, ...]) -> Term:
        tree = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        parameters = list(inspect.signature(self.function).parameters)
        if not len(tree.args.args) == len(parameters) == len(types):
            raise self.refusal(tree, f"{len(types)} positional parameters are expected")
        names = {name: Term(f"{name}'", type_) for name, type_ in zip(parameters, types, strict=True)}
        statements = tree.body[1:] if ast.get_docstring(tree) else tree.body
        self.arrays = [term for term in names.values() if isinstance(term.type, Array)]
        stored = self.changed_by(statements, names, self.arrays)
        if stored and any(isinstance(node, ast.Return) for node in ast.walk(tree)):
            raise self.refusal(tree, "a function may store into its arguments or return, but not both")
        body = self.block(statements, names, lambda _: pack(stored))
        binders = " ".join(f"({term.code} : {spelled(term.type)})" for term in names.values())
        name = self.library.name((self.function, types), self.function.__qualname__)
        code = f"Code.{name}"
        if re.search(r"\blane\b(?!')", body.code):
            binders, code = f"(lane : Z) {binders}", f"{code} lane"
        definition = f"Definition {name} {binders} :=\n{textwrap.indent(body.code, '  ')}.\n"
        if (self.function, types) not in self.library.subjects:
            definition += f"#[global] Hint Unfold {name} : helpers.\n"
        self.library.definitions.append(definition)
        return Term(code, body.type)

    def changed_by(self, statements: list[ast.stmt], names: Names, variables: list[Term]) -> list[Term]:
        """Those of some variables that a block changes, found by a trial translation."""
        outer, self.changed = self.changed, set()
        self.loops.append(lambda _: constant(0))
        self.block(statements, names, self.loops[-1])
        self.loops.pop()
        changed = [term for term in variables if term.code in self.changed]
        self.changed |= outer
        return changed

    def block(self, statements: list[ast.stmt], names: Names, ending: Ending) -> Term:
        if not statements:
            return ending(names)
        statement, *rest = statements
        names = dict(names)
        match statement:
            case ast.Return(value) if value:
                return self.term(value, names)
            case ast.Continue():
                return self.loops[-1](names)
            case ast.If(test, body, orelse):
                branches = [self.block(branch + rest, names, ending) for branch in (body, orelse)]
                return choice(self.term(test, names), *branches)
            case ast.Assign([target], value):
                lets = self.assign(target, self.term(value, names), names)
            case ast.AugAssign(target, operator, value):
                lets = self.assign(target, self.term(ast.BinOp(target, operator, value), names), names)
            case ast.For(ast.Name(name), _, _, []) if name not in names:
                lets = self.loop(name, statement, names)
            case _:
                raise self.refusal(statement)
        result = self.block(rest, names, ending)
        return Term(lets + result.code, result.type)

    def let(self, variable: str, value: Term) -> str:
        self.changed.add(variable)
        return f"let {variable} := {value.code} in\n"

    def assign(self, target: ast.expr, value: Term, names: Names) -> str:
        match target:
            case ast.Name(name) if isinstance(value.type, Array):
                return self.name_array(target, value, names)
            case ast.Name(name):
                if name in names and names[name].type != value.type:
                    raise self.refusal(target, "its type changes")
                if self.arrays and "array" in spelled(value.type):
                    raise self.refusal(target, "a tuple that holds an array would not see later stores")
                names[name] = Term(f"{name}'", value.type)
                return self.let(f"{name}'", value)
            case ast.Subscript():
                return self.store(target, value, names)
            case ast.Tuple(targets) if not any(isinstance(one, ast.Tuple) for one in targets):
                return self.unpack(target, value, names)
        raise self.refusal(target)

    def name_array(self, target: ast.Name, value: Term, names: Names) -> str:
        """A row of an argument is a view, which sees later stores. A field of a record is never stored into."""
        if target.id in names:
            raise self.refusal(target, "an array may be named only once")
        if value.parts and value.parts[0] in self.arrays:
            array, index = value.parts
            names[target.id] = item(array, Term(f"{target.id}'row", INTEGER))
            return self.let(f"{target.id}'row", index)
        if any(array.code in value.code for array in self.arrays):
            raise self.refusal(target, "only a row of an argument may be named")
        names[target.id] = Term(f"{target.id}'", value.type)
        return self.let(f"{target.id}'", value)

    def store(self, target: ast.Subscript, value: Term, names: Names) -> str:
        place = self.term(target, names)
        if place.type != value.type or not isinstance(value.type, str):
            raise self.refusal(target, "only a number may be stored, in an array of its type")
        while place.parts:
            place, index = place.parts
            value = apply("set", place.type, place, index, value)
        if place not in self.arrays:
            raise self.refusal(target, "only an argument may be stored into")
        return self.let(place.code, value)

    def unpack(self, target: ast.Tuple, value: Term, names: Names) -> str:
        """All the items are evaluated before any is assigned."""
        if not isinstance(value.type, Tuple) or value.type.is_partial or len(target.elts) != len(value.type.items):
            raise self.refusal(target, "the value does not have that many items")
        if all(isinstance(type_, Array) for type_ in value.type.items) and value.parts:
            items, lets = list(value.parts), ""
        elif not any(isinstance(type_, Array) for type_ in value.type.items):
            items = [Term(f"item{i}", type_) for i, type_ in enumerate(value.type.items)]
            lets = f"let '{pack(items).code} := {value.code} in\n"
        else:
            raise self.refusal(target, "arrays must be named apart from numbers")
        return lets + "".join(self.assign(one, part, names) for one, part in zip(target.elts, items, strict=True))

    def loop(self, name: str, loop: ast.For, names: Names) -> str:
        """A loop carries the variables that it changes. Those that it makes are unknown after it."""
        if any(isinstance(node, ast.Return) for node in ast.walk(loop)):
            raise self.refusal(loop, "a loop may not return")
        counter, inner = Term(f"{name}'turn", INTEGER), dict(names)
        match loop.iter:
            case ast.Call(function, [*first, last], []) if self.global_(function) is range and len(first) <= 1:
                count, current = converted(self.term(last, names), INTEGER), counter
                for start in (self.term(node, names) for node in first):
                    count, current = operation(ast.Sub(), count, start), operation(ast.Add(), counter, start)
                    if start.integer is None:
                        raise self.refusal(loop, "a range must start at a number")
            case ast.Name():
                array = self.term(loop.iter, names)
                count, current = apply("len", INTEGER, array), item(array, counter)
            case _:
                raise self.refusal(loop)
        lets = self.assign(loop.target, current, inner)
        carried = pack(self.changed_by(loop.body, inner, list(names.values())))
        self.loops.append(lambda _: carried)
        turn = textwrap.indent(lets + self.block(loop.body, inner, self.loops[-1]).code, "  ")
        self.loops.pop()
        pattern = f"'{carried.code}" if carried.parts else carried.code
        return f"let {pattern} := for_range {count.code} {carried.code} (fun {counter.code} {pattern} =>\n{turn}) in\n"

    def term(self, node: ast.expr, names: Names) -> Term:
        try:
            return self._term(node, names)
        except Refused as error:
            if "`" in str(error):  # it says where already
                raise
            raise self.refusal(node, error) from None

    def _term(self, node: ast.expr, names: Names) -> Term:
        def each(*nodes: ast.expr) -> list[Term]:
            return [self.term(one, names) for one in nodes]

        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return names.get(name) or self.library.constant(name, self.global_(node))
            case ast.Attribute(owner, name):
                return attribute(*each(owner), name) if self.is_local(owner) else constant(self.global_(node))
            case ast.Tuple(items):
                return pack(each(*items))
            case ast.UnaryOp(operator, operand):
                return operation(operator, *each(operand))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return operation(operator, *each(left, right))
            case ast.Compare(left, [first, second], [middle, right]):
                pairs = ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right])
                return operation(ast.And(), *each(*pairs))
            case ast.BoolOp(operator, [left, *more]):
                return operation(operator, *each(left, ast.BoolOp(operator, more) if more[1:] else more[0]))
            case ast.IfExp(test, body, orelse):
                return choice(*each(test, body, orelse))
            case ast.Subscript(whole, indices):
                term = self.term(whole, names)
                for index in each(*(indices.elts if isinstance(indices, ast.Tuple) else [indices])):
                    term = item(term, index)
                return term
            case ast.Call(ast.Attribute(owner, name), arguments, []) if self.is_local(owner):
                record = self.term(owner, names)
                if isinstance(record.type, Tuple) and hasattr(record.type.kind, name):
                    return self.call(getattr(record.type.kind, name), [record, *each(*arguments)])
            case ast.Call(function, arguments, []):
                return self.call(self.global_(function), each(*arguments))
        raise self.refusal(node)

    def call(self, function: Any, arguments: list[Term]) -> Term:
        if result := primitive(function, arguments):
            return result
        if inspect.isclass(function) and len(getattr(function, "_fields", ())) == len(arguments):
            return pack(arguments, function)
        if inspect.isfunction(_plain(function)):
            defaults = list(inspect.signature(_plain(function)).parameters.values())[len(arguments) :]
            arguments = arguments + [constant(parameter.default) for parameter in defaults]
        callee = self.library.function(function, tuple(argument.type for argument in arguments))
        if "array" in spelled(callee.type):
            raise Refused("a callee may not return an array, or store into one")
        return apply(callee.code, callee.type, *arguments)

    def is_local(self, node: ast.expr) -> bool:
        variables = self.function.__code__.co_varnames
        return any(isinstance(part, ast.Name) and part.id in variables for part in ast.walk(node))

    def global_(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if not self.is_local(node):
                return (vars(builtins) | self.function.__globals__)[name]
            case ast.Attribute(owner, name):
                return getattr(self.global_(owner), name)
        raise self.refusal(node, "it is neither a global nor certain to be set")
