"""The lemmas, one file to a topic. `python -m proofs` and the tests find every lemma in every file here.

A file's docstring says which decision it covers, and has a paragraph that starts "On paper:" for what no lemma checks.
A lemma's docstring states it in words.
"""
