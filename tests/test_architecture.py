"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import boxpaint

ROOT = Path(boxpaint.__file__).parent
PAGE = Path(__file__).parents[1] / "docs/architecture.md"


def module_name(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


# The package's own `__init__` only lists the public names.
TREES = {module_name(file): ast.parse(file.read_bytes()) for file in ROOT.rglob("*.py")}
del TREES["__init__"]


def imports_of(tree):
    """Also those inside functions, and those for type checkers."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom | ast.Import):
            assert not getattr(node, "level", 0), "imports are absolute"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.startswith("boxpaint.") and name != "boxpaint.__version__":
                    name = name.removeprefix("boxpaint.")
                    yield name if name in TREES else name.rpartition(".")[0]


IMPORTS = {name: set(imports_of(tree)) for name, tree in TREES.items()}


def test_imports_follow_the_order_of_the_table():
    rows = re.findall(r"^\| (`.*?) \|", PAGE.read_text().partition("## Packages")[2], re.MULTILINE)
    rank = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)(?:/|\.py)`", row)}
    assert set(rank) == {name.partition(".")[0] for name in TREES}
    wrong = [
        (name, other)
        for name, others in IMPORTS.items()
        for other in others
        if rank[other.partition(".")[0]] > rank[name.partition(".")[0]]
    ]
    assert not wrong


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(TREES)


def test_only_models_knows_the_kinds_of_model():
    """Training builds a LayoutDiffusion model, and so names its classes. It still never tests for one."""
    kinds = {"TrainedModel", "TrainedSource", "LayoutDiffusionSpec", "ModelConfig"}
    kinds |= {"TextModel", "TextSource", "TextSpec", "Family", "FAMILIES"}
    for name, tree in TREES.items():
        for node in () if name.startswith("models") else ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass", "type"):
                assert kinds.isdisjoint(re.findall(r"\w+", ast.unparse(node))), name
            if isinstance(node, ast.alias) and not name.startswith("training"):
                assert node.name not in kinds, name
            assert not (isinstance(node, ast.Attribute) and node.attr == "family"), name


def test_modules_that_say_so_load_no_torch():
    light = [name for name, tree in TREES.items() if "No torch" in (ast.get_docstring(tree) or "")]
    assert {"models.folder", "sampling.plan", "editing.plan"} <= set(light)
    code = "".join(f"import boxpaint.{name}; assert 'torch' not in sys.modules, '{name}'\n" for name in light)
    subprocess.run([sys.executable, "-c", f"import sys\n{code}"], check=True)
