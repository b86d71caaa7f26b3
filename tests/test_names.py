import ast
from collections import defaultdict
from pathlib import Path

import exactann


def test_no_public_class_name_means_two_things():
    homes = defaultdict(list)
    for path in Path(exactann.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path.name)
    assert len(homes) > 100
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
