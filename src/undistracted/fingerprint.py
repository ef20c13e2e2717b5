"""What a Python file does and imports, whatever its comments, docstrings and formatting."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from typing import Any


def with_parents(module: str) -> list[str]:
    return [module, *with_parents(module.rpartition(".")[0])] if module else []


@cache
def fingerprint(source: bytes, package: str = "") -> tuple[str, list[str]]:
    """A digest of what the source does, and the names that it may import as modules."""
    words, modules = list[str](), list[str]()

    def visit(node: Any) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules.extend(_imported(node, package))
        if isinstance(node, list):
            words.append("[")
            for item in node:
                if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)):  # a docstring
                    visit(item)
            words.append("]")
        elif isinstance(node, ast.AST):
            words.append(type(node).__name__)
            for field, value in ast.iter_fields(node):
                if value is not None and value != [] and (field, value) != ("is_lazy", 0):  # newer Pythons add these
                    words.append(field)
                    visit(value)
        else:
            words.append(repr(node))

    try:
        visit(ast.parse(source))
    except SyntaxError:  # importing it will say where
        words.append(repr(source))
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12], modules


def _imported(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[str]:
    base = []
    if isinstance(node, ast.ImportFrom):
        above = with_parents(package)[node.level - 1 : node.level] if node.level else []
        base = [*above, *filter(None, [node.module])]
    for alias in node.names:
        yield from with_parents(".".join([*base, alias.name]))
