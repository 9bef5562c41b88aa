"""What one iteration of a Blackwell kernel's main loops issues to each unit, in warp instructions.

    python3 bench/sass/counts.py --mmas 32 --warps 8 ours.cubin theirs.cubin

Needs nvdisasm on PATH, and no GPU. docs/blackwell-schedule.md has the method and the figures.
"""

import argparse
import re
import subprocess
from collections import Counter
from typing import NamedTuple

# The first pattern that matches an opcode gives its unit.
UNITS = {
    "Tensor core": r"UTC\w*MMA|UTCCP",
    "TMA": r"UTMA",
    "TMEM, columns": r"LDTM|STTM",
    "Shared memory": r"LDS|STS",
    "SFU": r"MUFU",
    "FMA": r"FFMA|FMUL|FADD|IMAD|HFMA",
    "Barriers": r"SYNCS|BAR|UTCBAR|FENCE|MEMBAR",
    "Branches": r"BRA|BSSY|BSYNC|NOP",
    "Uniform": r"U|R2UR|S2UR|ELECT",
    "ALU": r"",
}
# What a role is there for. A loop has the first role whose instruction it holds.
ROLES = {"issue": r"UTC\w*MMA", "load": r"UTMALDG", "softmax": r"MUFU\.EX2", "rescale": r"FMUL2"}
WORK = re.compile(r"UTC|UTMA|LDTM|STTM|MUFU|SYNCS")


class Instruction(NamedTuple):
    opcode: str
    # Where it may branch to, and whether it may also go on.
    target: int | None
    goes_on: bool


def disassemble(cubin: str) -> list[Instruction]:
    labels: dict[str, int] = {}
    lines: list[re.Match[str]] = []
    for line in subprocess.check_output(["nvdisasm", "-c", cubin], text=True).splitlines():
        if label := re.match(r"\s*(\.L_\w+):", line):
            labels[label[1]] = len(lines)
        elif parts := re.match(r"\s*/\*\w+\*/\s+(@\S+\s+)?([\w.]+)(.*);", line):
            lines.append(parts)
    program = []
    for guard, opcode, operands in (parts.groups() for parts in lines):
        branch = re.search(r"\.L_\w+", operands) if opcode.startswith("BRA") else None
        ends = (branch or opcode == "EXIT") and not guard and "," not in operands
        program.append(Instruction(opcode, labels[branch[0]] if branch else None, not ends))
    return program


def usual_path(program: list[Instruction], first: int, last: int) -> list[str]:
    """Of the ways through a loop that do the most work on tiles, the shortest. No wait has to try twice."""
    paths: dict[int, tuple[int, list[str]]] = {first: (0, [])}
    for at in range(first, last + 1):
        if at not in paths:
            continue
        opcode, target, goes_on = program[at]
        work, path = paths[at][0] + bool(WORK.match(opcode)), [*paths[at][1], opcode]
        for onward in (target, at + 1 if goes_on or at == last else None):
            if onward is not None and onward > at:
                known = paths.get(onward, (-1, []))
                paths[onward] = max(known, (work, path), key=lambda it: (it[0], -len(it[1])))
    return paths.get(last + 1, (0, []))[1]


def main_loops(program: list[Instruction]) -> dict[str, list[str]]:
    """For each role, its shortest innermost loop: the one without masks."""
    loops = []
    for last, (_, first, _) in enumerate(program):
        # A wait's second try lies after the kernel's end, and branches back without being a loop.
        if first is not None and first <= last and ("EXIT", None, False) not in program[first:last]:
            path = usual_path(program, first, last)
            if role := next((role for role, opcode in ROLES.items() if count(path, opcode)), None):
                loops.append((first, last, role, path))
    return {
        role: path
        for first, last, role, path in sorted(loops, key=lambda loop: -len(loop[3]))
        if not any(first <= a and b <= last and (a, b) != (first, last) for a, b, _, _ in loops)
    }


def count(path: list[str], pattern: str) -> int:
    return sum(bool(re.match(pattern, opcode)) for opcode in path)


def issued(cubin: str, mmas: int, warps: int) -> dict[str, float]:
    loops = main_loops(disassemble(cubin))
    if "issue" not in loops:
        raise SystemExit(f"{cubin}: no loop issues tcgen05.mma")
    # A loop may be unrolled, or be one of several that share the MMAs.
    repeats = {
        "issue": mmas / count(loops["issue"], ROLES["issue"]),
        "load": 1,
        "softmax": warps,
        "rescale": 4,
    }
    totals = dict.fromkeys([*UNITS, "All"], 0.0)
    for role, path in loops.items():
        for opcode, times in Counter(path).items():
            unit = next(unit for unit, pattern in UNITS.items() if re.match(pattern, opcode))
            columns = re.match(r"(?:LD|ST)TM.*\.x(\d+)", opcode)
            totals[unit] += repeats[role] * times * (int(columns[1]) if columns else 1)
            totals["All"] += repeats[role] * times
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description="Counts what one iteration of a kernel issues to each unit.")
    parser.add_argument("cubins", nargs="+")
    parser.add_argument("--mmas", type=int, required=True, help="tcgen05.mma instructions in an iteration")
    parser.add_argument("--warps", type=int, default=8, help="warps that compute a softmax")
    options = parser.parse_args()
    columns = [issued(cubin, options.mmas, options.warps) for cubin in options.cubins]
    print(f"| Unit | {' | '.join(options.cubins)} |\n|---|{'---:|' * len(columns)}")
    for unit in columns[0]:
        print(f"| {unit} | {' | '.join(f'{column[unit]:g}' for column in columns)} |")


if __name__ == "__main__":
    main()
