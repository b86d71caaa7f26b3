"""Translate Coq's JSON extraction to Python: `to_python.py EXTRACTED.json NAME...` prints what is named.

This file is trusted, so it does little, and fails on any form that it does not know.

- A name in parentheses is a Python expression that Python.v gave. Booleans and integers are Python's.
- Any other constructor is the tuple of its arguments. Its name goes first if its type has another with arguments.
  A constructor with no arguments is None, or its name if its type has another like it.
- A function takes all its arguments at once. A call with another number of them would raise a TypeError.
- A function's tail call of itself is a loop. A closure made in a loop captures its variables by value.
"""

import ast
import builtins
import json
import keyword
import re
import sys
from pathlib import Path
from typing import Any

Term = dict[str, Any]
Scope = dict[str, str]  # from Coq's variables to Python expressions

HEADING = '''\
"""GENERATED from proofs/coq/Checker by `make -C proofs/coq Checker/python`. Do not edit: read the Coq instead."""

# mypy: ignore-errors
# ruff: noqa
# fmt: off
from math import gcd
'''
TRUE, FALSE, ZERO, SUCCESSOR = "(True)", "(False)", "(0)", "({0} + 1)"
RESERVED = {*keyword.kwlist, *dir(builtins), "gcd"}


def is_given(name: str) -> bool:
    return name.startswith("(")


def python_name(name: str) -> str:
    return name.replace("'", "_") + "_" * (name in RESERVED)


def uncurried(term: Term) -> tuple[list[str], Term]:
    """The parameters of a function, and its body."""
    names: list[str] = []
    while term["what"] == "expr:lambda":
        names, term = [*names, *term["argnames"]], term["body"]
    return names, term


def tidy(line: str) -> str:
    """A simple statement without its needless parentheses."""
    return ast.unparse(ast.parse(line))


class Program:
    """The declarations of one extraction, and the layout of its data."""

    def __init__(self, declarations: list[Term]) -> None:
        self.values: dict[str, Term] = {}
        self.siblings: dict[str, dict[str, int]] = {}  # for each constructor, the arities of all those of its type
        for declaration in declarations:
            if declaration["what"] == "decl:ind":
                arities = {each["name"]: len(each["argtypes"]) for each in declaration["constructors"]}
                self.siblings |= dict.fromkeys(arities, arities)
            elif declaration["what"] != "decl:type":
                self.values |= {each["name"]: each["value"] for each in declaration.get("fixlist", [declaration])}
        assert len(set(map(python_name, self.values))) == len(self.values), "two functions would share a name"

    def arity(self, name: str) -> int:
        return len(set(re.findall(r"{\d}", name))) if is_given(name) else len(uncurried(self.values[name])[0])

    def tag(self, constructor: str) -> list[str]:
        """The constructor's name, if nothing else tells it from the others of its type."""
        arities = self.siblings[constructor]
        alike = [arity for arity in arities.values() if bool(arity) == bool(arities[constructor])]
        return [repr(constructor)] if len(alike) > 1 else []

    def construct(self, constructor: str, arguments: list[str]) -> str:
        if is_given(constructor):
            text = constructor.format(*arguments)
            return f"({eval(text)})" if all(re.fullmatch(r"\(\d+\)", each) for each in arguments) else text
        parts = self.tag(constructor) + arguments
        if arguments:
            return f"({', '.join(parts)},)"
        return parts[0] if parts else "None"

    def test(self, constructor: str, value: str) -> str:
        """Whether the value was made by this constructor."""
        if is_given(constructor):
            return {TRUE: value, FALSE: f"(not {value})", ZERO: f"({value} == 0)", SUCCESSOR: f"({value} > 0)"}[
                constructor
            ]
        arities, tag = self.siblings[constructor], self.tag(constructor)
        if not arities[constructor]:
            return f"({value} == {tag[0]})" if tag else f"({value} is None)"
        constants = list(arities.values()).count(0)
        assert constants < 2, "a name could be taken for a tuple"
        tests = [f"{value} is not None"] * constants + [f"{value}[0] == {name}" for name in tag]
        return f"({' and '.join(tests)})"

    def fields(self, constructor: str, value: str) -> list[str]:
        """The arguments of the constructor that made this value."""
        if is_given(constructor):
            return {TRUE: [], FALSE: [], ZERO: [], SUCCESSOR: [f"({value} - 1)"]}[constructor]
        start = len(self.tag(constructor))
        return [f"{value}[{start + i}]" for i in range(self.siblings[constructor][constructor])]


class Definition:
    """One function or constant, as `lines` of Python. Each variable in it gets a name of its own."""

    def __init__(self, program: Program, name: str) -> None:
        self.program, self.name = program, name
        self.uses: set[str] = set()
        self.taken = set(map(python_name, program.values))
        names, body = uncurried(program.values[name])
        scope, self.parameters = self.bind({}, names)
        self.loops = self.repeats(body)
        start = f"def {python_name(name)}({', '.join(self.parameters)}):"
        if not names:
            self.lines = [tidy(f"{python_name(name)} = {self.expression(body, scope)}")]
        elif self.loops:
            self.lines = block(start, block("while True:", self.statements(body, scope)))
        else:
            self.lines = block(start, self.statements(body, scope))

    def bind(self, scope: Scope, names: list[str]) -> tuple[Scope, list[str]]:
        fresh = []
        for name in map(python_name, names):
            fresh.append(next(new for i in range(1000) if (new := f"{name}{i or ''}") not in self.taken))
            self.taken.add(fresh[-1])
        return scope | dict(zip(names, fresh, strict=True)), fresh

    def repeats(self, term: Term) -> bool:
        """Whether the term can end in a call of this function."""
        match term:
            case {"what": "expr:let", "body": body}:
                return self.repeats(body)
            case {"what": "expr:case", "cases": cases}:
                return any(self.repeats(case["body"]) for case in cases)
            case {"what": "expr:apply", "func": {"what": "expr:global", "name": name}, "args": arguments}:
                return name == self.name and len(arguments) == len(self.parameters)
        return False

    def statements(self, term: Term, scope: Scope) -> list[str]:
        """Lines that return the term's value, or go round the loop. They never fall through."""
        match term:
            case {"what": "expr:let", "name": name, "nameval": value, "body": body}:
                inner, [variable] = self.bind(scope, [name])
                return [tidy(f"{variable} = {self.expression(value, scope)}"), *self.statements(body, inner)]
            case {"what": "expr:case", "expr": subject, "cases": cases} if self.repeats(term) or not is_boolean(cases):
                value, lines = self.expression(subject, scope), []
                if not value.isidentifier() and not is_boolean(cases):
                    _, [variable] = self.bind(scope, ["it"])
                    value, lines = variable, [tidy(f"{variable} = {value}")]
                for case in cases[:-1]:
                    test = tidy(self.program.test(case["pat"]["name"], value))
                    lines += block(f"if {test}:", self.branch(case, value, scope))
                return lines + self.branch(cases[-1], value, scope)
            case {"what": "expr:apply", "args": arguments} if self.repeats(term):
                values = [self.expression(argument, scope) for argument in arguments]
                changed = {old: new for old, new in zip(self.parameters, values, strict=True) if old != new}
                return [tidy(f"{', '.join(changed)} = {', '.join(changed.values())}") + "; continue"]
        return [tidy(f"return {self.expression(term, scope)}")]

    def branch(self, case: Term, value: str, scope: Scope) -> list[str]:
        """One case of a match. A tuple is unpacked once, so a lazy stream may stand in for it."""
        pattern = case["pat"]
        if set(pattern.get("argnames", [])) <= {"_"} or is_given(pattern["name"]):
            return self.statements(case["body"], self.matched(pattern, value, scope))
        _, variables = self.bind(scope, ["tag"] * len(self.program.tag(pattern["name"])))
        inner, fields = self.bind(scope, pattern["argnames"])
        return [tidy(f"{', '.join(variables + fields)}, = {value}"), *self.statements(case["body"], inner)]

    def matched(self, pattern: Term, value: str, scope: Scope) -> Scope:
        match pattern:
            case {"what": "pat:wild"}:
                return scope
            case {"what": "pat:rel", "name": name}:
                return scope | {name: value}
        return scope | dict(zip(pattern["argnames"], self.program.fields(pattern["name"], value), strict=True))

    def expression(self, term: Term, scope: Scope) -> str:
        match term:
            case {"what": "expr:rel", "name": name}:
                return scope[name]
            case {"what": "expr:constructor", "name": name, "args": arguments}:
                return self.program.construct(name, [self.expression(argument, scope) for argument in arguments])
            case {"what": "expr:global", "name": name}:
                return self.call(name, [], scope)
            case {"what": "expr:apply", "func": function, "args": arguments}:
                values = [self.expression(argument, scope) for argument in arguments]
                if function["what"] == "expr:global":
                    return self.call(function["name"], values, scope)
                return f"{self.expression(function, scope)}({', '.join(values)})"
            case {"what": "expr:lambda"}:
                names, body = uncurried(term)
                inner, parameters = self.bind(scope, names)
                return self.closure(parameters, self.expression(body, inner), scope)
            case {"what": "expr:let", "name": name, "nameval": value, "body": body}:
                inner, [variable] = self.bind(scope, [name])
                return f"(({variable} := {self.expression(value, scope)}), {self.expression(body, inner)})[1]"
            case {"what": "expr:case", "expr": subject, "cases": cases}:
                value = self.expression(subject, scope)
                if is_boolean(cases) or re.fullmatch(r"[\w\[\]]+", value):
                    return self.choice(cases, value, scope)
                _, [variable] = self.bind(scope, ["it"])
                return f"(({variable} := {value}), {self.choice(cases, variable, scope)})[1]"
        raise NotImplementedError(f"{term['what']} in {self.name}")

    def choice(self, cases: list[Term], value: str, scope: Scope) -> str:
        """A match, as an expression. Coq has seen to it that the last case takes all that is left."""
        first, *others = cases
        chosen = self.expression(first["body"], self.matched(first["pat"], value, scope))
        if not others:
            return chosen
        test, otherwise = self.program.test(first["pat"]["name"], value), self.choice(others, value, scope)
        if chosen == TRUE:
            return f"({test} or {otherwise})"
        return f"({test} and {chosen})" if otherwise == FALSE else f"({chosen} if {test} else {otherwise})"

    def call(self, name: str, values: list[str], scope: Scope) -> str:
        arity = self.program.arity(name)
        _, missing = self.bind(scope, ["x"] * (arity - len(values)))
        arguments, surplus = (values + missing)[:arity], values[arity:]
        if is_given(name):
            text = name.format(*arguments)
        else:
            self.uses.add(name)
            text = python_name(name) + (f"({', '.join(arguments)})" if arity else "")
        if missing:
            return self.closure(missing, text, scope)
        return f"{text}({', '.join(surplus)})" if surplus else text

    def closure(self, parameters: list[str], body: str, scope: Scope) -> str:
        variables = set(re.findall(r"[A-Za-z_]\w*", body)) & set(re.findall(r"\w+", " ".join(scope.values())))
        function, captured = f"(lambda {', '.join(parameters)}: {body})", ", ".join(sorted(variables))
        return f"(lambda {captured}: {function})({captured})" if self.loops and variables else function


def is_boolean(cases: list[Term]) -> bool:
    return cases[0]["pat"].get("name") in (TRUE, FALSE)


def block(start: str, body: list[str]) -> list[str]:
    """A compound statement. Simple statements share lines, to keep the text short."""
    lines: list[str] = []
    for line in body:
        if lines and not any(each.startswith((" ", "if ", "while ")) for each in (lines[-1], line)):
            lines[-1] += f"; {line}"
        else:
            lines.append(line)
    if len(lines) == 1 and not lines[0].startswith(("if ", "while ")):
        return [f"{start} {lines[0]}"]
    return [start, *(f"    {line}" for line in lines)]


def translate(declarations: list[Term], wanted: list[str]) -> str:
    """The wanted constructors as functions, and the wanted functions with all that they use."""
    program, lines = Program(declarations), [HEADING]
    for name in filter(program.siblings.__contains__, wanted):
        fields = [f"x{i}" for i in range(program.siblings[name][name])]
        lines += block(f"def {name}({', '.join(fields)}):", [tidy(f"return {program.construct(name, fields)}")])
    done: dict[str, Definition] = {}
    waiting = [name for name in wanted if name not in program.siblings]
    while waiting:
        if (name := waiting.pop()) not in done:
            done[name] = Definition(program, name)
            waiting += done[name].uses
    return "\n".join(lines + [line for name in program.values if name in done for line in done[name].lines])


if __name__ == "__main__":
    print(translate(json.loads(Path(sys.argv[1]).read_text())["declarations"], sys.argv[2:]))
