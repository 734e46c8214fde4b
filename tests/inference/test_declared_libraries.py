import ast
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def plain(distribution):
    return re.sub(r"[-_.]", "-", distribution).lower()


def imported_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_library_that_runs_a_model_is_declared():
    """One that only comes with another is gone on the day that the other drops it."""
    quoted = re.findall(r'"([\w.-]+)[\[>=]', (ROOT / "pyproject.toml").read_text())
    declared = {*map(plain, quoted), "pydantic-core"}  # which pydantic pins as a part of itself
    modules = {
        module
        for folder in ("inference", "orders", "perception", "policy")
        for path in (ROOT / "narcp_ros" / folder).rglob("*.py")
        for module in imported_in(path)
    } - {*sys.stdlib_module_names, "narcp_ros"}
    owners = packages_distributions()
    assert "ml_dtypes" in modules
    assert [m for m in modules if not declared & set(map(plain, owners.get(m, [m])))] == []
