"""Runs a program on the simulator, which lives in the compiler's process."""

import ctypes
import json
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tile_opt._compiler import request
from tile_opt._options import Options
from tile_opt._runtime.arguments import Argument, TensorView, describe, needs_copy, refuse
from tile_opt._runtime.program import Program

# The simulator places a storage at a multiple of this, so a tensor keeps its alignment there.
_STORAGE_ALIGNMENT = 256


class _Storages:
    """Copies of the memory that some tensors span. Tensors that overlap share one."""

    def __init__(self, views: Sequence[TensorView]) -> None:
        self.spans: list[range] = []
        for view in sorted((view for view in views if view.span_bytes), key=lambda view: view.address):
            start, end = view.address, view.address + view.span_bytes
            if self.spans and start < self.spans[-1].stop:
                last = self.spans.pop()
                start, end = last.start, max(end, last.stop)
            self.spans.append(range(start, end))

    def contents(self) -> list[bytes]:
        """The last one is for the empty tensors."""
        padded = (
            bytes(span.start % _STORAGE_ALIGNMENT) + ctypes.string_at(span.start, len(span))
            for span in self.spans
        )
        return [*padded, b""]

    def locate(self, view: TensorView) -> tuple[int, int]:
        """The view's storage, and its offset there in bytes."""
        for index, span in enumerate(self.spans):
            if view.span_bytes and view.address in span:
                return index, view.address - span.start + span.start % _STORAGE_ALIGNMENT
        return len(self.spans), 0

    def encode(self, argument: Argument) -> dict[str, object]:
        if isinstance(argument, int):
            return {"integer": str(int(argument))}
        if isinstance(argument, float):
            return {"float": json.dumps(argument)}
        storage, offset = self.locate(argument)
        return {
            "type": argument.dtype.ir_in_memory,
            "shape": argument.shape,
            "strides": argument.strides,
            "storage": storage,
            "offset": offset // argument.dtype.itemsize,
        }


def simulate(
    program: Program, options: Options, names: Sequence[str], written: Collection[int], *given: Any
) -> None:
    """Changes the written tensors in place, unless the run fails."""
    for position in written:
        if isinstance(given[position], np.ndarray) and not given[position].flags.writeable:
            raise refuse(names[position], "is written, but the array is read-only")
    values = [value.copy() if needs_copy(value) else value for value in given]
    arguments = [describe(name, value) for name, value in zip(names, values, strict=True)]
    storages = _Storages([argument for argument in arguments if isinstance(argument, TensorView)])
    parameters = {
        "source": program.parameters(options),
        "target": options.target,
        "values": [storages.encode(argument) for argument in arguments],
        "storages": storages.contents(),
        "simulator": options.for_simulator(),
    }
    result = request("run", parameters, sources=program.sources)
    sys.stdout.write(result["output"])
    for position in written:
        view = arguments[position]
        if isinstance(view, TensorView) and view.span_bytes:
            storage, offset = storages.locate(view)
            if result["storages"][storage] is None:
                # The compiler found that the kernel only reads it.
                continue
            # Only the view's own elements go back: what lies in its gaps may be another thread's.
            size = view.dtype.itemsize
            layout: dict[str, Any] = {
                "shape": view.shape,
                "dtype": f"V{size}",
                "strides": [s * size for s in view.strides],
            }
            memory: Any = (ctypes.c_char * view.span_bytes).from_address(view.address)
            new = np.ndarray(buffer=result["storages"][storage], offset=offset, **layout)
            np.ndarray(buffer=memory, **layout)[...] = new
        if values[position] is not given[position]:
            given[position][...] = values[position]
