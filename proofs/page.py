"""Writes docs/claims.md from `preface.md` and `claims.toml`. A missing lemma is an error."""

import tomllib
from pathlib import Path
from typing import Any

from exactann.lemmas import Lemma
from proofs.corrections import Counterexample
from proofs.runner import catalogue

_HERE = Path(__file__).parent
PATH = _HERE.parent / "docs" / "claims.md"


def entries() -> dict[str, Any]:
    return tomllib.loads((_HERE / "claims.toml").read_text(encoding="utf-8"))


def status(claim: dict[str, Any]) -> str:
    known = catalogue()
    items = [known[name] for name in claim.get("by", [])]
    scopes = sorted({item.scope for item in items if isinstance(item, Lemma)})
    parts = []
    if any(isinstance(item, Counterexample) for item in items):
        parts.append("refuted and corrected" if claim.get("false") else "needs a hypothesis, and is corrected")
    if scopes:
        subject = "its algebra is " if "paper" in claim else "the correction is " if parts else ""
        parts.append(f"{subject}proved for {scopes[0]}")
    return "; ".join(parts if scopes else [*parts, "argued on paper only"])


def render() -> str:
    data = entries()
    lines = [(_HERE / "preface.md").read_text(encoding="utf-8")]
    for letter, title in data["parts"].items():
        rows = [_claim(name, claim) for name, claim in data["claim"].items() if name.startswith(letter)]
        lines += [f"## {title}", "", *_table(("", "Claim", "Status", "Correction or argument", "Checked by"), rows)]
    return "\n".join(lines)


def _claim(name: str, claim: dict[str, Any]) -> tuple[str, ...]:
    notes = [claim.get("fix", ""), f"*On paper:* {claim['paper']}" if "paper" in claim else ""]
    return name, claim["says"], status(claim), " ".join(notes), _names(claim.get("by", []))


def _names(names: list[str]) -> str:
    known = catalogue()
    return ", ".join(f"`{name}`" for name in names if known[name])


def _table(head: tuple[str, ...], rows: list[Any]) -> list[str]:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [head, ["---"] * len(head), *rows]]
    return [*(f"| {' | '.join(row)} |" for row in cells), ""]
