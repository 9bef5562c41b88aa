"""The syntax tree of a function, and what can be read off it."""

import ast
import dis
import functools
import linecache
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType

from tile_opt._errors import PACKAGE_FOLDER
from tile_opt._language.builder import Place

Function = ast.FunctionDef | ast.Lambda
_LIBRARIES = (PACKAGE_FOLDER, *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))


@dataclass(frozen=True)
class Source:
    file: str
    lines: tuple[str, ...]
    tree: Function

    def place_of(self, node: ast.expr | ast.stmt) -> Place:
        # The tree counts columns in bytes.
        before = self.lines[node.lineno - 1].encode()[: node.col_offset]
        return Place(self.file, node.lineno, len(before.decode()) + 1)


@functools.lru_cache(maxsize=32)
def _functions(text: str) -> list[Function]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, Function)]


def _defines(node: Function, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        body = (node.body.lineno, node.body.end_lineno, node.body.col_offset, node.body.end_col_offset)
        return (
            code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and body in code.co_positions()
        )
    first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
    return node.name == code.co_name and first == code.co_firstlineno


def source_of(function: FunctionType) -> Source | None:
    """None if the text is gone."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    try:
        found = [node for node in _functions("".join(lines)) if _defines(node, code)]
    except SyntaxError:
        return None
    return Source(code.co_filename, tuple(lines), found[0]) if len(found) == 1 else None


def _gist(code: CodeType) -> object:
    """What an edit would change, and what does not depend on the code around the function."""
    kept = (
        "LOAD_CONST",
        "RETURN_CONST",
        "LOAD_SMALL_INT",
        "BINARY_OP",
        "COMPARE_OP",
        "LOAD_FAST",
        "STORE_FAST",
    )
    values = (each.argval for each in dis.get_instructions(code) if each.opname.startswith(kept))
    return code.co_names, [_gist(value) if isinstance(value, CodeType) else repr(value) for value in values]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


@functools.lru_cache(maxsize=256)
def is_outdated(lines: tuple[str, ...], code: CodeType) -> bool:
    """Whether the file was edited after it had been imported."""
    # pytest compiles assertions in its own way.
    if any(name.startswith("@py") for each in (code, *_nested(code)) for name in each.co_names):
        return False
    module = compile(
        "".join(lines), code.co_filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
    )
    return all(
        _gist(each) != _gist(code) for each in _nested(module) if each.co_firstlineno == code.co_firstlineno
    )


def is_library_code(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith((*_LIBRARIES, "<frozen"))


def own_nodes(nodes: Iterable[ast.AST], *, into_loops: bool = True) -> Iterator[ast.AST]:
    """Without those of nested functions."""
    for node in nodes:
        yield node
        if not into_loops and isinstance(node, ast.For | ast.While):
            yield from own_nodes(node.orelse, into_loops=False)
        elif not isinstance(node, Function):
            yield from own_nodes(ast.iter_child_nodes(node), into_loops=into_loops)


def assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    """A name counts too if an item of it is assigned, since it may be a list."""
    names: dict[str, None] = {}
    for node in own_nodes(nodes):
        if isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
            target = node.value if isinstance(node, ast.Subscript) else node
            if isinstance(target, ast.Name):
                names[target.id] = None
    return list(names)


def names_read_outside(function: Function, loop: ast.stmt) -> set[str]:
    inside = set(ast.walk(loop))
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name) and node not in inside)
    return {node.id for node in names if isinstance(node.ctx, ast.Load)}


def can_leave(body: list[ast.stmt]) -> bool:
    """Whether a loop with this body may end early."""
    breaks = any(isinstance(node, ast.Break) for node in own_nodes(body, into_loops=False))
    return breaks or any(isinstance(node, ast.Return) for node in own_nodes(body))


def only_read_parameters(function: Function) -> set[str]:
    """Those that are certainly not written: all their uses are loads, or ask for a shape or a type."""
    harmless: set[ast.AST] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            harmless.add(node.value)
        elif isinstance(node, ast.Attribute) and node.attr in ("shape", "dtype", "ndim"):
            harmless.add(node.value)
        elif isinstance(node, ast.Compare):
            harmless.add(node.left)
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name) and node not in harmless}
    return {argument.arg for argument in (*function.args.posonlyargs, *function.args.args)} - used
