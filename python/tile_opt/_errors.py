"""Exceptions and warnings, which quote the user's source."""

import linecache
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_EXCERPT_WIDTH = 240


@dataclass(frozen=True)
class Diagnostic:
    """Lines and columns count from 1."""

    severity: str
    message: str
    file: str | None = None
    line: int = 0
    column: int = 0
    # The line to quote. Without it, the file is read.
    text: str | None = None
    # What sort of fault the simulator found.
    kind: str | None = None
    notes: tuple["Diagnostic", ...] = ()

    @staticmethod
    def from_report(report: Mapping[str, Any]) -> "Diagnostic":
        notes = tuple(map(Diagnostic.from_report, report.get("notes", ())))
        return Diagnostic(**{"severity": "note", **report, "notes": notes})

    def quoting(self, sources: Mapping[str, str]) -> "Diagnostic":
        """With the lines of those files that exist only as text."""
        lines = sources.get(self.file or "", "").split("\n")[self.line - 1 : self.line]
        text = lines[0] if self.file in sources and lines else self.text
        return replace(self, text=text, notes=tuple(note.quoting(sources) for note in self.notes))

    def _excerpt(self) -> list[str]:
        text = (linecache.getline(self.file or "", self.line) if self.text is None else self.text).rstrip()
        if not text:
            return []
        start = max(0, self.column - _EXCERPT_WIDTH // 2) if len(text) > _EXCERPT_WIDTH else 0
        indent = "".join(c if c == "\t" else " " for c in text[start : max(0, self.column - 1)])
        return [text[start : start + _EXCERPT_WIDTH], f"{indent}^"]

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}: " if self.file else ""
        return "\n".join([f"{place}{self.severity}: {self.message}", *self._excerpt(), *map(str, self.notes)])


class Error(Exception):
    """The base of this package's exceptions. Those about a place in the source have `diagnostics`."""

    def __init__(self, message: str = "", diagnostics: Sequence[Diagnostic] = ()) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)) or message)


class CompileError(Error):
    """The front end, the verifier, a pass or ptxas refused the kernel."""


class SimulationError(Error):
    """The simulator found a race, a hang or another fault."""


class LaunchError(Error, ValueError, TypeError):
    """The arguments of a call do not suit the kernel."""


class UnsupportedError(LaunchError, NotImplementedError):
    """A function of `tile_opt.ops` lacks an option, or a backward pass."""


class UsageError(Error, ValueError):
    """An option is wrong, or a tool is missing."""


class InternalError(Error):
    """A bug in tile-opt or in a plugin."""


class CompileWarning(UserWarning):
    """The kernel compiles, but will be slower than it could be."""


class SimulationWarning(UserWarning):
    """The kernel breaks a rule of the ISA that working code is known to break."""


def warn(diagnostic: Diagnostic) -> None:
    """Warns on behalf of the nearest caller outside this package."""
    if diagnostic.severity == "remark":
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        level, frame = level + 1, frame.f_back
    warnings.warn(str(diagnostic), SimulationWarning if diagnostic.kind else CompileWarning, stacklevel=level)
