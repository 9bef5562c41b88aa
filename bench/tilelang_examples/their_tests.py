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

from tile_opt.tilelang import CompiledProgram, routed
from tile_opt.tilelang._kernel import target_of_gpu
from tilelang_examples.shrink import shrunk

FEATURES = (
    r"lower_shared_tmem|language_(transpose|cluster|copy|atomic|tcgen05_gemm)\.py|gemm_tcgen5_ts|issue_(2188|1237)"
)


class _AnySource(str):
    def __contains__(self, text: object) -> bool:
        return True


def _inspects_cuda(*_: object, **__: object) -> None:
    pytest.skip("it calls TileLang's compiler itself")


def _versions(chip: str) -> dict[str, Callable[..., Any]]:
    """TileLang's marks ask the real device."""
    version = divmod(int(chip[3:].rstrip("a")), 10)

    def requires(major: int, minor: int = 0, mode: str = "ge") -> Any:
        return pytest.mark.skipif(not getattr(version, f"__{mode}__")((major, minor)), reason="it needs another chip")

    marks: dict[str, Callable[..., Any]] = {"requires_cuda_compute_version": requires}
    for mode in ("ge", "gt", "le", "lt", "eq"):
        marks[f"requires_cuda_compute_version_{mode}"] = lambda major, minor=0, mode=mode: requires(major, minor, mode)
    return marks | dict.fromkeys(("requires_cuda", "requires_cuda_or_cdna"), pytest.mark.skipif(False, reason=""))


def run_tests(checkout: Path, only: str, out: Path) -> None:
    paths = [path for path in sorted((checkout / "testing/python").rglob("test_*.py")) if re.search(only or FEATURES, str(path))]
    for chip in ("sm_90a", "sm_100a"):
        copies = []
        for path in (path for path in paths if (chip == "sm_100a") == bool(re.search("tmem|tcgen|sm100", path.name))):
            tree = ast.parse(path.read_text())
            copies.append(out / path.name)
            copies[-1].write_text(ast.unparse(tree if target_of_gpu() == chip else shrunk(tree)))
        if not copies:
            continue
        with contextlib.ExitStack() as stack:
            stack.enter_context(routed(target=chip))
            stack.enter_context(mock.patch.multiple(tilelang.testing, **_versions(chip)))
            stack.enter_context(mock.patch.object(tilelang, "lower", _inspects_cuda))
            for name in ("get_kernel_source", "get_host_source"):
                stack.enter_context(mock.patch.object(CompiledProgram, name, lambda *_, **__: _AnySource()))
            pytest.main(["-q", "-rfE", "--tb=line", "-c", "/dev/null", f"--rootdir={out}", "-p", "no:cacheprovider", *map(str, copies)])
