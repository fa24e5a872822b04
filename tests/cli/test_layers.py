"""Imports run one way, so that a layer can be understood without those above it."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from tests.support import ROOT

# From the bottom up. A part may import those in earlier rows, and itself.
LAYERS = [
    "arrays errors",
    "arguments columns compiled progress seeding sizes",
    "model stats",
    "inputs",
    "relatedness",
    "windows",
    "estimators",
    "results",
    "pipeline",
    "analyses pseudobulk",
    "api",
    "example reproduce",
    "cli",
    "__init__ __main__",
]
HEIGHT = {part: height for height, row in enumerate(LAYERS) for part in row.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in (ROOT / "hdherit").rglob("*.py")
}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from {
                node.module,
                *(f"{node.module}.{alias.name}" for alias in node.names),
            } & MODULES.keys()
        elif isinstance(node, ast.Import):
            yield from {alias.name for alias in node.names} & MODULES.keys()


def test_no_part_imports_one_above_or_beside_it_even_inside_a_function():
    pairs = [(module, other) for module, tree in MODULES.items() for other in imported(ast.walk(tree))]
    assert len(pairs) > len(MODULES)
    upwards = []
    for module, other in pairs:
        part, used = module.split(".")[1], other.split(".")[1]
        if part != used and HEIGHT[used] >= HEIGHT[part]:
            upwards.append(f"{module} imports {other}")
    assert upwards == []


def test_no_modules_import_each_other_in_a_circle_even_for_types():
    graph = {module: set(imported(ast.walk(tree))) for module, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_two_classes_have_one_name():
    classes = (node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    counts = Counter(each.name for each in classes if not each.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []
