"""The simulated GPU. It sees the host's tensors at their own addresses, so pointers mean what they say."""

import contextlib
import ctypes
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tile_opt._compiler import request
from tile_opt._errors import UsageError
from tile_opt._foreign.host_memory import merged_storages, reachable_spans
from tile_opt._foreign.parameters import Parameter
from tile_opt._options import current_options


@dataclass(frozen=True)
class Device:
    target: str
    sms: int
    switches: Mapping[str, str]
    # By their PTX, the global variables that modules have made so far.
    _variables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"sm_(8[069]|(90|10[03]|110|12[01])[af]?)", str(self.target)):
            raise UsageError(f"the target must be a chip from 'sm_80' to 'sm_121a', but is {self.target!r}")
        if not isinstance(self.sms, int) or self.sms < 1:
            raise UsageError(f"the number of SMs must be an int of at least 1, but is {self.sms!r}")

    @property
    def capability(self) -> int:
        return int(self.target[3:].rstrip("af"))

    @property
    def chip(self) -> str:
        """With all of its features."""
        return f"sm_{self.capability}{'a' * (self.capability >= 90)}"

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        _active.append(self)
        try:
            yield
        finally:
            _active.pop()

    @property
    def shared_bytes(self) -> int:
        return 166912 if self.capability == 80 else 232448 if 90 <= self.capability < 120 else 101376

    def variable(self, ptx: str, name: str) -> dict[str, Any]:
        """The next launch sees a change of its "bytes"."""
        state = {"ptx": ptx, "variables": self._variables.get(ptx, [])}
        self._variables[ptx] = request("variable", {**state, "name": name})
        return next(each for each in self._variables[ptx] if each["name"] == name)

    def launch(
        self,
        ptx: str,
        kernel: str,
        parameters: Sequence[Parameter],
        tensors: Mapping[str, Any],
        *,
        grid: Sequence[int],
        block: Sequence[int],
        cluster: Sequence[int] | None,
        shared_bytes: int,
        cooperative: bool,
    ) -> None:
        """Changes the tensors in place, unless the run fails."""
        if 0 in grid:
            return
        spans = reachable_spans(tensors, parameters)
        storages = merged_storages(spans)
        options = {
            **current_options().for_simulator(),
            "warnings": self.switches,
            "kernel": kernel,
            "grid": grid,
            "block": block,
            "dynamicSharedBytes": shared_bytes,
            "cooperative": cooperative,
            "params": parameters,
            **({"cluster": cluster} if cluster else {}),
        }
        copies = [
            {"name": name, "address": span.start, "bytes": ctypes.string_at(span.start, len(span))}
            for name, span in storages
        ]
        state = {"ptx": ptx, "variables": self._variables.get(ptx, [])}
        result = request("launch", {**state, "storages": copies, "options": options})
        self._variables[ptx] = result["variables"]
        sys.stdout.write(result["output"])
        for (_, storage), contents in zip(storages, result["storages"], strict=True):
            # The padding belongs to someone else.
            for span in {span for _, span in spans if contents is not None and span.start in storage}:
                part = contents[span.start - storage.start : span.stop - storage.start]
                ctypes.memmove(span.start, bytes(part), len(span))


_active: list[Device] = []


def active_device() -> Device:
    """Compilers keep their kernels, so each call must find its device anew."""
    if not _active:
        raise UsageError("this kernel was made inside t.simulate, and runs only there")
    return _active[-1]
