"""The simulator has no clock."""

import math
from collections.abc import Callable, Sequence


def do_bench(
    fn: Callable[[], object], *_: object, quantiles: Sequence[float] | None = None, **__: object
) -> float | list[float]:
    """Stands for Triton's and TileLang's. It runs the work once, and every time is NaN."""
    fn()
    return [math.nan] * len(quantiles) if quantiles and len(quantiles) > 1 else math.nan
