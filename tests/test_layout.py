"""What `lint-imports` cannot see: circles inside a package, and names that mean two things."""

import ast
import graphlib
from collections import defaultdict

import grimp

from tests.helpers import ROOT


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("idsam", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path in (ROOT / "idsam").rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                files[node.name].append(path.name)
    assert "Trainer" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}
