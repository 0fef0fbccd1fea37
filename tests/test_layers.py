"""The order of the folders in src/pqshake, which docs/architecture.md explains."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from pqshake.common.resources import resource

# From the top. A folder imports only from the lines below its own.
LAYERS = """
__main__
commands
api
check
engine
reporting
importing drivers
pcap
testbed diagnosis
store
planning
software
model
pki
common
__init__
"""
LEVEL = {name: level for level, line in enumerate(LAYERS.splitlines()) for name in line.split()}


def read_imports(root):
    """Return the modules of a package that each one imports, even lazily or only for types."""
    paths = {
        ".".join(path.relative_to(root.parent).parts)[:-3]: path for path in root.rglob("*.py")
    }

    def imported(module, node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            return [f"{base}.{alias.name}" for alias in node.names]
        return []

    def home(name):
        while name and not (found := paths.keys() & {name, f"{name}.__init__"}):
            name = name.rpartition(".")[0]
        return found if name else set()

    return {
        module: {
            other
            for node in ast.walk(ast.parse(path.read_bytes()))
            for name in imported(module, node)
            for other in home(name) - {module}
        }
        for module, path in paths.items()
    }


def folder(module):
    return module.split(".")[1]


def upward(imports):
    return [
        f"{module} imports {other}"
        for module, others in imports.items()
        for other in others
        if folder(other) != folder(module) and LEVEL[folder(other)] <= LEVEL[folder(module)]
    ]


def circle(imports, within):
    graph = {module: others for module, others in imports.items() if folder(module) == within}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


@pytest.fixture(scope="module")
def imports():
    return read_imports(resource("src/pqshake"))


def test_every_folder_has_a_place_in_the_order(imports):
    assert set(map(folder, imports)) <= LEVEL.keys()


def test_each_folder_imports_only_from_those_below_it(imports):
    assert upward(imports) == []


def test_no_modules_of_the_model_import_each_other_in_a_circle(imports):
    assert circle(imports, "model") == []


@pytest.mark.parametrize(
    "line",
    [
        "import pqshake.engine.job",
        "from pqshake import engine",
        "from pqshake.engine.job import Job",
        "from ..engine import job",
        "def later():\n    from pqshake.engine import job",
    ],
)
def test_every_form_of_import_is_seen(tmp_path, line):
    files = {
        "engine/__init__.py": "",
        "engine/job.py": "",
        "model/a.py": f"from . import b\n{line}",
        "model/b.py": "from pqshake.model.a import later",
    }
    for name, text in files.items():
        (tmp_path / "pqshake" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "pqshake" / name).write_text(text)
    found = read_imports(tmp_path / "pqshake")
    assert len(upward(found)) == 1
    assert set(circle(found, "model")) == {"pqshake.model.a", "pqshake.model.b"}
