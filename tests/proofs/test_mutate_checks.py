import importlib
import inspect

from proofs import mutate


def test_the_plain_tests_and_lemmas_of_every_target_exist():
    for target in mutate.targets(mutate.ROOT):
        for module in map(importlib.import_module, target.plain_tests):
            tests = [test for name, test in vars(module).items() if name.startswith("test_")]
            assert tests and not any(inspect.signature(test).parameters for test in tests), module
        for file, name in (lemma.split(".") for lemma in target.lemmas):
            assert hasattr(importlib.import_module(f"proofs.lemmas.{file}"), name), name
