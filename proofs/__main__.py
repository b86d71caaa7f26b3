"""Check the mathematics of exactann. With names, show those lemmas in full."""

import argparse
import inspect
import re
import sys
import textwrap
from collections import Counter
from typing import Any

from gmpy2 import mpfr, mpq

from exactann.lemmas import Lemma
from exactann.lemmas.checker import Divisor, Fact, Term
from exactann.lemmas.solver import CONFIRMED, UNKNOWN
from exactann.lemmas.verdict import derivation, identities
from proofs import page
from proofs.runner import catalogue, contents, judge, topics, words

_ROW = "{:<34}{:<20}{:<18}{}"


def main(argv: list[str] | None = None) -> int:
    known = catalogue()
    parser = argparse.ArgumentParser("python -m proofs", description=__doc__)
    parser.add_argument("names", nargs="*", help="lemmas to print with their hypotheses and identities")
    parser.add_argument("--page", action="store_true", help="write docs/claims.md, and check nothing")
    parser.add_argument("--map", action="store_true", help="say what each file of lemmas covers, and check nothing")
    options = parser.parse_args(argv)
    if missing := [name for name in options.names if name not in known]:
        parser.error(f"no lemma is named {missing[0]}")
    if options.page:
        page.PATH.write_text(page.render(), encoding="utf-8")
        return 0
    if options.map:
        _print_map()
        return 0
    tally: Counter = Counter()
    print(_ROW.format("statement", "status", "method", "z3"))
    for name in options.names or known:
        item = known[name]
        verdict = judge(item)
        tally.update([verdict.ok, verdict.z3])
        print(_ROW.format(name, verdict.status, _shortened(verdict.method) + " ", verdict.z3).rstrip(), flush=True)
        if options.names:
            print(textwrap.fill(words(item), 100, initial_indent="  ", subsequent_indent="  "))
            if verdict.ok and isinstance(item, Lemma):
                _print_in_full(item)
    print(f"{tally[True]} checked, {tally[False]} failed. z3: {tally[CONFIRMED]} confirmed, {tally[UNKNOWN]} unknown.")
    return int(tally[False] > 0)


def _print_map() -> None:
    for topic in topics():
        print(f"{topic.__name__.replace('.', '/')}.py\n\n{textwrap.indent(inspect.getdoc(topic) or '', '  ')}\n")
        for name, item in contents(topic).items():
            print(textwrap.fill(f"{name}: {words(item)}", 120, initial_indent="  - ", subsequent_indent="    "))
        print()


def _print_in_full(lemma: Lemma) -> None:
    for statement in lemma.statements():
        print(_shortened("\n  at    " + ", ".join(f"{x} = {value}" for x, value in statement.point.items())))
        for entry in derivation(statement):
            if isinstance(entry, Divisor):
                print(_shortened(f"  have  {entry.expression} != 0"))
            else:
                print(_shortened(f"  {entry.line.role.value:<6}{entry.line.relation}"))
            for proof in identities(entry.proofs):
                print(_shortened(f"    deny {_fact(proof.goal)}; then 0 = " + " + ".join(map(_term, proof.terms))))


def _fact(fact: Fact) -> str:
    return f"{fact.polynomial} {'>' if fact.strict else '>='} 0"


def _term(term: Term) -> str:
    parts: list[Any] = [f"({term.weight})"] * (term.weight != 1) + [f"({term.root})²"] * (term.root != 1)
    return "·".join(parts + [f"({factor.polynomial})" for factor in term.factors]) or "1"


def _shortened(text: str) -> str:
    """With a decimal in place of each fraction too long to read."""
    return re.sub(r"\d{13,}(/\d+)?|\d+/\d{13,}", lambda found: f"≈{mpfr(mpq(found[0])):.17g}", text)


if __name__ == "__main__":
    sys.exit(main())
