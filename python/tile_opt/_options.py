"""Settings that hold for the calls in a `with` block."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tile_opt._errors import UsageError

Setting = str | int | float | bool


class Options(NamedTuple):
    target: str | None = None
    pass_options: tuple[tuple[str, Setting], ...] = ()
    seed: int = 0
    checks: bool = True
    sms: int | None = None
    step_limit: int | None = None

    def for_simulator(self) -> dict[str, object]:
        given = {"multiprocessors": self.sms, "stepLimit": self.step_limit}
        return {"seed": self.seed, "checks": self.checks, **{k: v for k, v in given.items() if v is not None}}


_DEFAULTS = Options()
_current = contextvars.ContextVar("tile_opt.options", default=_DEFAULTS)
current_options = _current.get


def _expect(name: str, value: object, kind: type, what: str, least: int | None = None) -> None:
    if value is not None and not (isinstance(value, kind) and (least is None or value >= least)):  # type: ignore[operator]
        raise UsageError(f"'{name}' must be {what}, but is {value!r}")


@contextlib.contextmanager
def options(
    *,
    target: str | None = None,
    pass_options: Mapping[str, Setting] | None = None,
    seed: int | None = None,
    checks: bool | None = None,
    sms: int | None = None,
    step_limit: int | None = None,
) -> Iterator[None]:
    """Changes how this thread's kernels are compiled and simulated. What is left out stays as it was.

    `target` is a chip such as "sm_100a". `pass_options` is keyed by "pass-name.option". The others are the
    simulator's: the seed of its schedule, whether it looks for races, how many SMs it claims to have, and the
    steps after which it calls a cluster hung.
    """
    _expect("target", target, str, "a chip's name, such as 'sm_90a'")
    _expect("pass_options", pass_options, Mapping, "a dict by 'pass-name.option'")
    _expect("seed", seed, int, "an int")
    _expect("checks", checks, bool, "True or False")
    _expect("sms", sms, int, "an int of at least 1", least=1)
    _expect("step_limit", step_limit, int, "an int of at least 1", least=1)
    outer = current_options()
    with restored(
        Options(
            target=target or outer.target,
            pass_options=tuple(sorted({**dict(outer.pass_options), **(pass_options or {})}.items())),
            seed=outer.seed if seed is None else seed,
            checks=outer.checks if checks is None else checks,
            sms=sms or outer.sms,
            step_limit=step_limit or outer.step_limit,
        )
    ):
        yield


@contextlib.contextmanager
def restored(settings: Options) -> Iterator[None]:
    """Those that held elsewhere: in another thread, or when a call was traced."""
    token = _current.set(settings)
    try:
        yield
    finally:
        _current.reset(token)
