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
# Its first line, and then those that are indented further, blank, or only a comment.
_FUNCTION = re.compile(rb"(?m)^( *)def .*\n(?:\1[ \t)].*\n|[ \t\r]*(?:#.*)?\n)*")
_MAX_BYTES = 1 << 19


class Module(NamedTuple):
    name: str
    """Its last name, or its whole dotted name."""
    top_levels: frozenset[str]
    """The names under which its package is imported."""
    seen_from: list[str]
    """The folders of the source, from which its relative imports count."""


def find_imports(source: bytes, module: Module) -> list[Import]:
    """The statements that import a module of its own package."""
    last = module.name.rpartition(".")[2].encode()
    if not re.search(
        rb"(import|from)(\w*\s*\([^)]*|([^\n]|\\\n)*)\b%s\b" % re.escape(last), source
    ):
        return []
    # A syntax tree takes a hundred times the memory of its source.
    source = _without_other_functions(source, last)
    if len(source) > _MAX_BYTES:
        return ["always"]
    lines = [n for n, line in enumerate(source.splitlines(), 1) if last in line]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(_in_block(ast.parse(source).body, module, "always", lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ["always"]


def _without_other_functions(source: bytes, name: bytes) -> bytes:
    """The same source, with each function emptied that cannot import this name."""

    def emptied(match: re.Match[bytes]) -> bytes:
        text = match[0]
        if name in text and b"import" in text:
            return text
        # Inside brackets and long strings, a line's indentation says nothing of where it ends.
        cuts_a_string = text.count(b'"""') % 2 or text.count(b"'''") % 2
        is_open = sum(map(text.count, b"([{")) != sum(map(text.count, b")]}"))
        goes_on = text.rstrip().endswith(b"\\")
        return text if cuts_a_string or is_open or goes_on else match[1] + b"def _(): pass\n"

    return _FUNCTION.sub(emptied, source)


def _in_block(
    block: Sequence[ast.AST], module: Module, kind: Import, lines: list[int]
) -> Iterator[Import]:
    """`lines` are those that hold the module's name; no other part of the tree is entered."""
    for position, node in enumerate(block):
        if isinstance(node, ast.stmt) and not any(
            node.lineno <= line <= (node.end_lineno or line) for line in lines
        ):
            continue
        children = list(ast.iter_child_nodes(node))
        if _imports(node, module):
            yield kind
        elif isinstance(node, ast.Try | ast.With):
            is_guard = _has_fallback(node, block[position + 1 :])
            yield from _in_block(node.body, module, "guarded" if is_guard else kind, lines)
            yield from _in_block([c for c in children if c not in node.body], module, kind, lines)
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            yield from _in_block(node.orelse, module, kind, lines)
        else:
            is_deferred = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            is_branch = kind == "always" and isinstance(node, ast.If | ast.ExceptHandler)
            inner = "conditional" if is_deferred or is_branch else kind
            yield from _in_block(children, module, inner, lines)


def _imports(node: ast.AST, module: Module) -> bool:
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        above = module.seen_from[: len(module.seen_from) + 1 - node.level] if node.level else []
        names = [".".join(filter(None, [*above, node.module, alias.name])) for alias in node.names]
    elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
        names = [str(each.value) for each in node.args[:1] if isinstance(each, ast.Constant)]
    else:
        return False
    own = ("", module.name, *module.top_levels)
    return any(f".{module.name}." in f".{name}." and name.split(".")[0] in own for name in names)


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
