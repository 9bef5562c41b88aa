"""One function's IR, fitted to the arguments of a call, and what the compiler makes of it."""

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tile_opt._compiler import request
from tile_opt._options import Options, Setting

PluginName = str | os.PathLike[str]


def plugin_names(plugins: Iterable[PluginName] | PluginName) -> tuple[str, ...]:
    """Paths become absolute, since the compiler's process does not follow `os.chdir`."""
    given = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    return tuple(os.path.abspath(name) if os.path.exists(name) else os.fspath(name) for name in given)


@dataclass(frozen=True)
class Program:
    text: str
    file: str
    entry: str | None = None
    plugins: tuple[str, ...] = ()
    # By position, for the tensors that make no promise in the text; 0 for the other arguments.
    alignments: tuple[int, ...] = ()
    pipeline: str | None = None
    pass_options: tuple[tuple[str, Setting], ...] = ()

    @property
    def sources(self) -> dict[str, str]:
        return {self.file: self.text}

    def parameters(self, options: Options) -> dict[str, object]:
        return {
            "text": self.text,
            "file": self.file,
            "entry": self.entry,
            "plugins": self.plugins,
            "alignments": self.alignments,
            "pipeline": self.pipeline,
            "passOptions": dict(self.pass_options + options.pass_options),
        }

    def ask(self, name: str, options: Options, **more: object) -> Any:
        # What a plugin does cannot be told from its name.
        return request(name, self.parameters(options) | more, cached=not self.plugins, sources=self.sources)

    def emit(self, backend: str, targets: Sequence[str], options: Options) -> str:
        """The output of a back end that writes text. Without a target, for the simulator's."""
        return _remembered_emit(self, backend, tuple(targets), options)


# Each new shape of a call asks again.
@functools.lru_cache(maxsize=1024)
def _remembered_emit(program: Program, backend: str, targets: tuple[str, ...], options: Options) -> str:
    text: str = program.ask("emit", options, backend=backend, targets=targets)[0]["contents"]
    return text
