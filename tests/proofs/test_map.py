"""The command, the page and the comments all speak of lemmas that exist."""

import re
from pathlib import Path

import pytest

from exactann.chan import formulas
from proofs import corrections, lemmas, page
from proofs.__main__ import main
from proofs.corrections import Counterexample
from proofs.runner import catalogue, contents, judge, topics, words

ROOT = Path(__file__).parents[2]


def test_the_page_is_up_to_date():
    assert page.PATH.read_text(encoding="utf-8") == page.render(), "run python -m proofs --page"


def test_every_lemma_has_its_words_and_a_name_of_its_own():
    assert sum(len(contents(module)) for module in [*topics(), corrections]) == len(catalogue())
    assert [name for name, item in catalogue().items() if not words(item)] == []


def test_the_map_says_what_each_topic_leaves_on_paper(capsys):
    assert [topic.__name__ for topic in topics() if "\nOn paper: " not in topic.__doc__] == []
    assert main(["--map"]) == 0
    assert "- tangent_holds: Every tangent row holds" in capsys.readouterr().out


def test_every_counterexample_bears_on_a_claim():
    named = {name for claim in page.entries()["claim"].values() for name in claim.get("by", [])}
    assert set(contents(corrections)) <= named


def test_every_claim_has_its_grounds():
    claims, known = page.entries()["claim"], catalogue()
    counts = {"A": 13, "B": 14, "C": 9, "D": 9}
    assert set(claims) == {f"{part}{i + 1}" for part, count in counts.items() for i in range(count)} | {"B6b", "D8b"}
    for name, claim in claims.items():
        refuted = [isinstance(known[by], Counterexample) for by in claim.get("by", [])]
        assert "paper" in claim or not all(refuted), name
        assert any(refuted) or not claim.get("false"), name
        assert "fix" in claim or not any(refuted), name


def test_every_lemma_that_a_comment_names_exists():
    source = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "exactann").rglob("*.py"))
    named = {name for names in re.findall(r"\b[Ll]emmas?: (\w+(?:, \w+)*)", source) for name in names.split(", ")}
    assert len(named) > 20
    assert named - set(catalogue()) == set()


def test_the_command_shows_a_proof(capsys):
    assert main(["tangent_holds"]) == 0
    out = capsys.readouterr().out
    assert re.search(r"tangent_holds +proved for all d +1 identity +confirmed", out)
    assert "given y >= ⟨q,q⟩" in out
    assert "; then 0 = " in out


def test_the_command_fails_with_its_lemma(monkeypatch, capsys):
    monkeypatch.setattr(formulas, "widest_sine2", lambda eps: eps)
    assert main(["planes_inequality", "cones_cover"]) == 1
    out = capsys.readouterr().out
    assert re.search(r"planes_inequality +refuted .* is false at ", out)
    assert "1 checked, 1 failed" in out


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("@lemma()\ndef crashes(p):\n    p.show(p.real(x=1) >= {}[0])", "crashes"),
        ("@lemma()\ndef exits(p):\n    raise SystemExit(0)", "exits"),
        ("from exactann.arithmetic import gone", "proofs.lemmas.broken_gone"),
    ],
)
def test_a_lemma_that_crashes_has_failed_and_the_rest_go_on(source, name, tmp_path, monkeypatch, capsys):
    (tmp_path / f"broken_{name.rpartition('_')[2]}.py").write_text(f"from exactann.lemmas import lemma\n{source}\n")
    monkeypatch.setattr(lemmas, "__path__", [*lemmas.__path__, str(tmp_path)])
    assert main([name, "tangent_holds"]) == 1
    out = capsys.readouterr().out
    assert re.search(rf"{name} +FAILED +(KeyError|SystemExit|ImportError)", out)
    assert "1 checked, 1 failed" in out


@pytest.mark.parametrize("comparisons", [list, lambda: [True, False], lambda: [1 / 0]])
def test_a_counterexample_must_hold(comparisons):
    assert not judge(Counterexample(comparisons)).ok


def test_the_command_refuses_an_unknown_name(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fermat"])
    assert "no lemma is named fermat" in capsys.readouterr().err
