"""The host's time for one call of an emitted GEMM, beside a Triton launch with as many tensor maps.

tile-opt examples/gemm.mlir --target=sm_90a --emit=python -o gemm.py && python3 bench/host_time.py gemm.py
"""

from __future__ import annotations

import itertools
import statistics
import sys
import time
from collections.abc import Callable

import torch
from measure import load_kernel
from problems import empty, normal
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_peers import gemm_kernel

# Few enough for the driver's queue, so that no call waits for the GPU.
CALLS = 200
ROUNDS = 21


def triton_gemm(maps: list[TensorDescriptor]) -> None:
    gemm_kernel[(1,)](*maps, None, 128, 128, 64, False)


def descriptors(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> list[TensorDescriptor]:
    return [TensorDescriptor.from_tensor(x, [128, width]) for x, width in ((a, 64), (b, 64), (c, 128))]


def main() -> None:
    ours = load_kernel(sys.argv[1])
    same = (normal(128, 64), normal(128, 64), empty(128, 128))
    maps = descriptors(*same)
    # More addresses than the launcher remembers tensor maps for.
    pools = [tensor.expand(CALLS * ROUNDS, -1, -1).contiguous().unbind() for tensor in same]
    fresh = itertools.cycle(zip(*pools, strict=True))
    contenders: dict[str, Callable[[], None]] = {
        "ours, tensors seen before": lambda: ours(*same),
        "ours, new addresses": lambda: ours(*next(fresh)),
        "Triton, descriptors made beforehand": lambda: triton_gemm(maps),
        "Triton, descriptors made in the call": lambda: triton_gemm(descriptors(*same)),
    }
    times: dict[str, list[float]] = {label: [] for label in contenders}
    for _ in range(ROUNDS):
        for label, call in contenders.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            times[label].append((time.perf_counter() - start) / CALLS)
    print(f"{torch.cuda.get_device_name()}, median of {ROUNDS} rounds of {CALLS} calls")
    for label, seconds in times.items():
        print(f"{label}: {statistics.median(seconds) * 1e6:.1f} us")


if __name__ == "__main__":
    main()
