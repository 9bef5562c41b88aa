"""Checks and times the cases of a job file, and reports each step as a line of JSON. main.ts runs it."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import json
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import torch
from library_problems import LIBRARY_PROBLEMS
from problems import PROBLEMS, Problem, Runner, Sizes
from workload_problems import WORKLOAD_PROBLEMS

FLUSH_BYTES = 256 << 20
HEAD_START_CYCLES = 2_000_000
MAX_TRIES = 50
SUITES = PROBLEMS | LIBRARY_PROBLEMS | WORKLOAD_PROBLEMS


class Variant(TypedDict):
    label: str
    module: str


class Case(TypedDict):
    id: int
    suite: str
    sizes: Sizes
    variants: list[Variant]


@dataclass
class Contender:
    kind: str
    label: str
    run: Runner
    problem: str | None = None
    ms: float | None = None


def report(**event: object) -> None:
    print(json.dumps(event), flush=True)


@functools.cache
def load_kernel(path: str) -> Callable[..., None]:
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    kernel: Callable[..., None] = getattr(module, module.__all__[0])
    return kernel


def contenders_of(case: Case, problem: Problem, with_peers: bool) -> list[Contender]:
    contenders = [Contender("baseline", label, run) for label, run in problem.baselines.items()]
    if with_peers:
        from triton_peers import TILINGS

        contenders += [Contender("other", label, run) for label, run in problem.others.items()]
        tilings = (
            TILINGS[case["suite"]](case["sizes"], *problem.arguments) if case["suite"] in TILINGS else {}
        )
        contenders += [Contender("triton", label, run) for label, run in tilings.items()]
    for variant in case["variants"]:
        kernel = load_kernel(variant["module"])
        arguments = problem.arguments[: len(inspect.signature(kernel).parameters)]
        contenders.append(Contender("ours", variant["label"], functools.partial(kernel, *arguments)))
    return contenders


def attempt(contender: Contender) -> torch.Tensor | None:
    try:
        return contender.run()
    except Exception as error:
        contender.problem = f"{type(error).__name__}: {str(error).strip()[-300:]}"
        return None


def mismatch(actual: torch.Tensor, expected: torch.Tensor, problem: Problem) -> str | None:
    allowed = problem.tolerance * (expected.abs() + expected.square().mean(-1, keepdim=True).sqrt())
    error = (actual - expected).abs()
    if wrong := int((~(error <= allowed)).sum()):
        return f"wrong: {wrong} of {error.numel()} elements, by up to {float(error.max()):.3g}"
    if problem.mean_tolerance and (share := float(error.norm() / expected.norm())) > problem.mean_tolerance:
        return f"wrong: by {share:.3g} of its size on average"
    return None


def check(case: Case, problem: Problem, contenders: list[Contender]) -> None:
    expected = problem.reference()
    more = [(output, reference()) for output, reference in problem.more_outputs]
    for contender in contenders:
        if contender.kind == "ours":
            torch.cuda.synchronize()
            report(event="trying", id=case["id"], label=contender.label)
        for output, _ in [(problem.output, expected), *more]:
            output.fill_(torch.nan)
        result = attempt(contender)
        torch.cuda.synchronize()
        if contender.problem or (contender.kind == "baseline" and not problem.check_baselines):
            continue
        pairs = [(problem.output, expected), *more] if result is None else [(result, expected)]
        contender.problem = next(filter(None, (mismatch(*pair, problem) for pair in pairs)), None)


def enqueue_timed(run: Runner, flush: torch.Tensor) -> tuple[torch.cuda.Event, torch.cuda.Event]:
    """The events around a run that was enqueued before the GPU reached them, so that no host time counts."""
    for tries in range(1, MAX_TRIES):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        flush.zero_()
        start.record()
        run()
        end.record()
        if not start.query():
            return start, end
        torch.cuda._sleep(tries * HEAD_START_CYCLES)
    raise RuntimeError("the host cannot get ahead of the GPU")


def time_in_turns(contenders: list[Contender], runs: int, flush: torch.Tensor) -> None:
    events: list[list[tuple[torch.cuda.Event, torch.cuda.Event]]] = [[] for _ in contenders]
    for turn in range(runs):
        for place in range(len(contenders)):
            # The order changes, since each kernel's power draw affects the clocks that the next one gets.
            i = (turn + place if turn % 2 else turn - place) % len(contenders)
            events[i].append(enqueue_timed(contenders[i].run, flush))
    torch.cuda.synchronize()
    for contender, pairs in zip(contenders, events, strict=True):
        contender.ms = statistics.median(start.elapsed_time(end) for start, end in pairs)


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    torch.manual_seed(0)
    device = torch.cuda.get_device_properties(0)
    report(event="device", name=device.name, sms=device.multi_processor_count, pytorch=torch.__version__)
    flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    cases: list[Case] = job["cases"]
    problems = [SUITES[case["suite"]](case["sizes"]) for case in cases]
    fields = [
        contenders_of(case, problem, job["peers"]) for case, problem in zip(cases, problems, strict=True)
    ]
    # Triton compiles at the first call, mostly without the interpreter lock.
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                attempt, (contender for field in fields for contender in field if contender.kind == "triton")
            )
        )
    for case, problem, field in zip(cases, problems, fields, strict=True):
        for contender in field:
            contender.problem = None
        check(case, problem, field)
        report(event="timing", id=case["id"])
        time_in_turns([contender for contender in field if not contender.problem], job["runs"], flush)
        for contender in field:
            if contender.kind == "baseline" and contender.ms and problem.baseline_work:
                contender.ms *= problem.work / problem.baseline_work
        results = [
            {key: value for key, value in vars(contender).items() if key != "run"} for contender in field
        ]
        report(event="done", id=case["id"], work=problem.work, results=results)


if __name__ == "__main__":
    main()
