"""`pytest --simulate=sm_90a` runs a whole suite, from its imports on, inside `t.simulate`."""

import contextlib
from typing import Any

import pytest

from tile_opt._errors import UsageError
from tile_opt._foreign import simulate


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--simulate", metavar="TARGET", help="run GPU kernels on tile-opt's simulator of this chip"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    target = early_config.known_args_namespace.simulate
    if target:
        stack = contextlib.ExitStack()
        early_config.add_cleanup(stack.close)
        try:
            stack.enter_context(simulate(target, fake_cuda=True))
        except UsageError as problem:
            raise pytest.UsageError(f"--simulate: {problem}") from None
