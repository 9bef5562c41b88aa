"""Times source to PTX for sm_90a beside Triton, from a cold process and as a later kernel in a warm one.

Run `npm run build` and `pip install triton`, then `python3 bench/compile_time/main.py`. No GPU is needed.
The compilers take turns, and medians count. CPU time includes all of a process's threads.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# Node reads that file of certificates before it runs any program.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "NODE_EXTRA_CA_CERTS"}
WARM_UP = 3
TIMED = 5
# Our own hooks compile the TypeScript, so that the warm process runs the built package as a user's would.
HOOKS = f"import {{ register }} from 'node:module'; register('{(ROOT / 'dist/module-hooks.js').as_uri()}');"

Times = dict[str, float]


def whole_process(command: list[str]) -> Times:
    start = time.perf_counter()
    process = subprocess.Popen(command, env=ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    return {"wall": time.perf_counter() - start, "cpu": usage.ru_utime + usage.ru_stime}


def reported_runs(command: list[str]) -> list[Times]:
    """Runs a script whose last line of output is its own timings."""
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}error: {' '.join(command)} failed")
    runs: list[Times] = json.loads(result.stdout.splitlines()[-1])["runs"]
    return runs


def median(samples: list[Times]) -> Times:
    return {measure: statistics.median(sample[measure] for sample in samples) for measure in ("wall", "cpu")}


def print_row(label: str, ours: Times, theirs: Times) -> None:
    cells = [f"{times['wall']:.2f} s, {times['cpu']:.2f} s" for times in (ours, theirs)]
    ratios = ", ".join(f"{theirs[measure] / ours[measure]:.1f}x" for measure in ("wall", "cpu"))
    print(f"| {label} | {' | '.join(cells)} | {ratios} |", flush=True)


def tile_opt(kernel: str, emit: str) -> list[str]:
    source = str(ROOT / f"examples/{kernel}.mlir")
    return [
        "node",
        str(ROOT / "dist/tile-opt.js"),
        source,
        "--target=sm_90a",
        f"--emit={emit}",
        "-o",
        os.devnull,
    ]


def beside_triton(kernel: str, rounds: int) -> None:
    count = str(WARM_UP + TIMED)
    source = str(ROOT / f"examples/{kernel}.mlir")
    warm_process = ["node", f"--import=data:text/javascript,{HOOKS}", str(HERE / "warm.ts"), source, count]
    cold, warm, triton_cold, triton_warm = [], [], [], []
    for _ in range(rounds):
        cold.append(whole_process(tile_opt(kernel, "ptx")))
        triton = reported_runs([sys.executable, str(HERE / "triton_side.py"), kernel, count])
        triton_cold.append(triton[0])
        triton_warm += triton[WARM_UP:]
        warm += reported_runs(warm_process)[WARM_UP:]
    print_row(f"{kernel}, cold", median(cold), median(triton_cold))
    print_row(f"{kernel}, warm", median(warm), median(triton_warm))


def beside_tilelang(kernel: str, rounds: int, python: str) -> None:
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(whole_process(tile_opt(kernel, "cubin")))
        theirs += reported_runs([python, str(HERE / "tilelang_side.py"), kernel])
    print_row(f"{kernel}, cold", median(ours), median(theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tilelang", metavar="PYTHON", help="also time TileLang, with this interpreter")
    arguments = parser.parse_args()
    print("| To PTX | tile-opt wall, CPU | Triton wall, CPU | faster by |\n|---|---|---|---|")
    for kernel in ("gemm", "attention"):
        beside_triton(kernel, arguments.rounds)
    if arguments.tilelang:
        print("\n| To a cubin | tile-opt wall, CPU | TileLang wall, CPU | faster by |\n|---|---|---|---|")
        for kernel in ("gemm", "attention"):
            beside_tilelang(kernel, arguments.rounds, arguments.tilelang)


if __name__ == "__main__":
    main()
