"""Kernels that are given as IR."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tile_opt._compiler import request
from tile_opt._errors import LaunchError, UsageError
from tile_opt._options import Options, Setting
from tile_opt._runtime.arguments import Argument, TensorView, row_major_strides
from tile_opt._runtime.kernel import Kernel, Specialization
from tile_opt._runtime.program import PluginName, Program, plugin_names


def _alignment(declared: Mapping[str, Any], given: Argument | None) -> int:
    """As launchers see it: the stride of an axis with one element is the declared one, or zero."""
    if not isinstance(given, TensorView) or len(given.shape) != len(declared.get("shape", ())):
        return 0
    wanted = declared.get("strides") or row_major_strides(given.shape)
    axes = zip(given.shape, given.strides, wanted, strict=True)
    return given.alignment([(want or 0) if extent == 1 else stride for extent, stride, want in axes])


class LoadedKernel(Kernel):
    def __init__(self, program: Program) -> None:
        signature = program.ask("signature", Options())
        self._program = program
        self._declared: list[dict[str, Any]] = signature["arguments"]
        super().__init__(signature["name"], [argument["name"] for argument in self._declared])

    def may_write(self) -> list[bool]:
        return [bool(declared.get("written")) for declared in self._declared]

    def _specialize(
        self, arguments: Sequence[Argument | None], constants: Mapping[str, object]
    ) -> Specialization:
        if constants:
            raise LaunchError(f"'{self.__name__}' has no parameter '{next(iter(constants))}'")
        alignments = tuple(_alignment(*pair) for pair in zip(self._declared, arguments, strict=True))
        written = tuple(i for i, declared in enumerate(self._declared) if declared.get("written"))
        return Specialization(
            replace(self._program, alignments=alignments), written, tuple(range(len(arguments)))
        )


def read_text(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read '{path}': {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"'{path}' is not UTF-8 text; save it as UTF-8") from None


def load(
    source: str | os.PathLike[str],
    *,
    entry: str | None = None,
    plugins: Iterable[PluginName] = (),
    pipeline: str | None = None,
    pass_options: Mapping[str, Setting] | None = None,
) -> Kernel:
    """The kernel in an IR file, or in a string of IR. `entry` names the function if there are several."""
    given = os.fspath(source)
    is_text = isinstance(source, str) and ("\n" in given or "{" in given) and not os.path.exists(given)
    text, file = (given, "<source>") if is_text else (read_text(given), given)
    settings = tuple((pass_options or {}).items())
    return LoadedKernel(Program(text, file, entry, plugin_names(plugins), (), pipeline, settings))


def load_from_library(
    name: str, parameters: Mapping[str, Setting], pass_options: Mapping[str, Setting] | None = None
) -> Kernel:
    """A kernel of the library in kernels/, built with these parameters."""
    text = request("library", {"name": name, "parameters": parameters}, cached=True)
    return load(text, pass_options=pass_options)
