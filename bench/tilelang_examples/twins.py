"""One program, compiled by tile-opt and by TileLang, and what is found out at its first call."""

import functools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tilelang
import torch
from measure import FLUSH_BYTES, Contender, time_in_turns
from problems import Runner
from tilelang import ir as spans

from tile_opt.tilelang import compile

TIMED_RUNS = 30
# Of the largest element. The two differ in the order of their sums and in their approximate functions.
TOLERANCES = {1: 0.13, 2: 0.02, 4: 0.005, 8: 1e-9}


@dataclass
class Record:
    program: str
    # One of main.py's VERDICTS.
    verdict: str = "imported"
    cause: str = ""
    figures: dict[str, float] = field(default_factory=dict)


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300]


def name_of(func: Any, root: str) -> str:
    span = spans.get_prim_func_span(func)
    return f"{os.path.relpath(span.source_name.name, root)}:{span.line}" if span else "unknown"


def without_outputs(func: Any) -> Any:
    return func.without_attr("tilelang_out_idx") if "tilelang_out_idx" in (func.attrs or {}) else func


def difference(ours: Any, theirs: Any) -> str | None:
    if ours.dtype == torch.float4_e2m1fn_x2:
        # PyTorch only stores these.
        ours, theirs = ours.view(torch.uint8), theirs.view(torch.uint8)
    if not ours.is_floating_point():
        return None if torch.equal(ours, theirs) else f"{int((ours != theirs).sum())} integers differ"
    a, b = ours.double(), theirs.double()
    finite = b.isfinite()
    if not torch.equal(a.isfinite(), finite):
        return "infinities or NaNs differ"
    error, scale = ((x[finite].abs().max().item() if finite.any() else 0.0) for x in (a - b, b))
    return None if error <= TOLERANCES[ours.element_size()] * scale else f"off by {error:.3g} of {scale:.3g}"


def _copy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=value.device).copy_(
        value
    )


def zeros_like(tensor: Any) -> Any:
    """Of any type, also one that PyTorch cannot fill."""
    return (
        torch.zeros(tensor.nbytes, dtype=torch.uint8, device=tensor.device)
        .view(tensor.dtype)
        .view(tensor.shape)
    )


def _first_difference(ours: Sequence[Any], theirs: Sequence[Any]) -> str | None:
    pairs = [pair for pair in zip(ours, theirs, strict=True) if isinstance(pair[0], torch.Tensor)]
    return next(filter(None, (difference(*pair) for pair in pairs)), None)


def compare(record: Record, kernels: Sequence[Callable[..., Any]], values: Sequence[Any]) -> list[Runner]:
    """Runs ours and TileLang's, each on its own copies of all the parameters. Gives the two calls."""
    copies = [[_copy(value) for value in values] for _ in kernels]
    for kernel, own in zip(kernels, copies, strict=True):
        kernel(*own)
    problem = _first_difference(*copies)
    record.verdict, record.cause = ("differs", problem) if problem else ("right", "beside TileLang")
    if problem:
        again = [_copy(value) for value in values]
        kernels[1](*again)
        if varies := _first_difference(again, copies[1]):
            record.verdict, record.cause = "ran", f"two runs of TileLang's own code differ: {varies}"
    return [functools.partial(kernel, *own) for kernel, own in zip(kernels, copies, strict=True)]


def time_calls(record: Record, calls: Sequence[Runner]) -> None:
    ours, theirs = contenders = [Contender("", "", call) for call in calls]
    time_in_turns(contenders, TIMED_RUNS, torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda"))
    record.figures |= {"ours_ms": ours.ms or 0.0, "tilelang_ms": theirs.ms or 0.0}


def _cpu_seconds() -> float:
    """Of this process, of the children that have ended, and of those that still run, with theirs."""
    total = sum(os.times()[:4])
    for task in os.listdir("/proc/self/task"):
        with open(f"/proc/self/task/{task}/children") as children:
            for child in children.read().split():
                with open(f"/proc/{child}/stat") as status:
                    total += sum(map(int, status.read().rpartition(")")[2].split()[11:15])) / os.sysconf(
                        "SC_CLK_TCK"
                    )
    return total


def time_compilers(record: Record, func: Any, settings: Mapping[str, Any], chip: str) -> None:
    """From the parsed program to a cubin, with no cache. A script's first also starts our compiler."""

    def ours() -> None:
        compile(func, target=chip, **settings).prepare()

    def theirs() -> None:
        target = tilelang.tvm.target.Target({"kind": "cuda", "arch": chip})
        configs = tilelang.transform.pass_config.normalize_pass_configs(settings.get("pass_configs"))
        with tilelang.tvm.transform.PassContext(opt_level=3, config=configs), target:
            tilelang.lower(func, target=target, enable_device_compile=True)

    for side, build in (("ours", ours), ("tilelang", theirs)):
        wall, cpu = time.perf_counter(), _cpu_seconds()
        build()
        record.figures |= {f"{side}_wall": time.perf_counter() - wall, f"{side}_cpu": _cpu_seconds() - cpu}
