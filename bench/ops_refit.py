"""Fits the cost model's constants to this GPU. Run it with python/ on PYTHONPATH."""

import functools
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from ops_session import (
    Case,
    Graph,
    argument_parser,
    compile_in_parallel,
    drawn_cases,
    launches_of,
    microseconds,
    on_gpu,
    variants_within,
)

from tile_opt.ops._formulas import Formulas
from tile_opt.ops._launch import Launch

CONSTANTS_FILE = Path(__file__).parents[1] / "kernels/cost/constants.ts"
# Variants that the model expects to be slower than the best by more than this are not timed.
FACTOR = 2.0
# A constant that few samples depend on must not run away.
_REACH = 4
Constants = Mapping[str, float]


@dataclass(frozen=True)
class Sample:
    """One launch's sizes, with the cost and the measured microseconds of some of its variants."""

    variables: Mapping[str, float]
    costs: Formulas
    times: Sequence[float]

    def predicted(self, constants: Constants) -> list[float]:
        return self.costs({**self.variables, **constants})


def _run(launch: Launch, variant: int) -> list[torch.Tensor]:
    launch.run(variant)
    return []


def samples_of(case: Case, runs: int) -> list[Sample]:
    samples = []
    for launch in launches_of(case.problem().ours):
        operator, costs = launch.operator, launch.operator.costs(launch.sizes)
        if modelled := [variant for variant in variants_within(launch, FACTOR) if costs[variant] > 0]:
            times = microseconds(
                [Graph(functools.partial(_run, launch, variant)) for variant in modelled], runs
            )
            formulas = Formulas([operator.variants[variant]["cost"] for variant in modelled])
            samples.append(Sample(operator.variables(launch.sizes), formulas, times))
    return samples


def error(samples: Sequence[Sample], constants: Constants) -> float:
    """Only the order of a launch's variants matters, so what they are all off by counts for little."""
    total = 0.0
    for sample in samples:
        pairs = zip(sample.predicted({**constants, "reserve": 1}), sample.times, strict=True)
        logs = [math.log(predicted / measured) for predicted, measured in pairs]
        common = sum(logs) / len(logs)
        total += sum((log - common) ** 2 for log in logs) + 0.1 * common**2
    return total


def fit(samples: Sequence[Sample], start: Constants) -> dict[str, float]:
    """Moves one constant at a time, by ever smaller factors: floors and maxima have no gradient."""
    best, least = dict(start), error(samples, start)
    for factor in (1.5, 1.5, 1.2, 1.2, 1.05, 1.05, 1.02):
        for name in start:
            for step in (factor, 1 / factor):
                while 1 / _REACH <= best[name] * step / start[name] <= _REACH:
                    trial = best | {name: best[name] * step}
                    if (found := error(samples, trial)) >= 0.999 * least:
                        break
                    best, least = trial, found
    return best


def losses(samples: Sequence[Sample], constants: Constants) -> list[float]:
    """For each launch, how many times as long as its fastest variant the chosen one takes."""
    return [min(zip(it.predicted(constants), it.times, strict=True))[1] / min(it.times) for it in samples]


def constants_in(source: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"^  (\w+): (.+),$", source, re.MULTILINE)}


def with_constants(source: str, constants: Constants) -> str:
    return re.sub(
        r"^  (\w+): .+,$", lambda line: f"  {line[1]}: {constants[line[1]]:.3g},", source, flags=re.MULTILINE
    )


def main() -> None:
    # Another seed than ops_main.py's, whose sizes the model must not have seen.
    parser = argument_parser(__doc__, seed=1000)
    parser.add_argument("--write", action="store_true", help="put the result into kernels/cost/constants.ts")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a GPU")
    cases = drawn_cases(arguments.suites, arguments.seed)
    compile_in_parallel(cases, FACTOR)
    with on_gpu():
        samples = [sample for case in cases for sample in samples_of(case, arguments.runs)]
    source = CONSTANTS_FILE.read_text()
    before = constants_in(source)
    after = fit(samples, before)
    for label, constants in (("Before", before), ("After", after)):
        lost = losses(samples, constants)
        mean = statistics.geometric_mean(lost)
        print(f"{label}: the choice takes {mean:.3f}x the best variant's time, at worst {max(lost):.2f}x")
        print(" ", ", ".join(f"{name} {value:.3g}" for name, value in constants.items()))
    if arguments.write:
        CONSTANTS_FILE.write_text(with_constants(source, after))
        print("Run 'npm run build' for them to take effect.")


if __name__ == "__main__":
    main()
