"""Sets up, checks and times the problems of ops_suites.py."""

import argparse
import contextlib
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch
import torch._functorch.config
from measure import FLUSH_BYTES, Contender, time_in_turns
from ops_suites import SUITES, Call, Problem, Sizes
from torch import Tensor

from tile_opt.ops._launch import Launch, intercepted

# The cost of a variant that cannot take a call is far above this.
_POSSIBLE_MICROSECONDS = 1e20
_MOST_WORKERS = 8
# Of a result's norm, and of each element with a typical one.
_MEAN_TOLERANCE, _TOLERANCE = 0.02, 0.25


@dataclass(frozen=True)
class Case:
    suite: str
    sizes: Sizes

    def __str__(self) -> str:
        return " ".join([self.suite, *(f"{name}={value}" for name, value in self.sizes.items())])

    def problem(self) -> Problem:
        torch.manual_seed(0)
        return SUITES[self.suite].make(**self.sizes)


def argument_parser(description: str | None, seed: int) -> argparse.ArgumentParser:
    def suite(name: str) -> str:
        if name not in SUITES:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(SUITES)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suites", nargs="*", type=suite, help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--seed", type=int, default=seed, help="draws the sizes")
    parser.add_argument("--runs", type=int, default=20, help="timed runs of each call")
    return parser


def drawn_cases(suites: Sequence[str], seed: int) -> list[Case]:
    return [Case(name, sizes) for name in suites or SUITES for sizes in SUITES[name].cases(name, seed)]


@contextlib.contextmanager
def on_gpu() -> Iterator[None]:
    """On a stream that can be captured. A backward pass runs on the stream of its forward pass."""
    # A compiled backward pass may otherwise run only once.
    torch._functorch.config.donated_buffer = False
    with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        yield


def launches_of(call: Call) -> list[Launch]:
    launches: list[Launch] = []

    def keep(launch: Launch) -> None:
        launches.append(launch)
        launch.run()

    with intercepted(keep):
        call()
    return launches


def variants_within(launch: Launch, factor: float) -> list[int]:
    """Those that can take the call, at a cost of at most so many times the least."""
    costs = launch.operator.costs(launch.sizes)
    least = min((cost for cost in costs if cost > 0), default=0)
    return [
        i for i, cost in enumerate(costs) if cost <= 0 or cost <= min(factor * least, _POSSIBLE_MICROSECONDS)
    ]


def _warm(case: Case, factor: float | None) -> None:
    # What fails here fails again when it is measured, and is reported then.
    with contextlib.suppress(Exception), on_gpu():
        problem = case.problem()
        for launch in launches_of(problem.ours):
            for variant in variants_within(launch, factor) if factor else []:
                launch.run(variant)
        for peer in [] if factor else problem.peers().values():
            peer()
    torch.cuda.empty_cache()


def compile_in_parallel(cases: Sequence[Case], factor: float | None = None) -> None:
    """Fills our cache and torch.compile's. With a `factor`, further variants take the place of the peers."""
    workers = min(_MOST_WORKERS, os.cpu_count() or 1, len(cases))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_warm, cases, [factor] * len(cases)))


def mismatch(results: Sequence[Tensor], expected: Sequence[Tensor]) -> str | None:
    for position, (got, want) in enumerate(zip(results, expected, strict=True)):
        error = (got.float() - want).abs()
        share = float(error.norm() / want.norm())
        typical = want.square().mean(-1, keepdim=True).clamp(min=want.square().mean()).sqrt()
        wrong = int((~(error <= _TOLERANCE * (want.abs() + typical))).sum())
        if wrong or not share <= _MEAN_TOLERANCE:
            return f"result {position} is off by {share:.3g} of its norm, and far off in {wrong} elements"
    return None


class Graph:
    """A call as a CUDA graph, so that no host time counts."""

    def __init__(self, call: Call) -> None:
        call()
        # The graph reads tensors that only the call keeps alive, such as those saved for a backward pass.
        self._call = call
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()):
            self.results = call()

    def poisoned_run(self) -> Sequence[Tensor]:
        for result in self.results:
            result.fill_(torch.nan)
        self.graph.replay()
        return self.results


def microseconds(graphs: Sequence[Graph], runs: int) -> list[float]:
    """The median of each one's runs, which they take in turns, with L2 flushed."""
    contenders = [Contender("", "", graph.graph.replay) for graph in graphs]
    time_in_turns(contenders, runs, torch.empty(FLUSH_BYTES, dtype=torch.uint8))
    return [1000 * (contender.ms or 0) for contender in contenders]
