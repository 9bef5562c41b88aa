"""Runs TileLang's own tests through tile-opt. What they ask of its generated CUDA is not checked."""

import ast
import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import tilelang.testing
from tilelang_examples.shrink import shrunk
from tvm.testing.utils import Feature

from tile_opt.tilelang import routed
from tile_opt.tilelang._kernel import target_of_gpu

FEATURES = "|".join(
    [
        r"language_(transpose|cluster|copy|atomic|tcgen05_gemm)\.py",
        "shared_tmem|gemm_tcgen5_ts|issue_(2188|1237)",
    ]
)


class _WithoutSourceChecks(ast.NodeTransformer):
    """Drops the statements that look into generated source, or into what was taken from it."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        self._tainted: set[str] = set()
        self.generic_visit(node)
        return node

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.Assert | ast.Assign | ast.Expr):
            return super().visit(node)
        names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
        uses = any(isinstance(n.ctx, ast.Load) and n.id in getattr(self, "_tainted", ()) for n in names)
        fetches = re.search(r"(kernel|host)_source", ast.unparse(node))
        if uses or fetches:
            self._tainted |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        return ast.Pass() if uses or (fetches and isinstance(node, ast.Assert)) else node


def _inspects_cuda(*_: object, **__: object) -> None:
    pytest.skip("it calls TileLang's compiler itself")


def _versions(chip: str) -> dict[str, Any]:
    """TileLang's marks ask the real device."""
    version = divmod(int(chip[3:].rstrip("a")), 10)

    def requires(major: int, minor: int = 0, mode: str = "ge") -> Any:
        return pytest.mark.skipif(
            not getattr(version, f"__{mode}__")((major, minor)), reason="it needs another chip"
        )

    marks: dict[str, Callable[..., Any]] = {"requires_cuda_compute_version": requires}
    for mode in ("ge", "gt", "le", "lt", "eq"):
        marks[f"requires_cuda_compute_version_{mode}"] = lambda major, minor=0, mode=mode: requires(
            major, minor, mode
        )
    return marks | dict.fromkeys(("requires_cuda", "requires_cuda_or_cdna"), Feature(f"simulated_{chip}"))


def run_tests(checkout: Path, only: str, out: Path) -> None:
    paths = [
        path
        for path in sorted((checkout / "testing/python").rglob("test_*.py"))
        if re.search(only or FEATURES, str(path))
    ]
    for chip in ("sm_90a", "sm_100a"):
        copies = []
        for path in (
            path for path in paths if (chip == "sm_100a") == bool(re.search("tmem|tcgen|sm100", path.name))
        ):
            tree = _WithoutSourceChecks().visit(ast.parse(path.read_text()))
            copies.append(out / path.name)
            copies[-1].write_text(ast.unparse(tree if target_of_gpu() == chip else shrunk(tree, path.name)))
        if not copies:
            continue
        with contextlib.ExitStack() as stack:
            stack.enter_context(routed(target=chip))
            stack.enter_context(mock.patch.multiple(tilelang.testing, **_versions(chip)))
            stack.enter_context(mock.patch.object(tilelang, "lower", _inspects_cuda))
            pytest.main(
                [
                    "-q",
                    "--continue-on-collection-errors",
                    "-rfE",
                    "--tb=line",
                    "-c",
                    "/dev/null",
                    f"--rootdir={out}",
                    "-p",
                    "no:cacheprovider",
                    *map(str, copies),
                ]
            )
