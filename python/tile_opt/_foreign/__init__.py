"""`t.simulate`: other compilers' kernels, on the simulator."""

import contextlib
import functools
import importlib
from collections.abc import Iterator, Mapping
from typing import Literal

from tile_opt._errors import UsageError
from tile_opt._foreign.device import Device
from tile_opt._foreign.import_hook import once_imported
from tile_opt._options import options

# Each package, and the module whose `intercept` catches its launches.
_INTERCEPTORS = {"triton": "triton_driver", "tilelang": "tilelang_kernel", "cutlass": "cutedsl_runtime"}


@contextlib.contextmanager
def simulate(
    target: str = "sm_90a",
    *,
    seed: int = 0,
    checks: bool = True,
    sms: int = 4,
    step_limit: int | None = None,
    switches: Mapping[str, Literal["off", "warning", "error"]] | None = None,
    fake_cuda: bool = False,
) -> Iterator[None]:
    """Kernels that are called on CPU tensors meanwhile are compiled by their own compilers, and simulated.

    `switches` sets the levels of the simulator's switchable rules. With `fake_cuda`, PyTorch claims to have
    the GPU, and makes CPU tensors where CUDA ones are asked for.
    """
    if not isinstance(switches, Mapping | None):
        raise UsageError(f"'switches' must be a dict of levels by rule, but is {switches!r}")
    for name, level in (switches or {}).items():
        if level not in ("off", "warning", "error"):
            raise UsageError(f"the switch '{name}' must be 'off', 'warning' or 'error', but is {level!r}")
    # Compilers load ahead of need, and drop the value. One that is used shows as NaN.
    device = Device(target, sms, {"uninitialized": "warning", **(switches or {})})
    with contextlib.ExitStack() as stack:

        def intercept(module: str) -> None:
            stack.enter_context(importlib.import_module(f"{__name__}.{module}").intercept(device))

        stack.enter_context(options(target=target, seed=seed, checks=checks, sms=sms, step_limit=step_limit))
        stack.enter_context(device.activated())
        for package, module in _INTERCEPTORS.items():
            stack.enter_context(once_imported(package, functools.partial(intercept, module)))
        if fake_cuda:
            intercept("fake_cuda")
        yield
