"""Whether a Python source can do without a module that it imports."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

Import = Literal["always", "conditional", "guarded"]
"""An import runs with its source, or only in some cases, or has a fallback for when it fails."""

_CATCHES = re.compile(r"\b(ImportError|(Base)?Exception)\b")
# A handler may also end the import through a function of its own, such as `raise_build_error`.
_GIVES_UP = re.compile(r"raise|exit|abort|fail|fatal|die\b", re.IGNORECASE)
_MAX_BYTES = 1 << 19


class Module(NamedTuple):
    name: str
    top_levels: frozenset[str]
    """The names under which its package is imported."""


def find_imports(source: bytes, module: Module) -> list[Import]:
    """The statements that import a module of this last name from its own package."""
    # A syntax tree takes a hundred times the memory of its source.
    if len(source) > _MAX_BYTES:
        return ["always"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(_in_block(ast.parse(source).body, module, "always"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ["always"]


def _in_block(block: Sequence[ast.AST], module: Module, kind: Import) -> Iterator[Import]:
    for position, node in enumerate(block):
        if _imports(node, module):
            yield kind
        elif isinstance(node, ast.Try | ast.With):
            is_guard = _has_fallback(node, block[position + 1 :])
            yield from _in_block(node.body, module, "guarded" if is_guard else kind)
            rest = [child for child in ast.iter_child_nodes(node) if child not in node.body]
            yield from _in_block(rest, module, kind)
        elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)):
            inner = kind
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or (
                kind == "always" and isinstance(node, ast.If | ast.ExceptHandler)
            ):
                inner = "conditional"
            yield from _in_block(list(ast.iter_child_nodes(node)), module, inner)
        else:
            yield from _in_block(node.orelse, module, kind)


def _imports(node: ast.AST, module: Module) -> bool:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names]
    elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
        names = [str(each.value) for each in node.args[:1] if isinstance(each, ast.Constant)]
    else:
        return False
    own = ("", module.name, *module.top_levels)
    return any(module.name in name.split(".") and name.split(".")[0] in own for name in names)


def _has_fallback(node: ast.Try | ast.With, following: Sequence[ast.AST]) -> bool:
    if isinstance(node, ast.With):
        managers = (ast.unparse(item.context_expr) for item in node.items)
        return any("suppress(" in text and _CATCHES.search(text) for text in managers)
    for handler in node.handlers:
        if not handler.type or _CATCHES.search(ast.unparse(handler.type)):
            return not (_gives_up(handler) or _is_raised_later(handler, following))
    return False


def _gives_up(node: ast.AST) -> bool:
    """Whether running this raises or exits. A function that it only defines does not count."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        return False
    if isinstance(node, ast.Raise | ast.Assert):
        return True
    if isinstance(node, ast.Call) and _GIVES_UP.search(_called(node)):
        return True
    return any(map(_gives_up, ast.iter_child_nodes(node)))


def _is_raised_later(handler: ast.ExceptHandler, following: Sequence[ast.AST]) -> bool:
    """As in `except ImportError: _core = None`, followed by `if _core is None: raise`."""
    kept = _names_in(handler, ast.Store)
    tests = (node for node in following if isinstance(node, ast.If))
    return any(kept & _names_in(node.test, ast.Load) and _gives_up(node) for node in tests)


def _names_in(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, use)}


def _called(call: ast.Call) -> str:
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
