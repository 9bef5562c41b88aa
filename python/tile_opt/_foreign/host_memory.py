"""Finds the host's memory that a launch can reach."""

import gc
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tile_opt._foreign.parameters import Parameter
from tile_opt._runtime.arguments import BEST_ALIGNMENT, is_torch_tensor, refuse

# No process has memory below this.
_LOWEST_POINTER = 1 << 22


def _span(tensor: Any) -> range:
    """All of its storage, since a kernel may step outside a view."""
    if isinstance(tensor, range):
        return tensor
    storage = tensor.untyped_storage()
    return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _pointed_at(tensors: Mapping[str, Any], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """The other live tensors whose addresses the parameters hold, or a table of them as in a grouped GEMM."""
    torch = sys.modules.get("torch")
    if not torch:
        return {}
    words = [np.frombuffer(each, np.int64, len(each) // 8) for each in parameters if isinstance(each, bytes)]
    tables = [x for x in tensors.values() if is_torch_tensor(x) and x.dtype in (torch.int64, torch.uint64)]
    words += [table.numpy().ravel().view(np.int64) for table in tables]
    values = np.unique(np.concatenate([np.zeros(0, np.int64), *words]))
    for span in (range(np.iinfo(np.int64).min, _LOWEST_POINTER), *map(_span, tensors.values())):
        values = values[(values < span.start) | (values >= span.stop)]
    found = {}
    for each in gc.get_objects() if values.size else ():
        if type(each) in (torch.Tensor, torch.nn.Parameter) and each.is_cpu and each.layout == torch.strided:
            span = _span(each)
            if np.searchsorted(values, span.start) < np.searchsorted(values, span.stop):
                found[f"the tensor at {span.start:#x}"] = each
    return found


def reachable_spans(tensors: Mapping[str, Any], parameters: Sequence[Parameter]) -> list[tuple[str, range]]:
    """A range of addresses may stand for a tensor."""
    for name, tensor in tensors.items():
        if is_torch_tensor(tensor) and not tensor.is_cpu:
            raise refuse(name, f"is on '{tensor.device}', but the simulator takes CPU tensors")
    # A tensor that is found may be a table of further ones.
    while found := _pointed_at(tensors, parameters):
        tensors = {**tensors, **found}
    spans = [(name, _span(tensor)) for name, tensor in tensors.items()]
    return sorted((pair for pair in spans if pair[1]), key=lambda pair: pair[1].start)


def merged_storages(spans: Sequence[tuple[str, range]]) -> list[tuple[str, range]]:
    """Each starts at an aligned address, and those that overlap become one."""
    merged: list[tuple[str, range]] = []
    for name, span in spans:
        start = span.start - span.start % BEST_ALIGNMENT
        if merged and start < merged[-1][1].stop:
            first, last = merged.pop()
            merged.append((first, range(last.start, max(span.stop, last.stop))))
        else:
            merged.append((name, range(start, span.stop)))
    return merged
