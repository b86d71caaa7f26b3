"""The lemmas, one file to a topic. Each docstring states its lemma in words, and goes into docs/proofs.md."""
