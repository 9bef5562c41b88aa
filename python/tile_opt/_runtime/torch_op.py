"""Under `torch.compile`, a call becomes one custom op, which says what it may write."""

import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from tile_opt._options import current_options, restored
from tile_opt._runtime.kernel import KERNELS, Launchable

_SCHEMA = "(int site, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, float[] floats) -> ()"


@dataclass(frozen=True)
class _Site:
    kernel: Launchable
    # For each argument, the op's list that holds it, or its own value.
    sources: tuple[object, ...]
    keywords: Mapping[str, object]
    options: Any


_sites: list[_Site] = []


def _launch(site: int, read: list[Any], written: list[Any], integers: list[int], floats: list[float]) -> None:
    call = _sites[site]
    lists = {"read": iter(read), "written": iter(written), "integers": iter(integers), "floats": iter(floats)}
    with restored(call.options):
        call.kernel(*(next(lists[x]) if isinstance(x, str) else x for x in call.sources), **call.keywords)


torch.library.custom_op("tile_opt::launch", _launch, mutates_args=["written"], schema=_SCHEMA).register_fake(
    lambda *_: None
)


def _plan(handle: str, count: int, keywords: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    """The positional parameters that this call gives by name, and which of all those given may be written."""
    kernel = KERNELS[handle]
    named = tuple(itertools.takewhile(keywords.__contains__, kernel._names[count:]))
    return named, tuple(kernel.may_write())


def _register(handle: str, sources: tuple[object, ...], keywords: tuple[tuple[str, object], ...]) -> int:
    _sites.append(_Site(KERNELS[handle], sources, dict(keywords), current_options()))
    return len(_sites) - 1


_constant_plan, _constant_site = map(torch.compiler.assume_constant_result, (_plan, _register))


def _specialized(constant: Any) -> Any:
    """A number that has changed between calls is symbolic by now. Each value gets a graph of its own."""
    if type(constant) in (tuple, list):
        return type(constant)([_specialized(item) for item in constant])
    if type(constant) is int:
        return operator.index(constant)
    return guard_scalar(constant) if isinstance(constant, float) else constant


def call_as_op(kernel: Launchable, given: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
    named, may_write = _constant_plan(kernel._handle, len(given), tuple(keywords))
    lists: dict[str, list[Any]] = {"read": [], "written": [], "integers": [], "floats": []}
    sources: list[object] = []
    for at, value in enumerate((*given, *(keywords[name] for name in named))):
        if value is None or isinstance(value, bool):
            sources.append(value)
            continue
        if isinstance(value, torch.Tensor):
            source = "written" if may_write[at] else "read"
        else:
            source = "floats" if isinstance(value, float | torch.SymFloat) else "integers"
        sources.append(source)
        lists[source].append(value)
    constants = tuple((name, _specialized(value)) for name, value in keywords.items() if name not in named)
    torch.ops.tile_opt.launch(_constant_site(kernel._handle, tuple(sources), constants), *lists.values())
