"""Runs TileLang's examples through tile-opt.

coverage      Every example. On a GPU, each program's first call is compared with TileLang's own result.
              For any other chip, sizes are lowered, and the script's own checks judge the simulator's.
speed         The examples of chosen.py, each program timed in turns with TileLang's. It needs a GPU.
compile-time  The first program of each of those, from the parsed program to a cubin.
tests         TileLang's own tests of some features, or the files that --only names.
"""

import argparse
import collections
import json
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parents[1]
sys.path[:1] = [str(BENCH), str(BENCH.parent / "python")]

# For other vendors' chips, or tools that hold no kernel to run.
OTHERS = re.compile(
    r"^(amd|ascend|analyze|autodd|iket|plot_layout)/|_amd|cdna|sm120|(^|/)(test_|regression_)"
)
VERDICTS = ["not-tilelang", "imported", "compiled", "ran", "right", "refused", "differs", "faulted"]


def scripts_in(root: Path) -> list[str]:
    texts = {str(path.relative_to(root)): path.read_text() for path in sorted(root.rglob("*.py"))}
    return [
        name
        for name, text in texts.items()
        if "Kernel(" in text and re.search(r"__main__|(?m:^(print\(|for ))", text) and not OTHERS.search(name)
    ]


def read_results(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The last word on each program, and how each run ended. Over several runs, the last in VERDICTS."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    endings = {line["script"]: line["cause"] for line in lines if not line["program"]}
    last = {(line["program"], line["script"]): line for line in lines if line["program"]}
    ranked = sorted(last.values(), key=lambda line: VERDICTS.index(line["verdict"]))
    return {line["program"]: line for line in ranked}, endings


def report_coverage(programs: dict[str, Any], endings: dict[str, str]) -> None:
    counted = [line for line in programs.values() if line["verdict"] != "not-tilelang"]
    print(f"{len(counted)} programs, and {len(programs) - len(counted)} that TileLang refuses too")
    for verdict, count in collections.Counter(line["verdict"] for line in counted).most_common():
        print(f"\n{verdict}: {count} ({count / len(counted):.0%})")
        causes = collections.defaultdict(list)
        for line in (line for line in counted if line["verdict"] == verdict):
            cause = line["cause"] or endings.get(line["script"], "") or "the script makes no check"
            causes[re.sub(r"^\S+ error: ", "", cause)[:110]].append(line["program"])
        for cause, names in sorted(causes.items(), key=lambda item: -len(item[1])):
            print(
                f"  {len(names):3} {cause}"
                + "".join(f"\n        {name}" for name in names if verdict != "right")
            )
    reached = {line["script"].split()[0] for line in programs.values()}
    print("\nScripts that reached no program:")
    print(
        "".join(
            f"  {script}: {ending[:110]}\n"
            for script, ending in endings.items()
            if script.split()[0] not in reached
        )
    )


def report_ratios(programs: dict[str, Any], unit: str) -> None:
    """Each example counts once, with the sum over its programs."""
    sums: dict[str, list[float]] = collections.defaultdict(lambda: [0.0, 0.0])
    for line in programs.values():
        for at, side in enumerate(("ours", "tilelang")):
            sums[line["script"]][at] += line["figures"].get(f"{side}_{unit}", float("nan"))
    print(f"\n{'':66}{'ours':>10}{'TileLang':>10}  ratio ({unit})")
    for script, (ours, theirs) in sums.items():
        print(f"{script:66}{ours:10.3f}{theirs:10.3f}{theirs / ours:7.2f}")
    ratios = [theirs / ours for ours, theirs in sums.values() if theirs / ours > 0]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{len(ratios)} of {len(sums)} measured: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "checkout", type=Path, help="TileLang 0.1.16's source: a clone, or its unpacked sdist"
    )
    parser.add_argument("mode", choices=["coverage", "speed", "compile-time", "tests"])
    parser.add_argument("--only", default="", help="a regular expression for the examples' paths")
    parser.add_argument(
        "--oracle", action="store_true", help="on the simulator, compare with TileLang's code too"
    )
    parser.add_argument("--warm", action="store_true", help="compile-time keeps one process for all examples")
    parser.add_argument(
        "--jobs", type=int, default=1, help="examples that run at once; timing follows them all"
    )
    parser.add_argument("--timeout", type=int, default=600, help="seconds for each example")
    parser.add_argument("--out", type=Path, help="a folder for the logs and results, which are added to")
    given = parser.parse_args()
    root = given.checkout.resolve() / "examples"
    if not root.is_dir():
        parser.error(f"{given.checkout} has no folder 'examples'")
    out = (given.out or Path(tempfile.mkdtemp(prefix="tilelang-examples-"))).resolve()
    out.mkdir(parents=True, exist_ok=True)
    results = out / f"{given.mode}.jsonl"
    results.touch()

    from tilelang_examples.chosen import TIMED
    from tilelang_examples.variants import command_lines
    from tilelang_examples.workers import Job, Workers

    if given.mode == "tests":
        from tilelang_examples.their_tests import run_tests

        run_tests(root.parent, given.only, out)
        return
    if given.mode == "compile-time" and given.jobs != 1:
        parser.error("compiles that are timed run one at a time")
    if given.mode == "speed":
        import torch

        if not torch.cuda.is_available():
            parser.error("speed needs a GPU")
    scripts = filter(re.compile(given.only).search, scripts_in(root) if given.mode == "coverage" else TIMED)
    jobs = [
        Job(root, script, arguments, given.mode, given.oracle, results, given.timeout)
        for script in scripts
        for arguments in command_lines(script)
    ]
    workers = Workers(are_reused=given.warm or given.mode != "compile-time")
    with workers, ThreadPoolExecutor(given.jobs) as threads:
        list(threads.map(workers.run, jobs))
    programs, endings = read_results(results)
    if given.mode == "coverage":
        report_coverage(programs, endings)
    for unit in {"speed": ["ms"], "compile-time": ["cpu", "wall"]}.get(given.mode, []):
        report_ratios(programs, unit)
    print(f"Logs are in {out}", file=sys.stderr)


if __name__ == "__main__":
    main()
