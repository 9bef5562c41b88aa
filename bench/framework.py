"""Times parse, canonicalize, CSE and print beside single-threaded mlir-opt.

Run `npm run build`, then `python3 bench/framework.py`. The two tools take turns on the same generated
file, and the median of each measure counts. CPU time includes all of a process's threads.
"""

from __future__ import annotations

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PIPELINE = "--pass-pipeline=builtin.module(func.func(canonicalize,cse))"
OPCODES = {
    "i32": ["addi", "subi", "muli", "xori", "ori", "maxsi"],
    "f32": ["addf", "subf", "mulf", "maximumf"],
}


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def function_lines(name: str, ops: int, rng: random.Random) -> Iterator[str]:
    """Two chains of arithmetic, with constants, foldable ops, repeated ops, dead ops, loops and branches."""
    recent = {"i32": ["%a", "%b"], "f32": ["%x", "%y"]}
    parameters = "%a: i32, %b: i32, %x: f32, %y: f32, %n: index, %s: index, %c: i1"
    yield f"func.func @{name}({parameters}) -> (i32, f32) {{"
    made = 2
    while made < ops:
        kind = rng.choice(["i32", "f32"])
        pool = recent[kind]
        new, last, other = f"%v{made}", pool[-1], rng.choice(pool[:-1])
        op = f"arith.{rng.choice(OPCODES[kind])}"
        roll = rng.random()
        if roll < 0.2:
            literal = f"{rng.randrange(64)}{'.0' if kind == 'f32' else ''}"
            lines = [f"{new}c = arith.constant {literal} : {kind}", f"{new} = {op} {last}, {new}c : {kind}"]
        elif roll < 0.3:
            twice = [f"{new}{copy} = {op} {last}, {other} : {kind}" for copy in "ab"]
            lines = [*twice, f"{new} = arith.{OPCODES[kind][2]} {new}a, {new}b : {kind}"]
        elif roll < 0.35:
            lines = [f"{new}dead = {op} {other}, {other} : {kind}", f"{new} = {op} {other}, {last} : {kind}"]
        elif roll < 0.37:
            header = f"{new} = scf.for %i = %s to %n step %s iter_args(%t = {last}) -> ({kind}) {{"
            lines = [header, f"  %u = {op} %t, {other} : {kind}", f"  scf.yield %u : {kind}", "}"]
        elif roll < 0.38:
            taken = [f"  %u = {op} {last}, {other} : {kind}", f"  scf.yield %u : {kind}"]
            lines = [
                f"{new} = scf.if %c -> ({kind}) {{",
                *taken,
                "} else {",
                f"  scf.yield {last} : {kind}",
                "}",
            ]
        else:
            lines = [f"{new} = {op} {last}, {other} : {kind}"]
        yield from (f"  {line}" for line in lines)
        made += sum(not line.startswith("}") for line in lines)
        recent[kind] = [*pool[-15:], new]
    yield f"  return {recent['i32'][-1]}, {recent['f32'][-1]} : i32, f32"
    yield "}"


def write_module(path: Path, ops: int, function_ops: int) -> None:
    rng = random.Random(0)
    with path.open("w") as file:
        for index, start in enumerate(range(0, ops, function_ops)):
            lines = function_lines(f"f{index}", min(function_ops, ops - start), rng)
            file.writelines(f"{line}\n" for line in lines)


def measure(command: list[str]) -> Usage:
    # Node reads that file of certificates before it runs any program.
    environment = {name: value for name, value in os.environ.items() if name != "NODE_EXTRA_CA_CERTS"}
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(commands: list[list[str]], runs: int) -> list[Usage]:
    rounds = [[measure(command) for command in commands] for _ in range(runs)]
    return [
        Usage(*map(statistics.median, zip(*samples, strict=True))) for samples in zip(*rounds, strict=True)
    ]


def find_mlir_opt() -> str:
    found = (
        shutil.which("mlir-opt-22")
        or shutil.which("/usr/lib/llvm-22/bin/mlir-opt")
        or shutil.which("mlir-opt")
    )
    return found or sys.exit("error: mlir-opt is not installed; give its path with --mlir-opt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ops", type=int, nargs="+", default=[0, 100_000, 1_000_000], help="0 times start-up"
    )
    parser.add_argument("--function-ops", type=int, default=1000, help="ops in each function")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--mlir-opt")
    arguments = parser.parse_args()
    tools = [
        ["node", str(ROOT / "dist/tile-opt.js")],
        [arguments.mlir_opt or find_mlir_opt(), "--mlir-disable-threading"],
    ]

    print("| ops | tile-opt wall, CPU, memory | mlir-opt wall, CPU, memory | wall ratio | CPU ratio |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.mlir"), Path(folder, "out.mlir")
        for ops in arguments.ops:
            write_module(source, ops, arguments.function_ops)
            commands = [[*tool, str(source), PIPELINE, "-o", str(output)] for tool in tools]
            ours, theirs = compare(commands, arguments.runs * (1 if ops else 5))
            cells = [
                f"{usage.wall:.3f} s, {usage.cpu:.3f} s, {usage.megabytes:.0f} MB" for usage in (ours, theirs)
            ]
            cells += [f"{ours.wall / theirs.wall:.2f}", f"{ours.cpu / theirs.cpu:.2f}"]
            print(f"| {ops:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
