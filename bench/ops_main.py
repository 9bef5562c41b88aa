"""Times tile_opt.ops beside PyTorch on sizes that are drawn at random. Run it with python/ on PYTHONPATH."""

import json
import math
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ops_plot import ratio_against_m
from ops_session import (
    Case,
    Graph,
    argument_parser,
    compile_in_parallel,
    drawn_cases,
    launches_of,
    microseconds,
    mismatch,
    on_gpu,
    variants_within,
)
from ops_suites import SUITES

from tile_opt.ops._launch import Launch, intercepted

Result = dict[str, Any]


def measure(case: Case, runs: int) -> Result:
    problem = case.problem()
    chosen = [
        (launch.operator.variants[launch.chosen], launch.operator.costs(launch.sizes))
        for launch in launches_of(problem.ours)
    ]
    graphs = {name: Graph(call) for name, call in {"ours": problem.ours, **problem.peers()}.items()}
    expected = problem.reference()
    for name, graph in graphs.items():
        if wrong := mismatch(graph.poisoned_run(), expected):
            return {"problem": f"{name}: {wrong}"}
    ours, *peers = times = microseconds(list(graphs.values()), runs)
    return {
        "microseconds": dict(zip(graphs, times, strict=True)),
        "ratio": min(peers) / ours,
        "variants": [variant["settings"] | variant["pins"] for variant, _ in chosen],
        # Saved tuning makes a cost negative.
        "tuned": any(min(costs) < 0 for _, costs in chosen),
    }


def check_every_variant(case: Case) -> list[str]:
    problem = case.problem()
    expected, problems = problem.reference(), []
    for launch in launches_of(problem.ours):
        for variant in variants_within(launch, math.inf):

            def forced(other: Launch, like: Launch = launch, variant: int = variant) -> None:
                kernel, values = other.bound()
                for value, is_written in zip(values, kernel.may_write(), strict=True):
                    if is_written and value.is_floating_point():
                        value.fill_(torch.nan)
                other.run(variant if other.operator is like.operator else None)

            with intercepted(forced):
                if wrong := mismatch(problem.ours(), expected):
                    problems.append(
                        f"{launch.operator.name} {launch.operator.variants[variant]['settings']}: {wrong}"
                    )
    return problems


def summary(results: Sequence[Result]) -> str:
    lines = ["| Suite | Beside | Sizes | Geometric mean (goal) | Worst (goal) |", "|---|---|---|---|---|"]
    for name, suite in SUITES.items():
        own = [result for result in results if result["suite"] == name]
        if ratios := [result["ratio"] for result in own if "ratio" in result and not result["tuned"]]:
            figures = zip((statistics.geometric_mean(ratios), min(ratios)), suite.goals, strict=True)
            cells = [f"{figure:.2f}x ({goal:.2f}x)" for figure, goal in figures]
            lines.append(f"| {' | '.join([name, suite.beside, f'{len(ratios)} of {len(own)}', *cells])} |")
    return "\n".join(lines)


def check(suites: Sequence[str]) -> bool:
    is_right = True
    for case in [Case(name, sizes) for name in suites or SUITES for sizes in SUITES[name].tiny]:
        problems = check_every_variant(case)
        print(f"{case}: {'; '.join(problems) or 'right'}", flush=True)
        is_right &= not problems
    return is_right


def main() -> bool:
    parser = argument_parser(__doc__, seed=0)
    parser.add_argument(
        "--check",
        action="store_true",
        help="only check every variant at tiny sizes, on the GPU or else on the simulator",
    )
    parser.add_argument("--json", type=Path, help="saves every time")
    parser.add_argument("--plot", type=Path, help="saves an SVG of linear's ratios against M")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        return (
            check(arguments.suites)
            if arguments.check
            else parser.error("timing needs a GPU; --check does not")
        )
    if arguments.check:
        with on_gpu():
            return check(arguments.suites)

    cases = drawn_cases(arguments.suites, arguments.seed)
    compile_in_parallel(cases)
    results = []
    with on_gpu():
        for case in cases:
            try:
                result = measure(case, arguments.runs)
            except Exception as error:
                result = {"problem": f"{type(error).__name__}: {str(error).strip()[:300]}"}
            print(
                f"{case}:",
                result.get("problem") or f"{result['ratio']:.2f}x {result['microseconds']}",
                flush=True,
            )
            results.append({"suite": case.suite, "sizes": case.sizes, **result})
    title = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, seed {arguments.seed}"
    print(f"\n{title}. Sizes that failed, or that saved tuning covers, do not count.\n\n{summary(results)}")
    if arguments.json:
        arguments.json.write_text(json.dumps({"title": title, "results": results}, indent=1))
    points = [
        (it["sizes"]["M"], it["ratio"])
        for it in results
        if it["suite"] == "linear" and it.get("tuned") is False
    ]
    if arguments.plot:
        arguments.plot.write_text(ratio_against_m(points, f"linear beside cuBLAS, against M. {title}"))
    return not any("problem" in result for result in results)


if __name__ == "__main__":
    sys.exit(not main())
