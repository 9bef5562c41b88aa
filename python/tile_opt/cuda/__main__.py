"""Compiles a CUDA program with nvcc, and runs it with the simulator as its GPU."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

from tile_opt._errors import Error, SimulationWarning, UsageError
from tile_opt._foreign import simulate
from tile_opt.cuda._program import Program

_LEVELS = {"allow": "off", "warn": "warning", "deny": "error"}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tile_opt.cuda",
        usage="%(prog)s [options] SOURCE [nvcc's options] [-- the program's arguments]",
        description=__doc__,
    )
    parser.add_argument("--target", default="sm_90a", help="the chip; sm_90a by default")
    parser.add_argument("--sms", type=int, default=4, help="the SMs that it claims to have; 4 by default")
    parser.add_argument("--seed", type=int, default=0, help="picks the schedule")
    parser.add_argument("--no-checks", action="store_true", help="only run, without looking for races")
    parser.add_argument("--step-limit", type=int, help="the steps that one cluster may take")
    for flag, level in _LEVELS.items():
        parser.add_argument(
            f"--{flag}", action="append", default=[], metavar="SWITCH", help=f"set a switch to '{level}'"
        )
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a .cu file with a main function")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given = parser.parse_args(arguments[:end])
    switches: dict[str, Any] = {
        name: level
        for flag, level in _LEVELS.items()
        for names in vars(given)[flag]
        for name in names.split(",")
    }
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    warnings.simplefilter("default", SimulationWarning)
    try:
        with simulate(
            given.target,
            seed=given.seed,
            checks=not given.no_checks,
            sms=given.sms,
            step_limit=given.step_limit,
            switches=switches,
        ):
            Program(given.source, given.flags).run(arguments[end + 1 :])
    except Error as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
