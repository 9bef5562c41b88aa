"""The speed of one GEMM from several back ends, beside cuBLAS.

tile-opt examples/gemm.mlir --target=sm_90a --emit=python -o from_ptx.py
tile-opt examples/gemm.mlir --target=sm_90a --emit=cutedsl -o from_cutedsl.py
python3 bench/back_ends.py from_ptx.py from_cutedsl.py
"""

import functools
import sys

import torch
from measure import FLUSH_BYTES, Contender, load_kernel, time_in_turns
from problems import gemm

SHAPES = [(4096, 4096, 4096), (4000, 4104, 4040)]
RUNS = 30


def main() -> None:
    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    print(torch.cuda.get_device_name())
    for m, n, k in SHAPES:
        problem = gemm({"m": m, "n": n, "k": k})
        expected = problem.reference()
        contenders = [Contender("baseline", label, run) for label, run in problem.baselines.items()]
        for path in sys.argv[1:]:
            contenders.append(
                Contender("ours", path, functools.partial(load_kernel(path), *problem.arguments))
            )
            problem.output.fill_(torch.nan)
            contenders[-1].run()
            margin = problem.tolerance * k**0.5
            torch.testing.assert_close(problem.output.float(), expected, rtol=problem.tolerance, atol=margin)
        time_in_turns(contenders, RUNS, flush)
        rates = [f"{each.label} {problem.work / each.ms / 1e9:.0f}" for each in contenders if each.ms]
        print(f"{m}x{n}x{k}, TFLOP/s: {', '.join(rates)}")


if __name__ == "__main__":
    main()
