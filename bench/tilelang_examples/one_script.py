"""Runs one example through tile-opt, and writes a line of JSON whenever a program's verdict changes."""

import ast
import builtins
import contextlib
import dataclasses
import importlib
import json
import math
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tilelang
import torch
from problems import Runner
from tilelang_examples.shrink import shrunk
from tilelang_examples.twins import (
    Record,
    compare,
    first_line,
    name_of,
    time_calls,
    time_compilers,
    without_outputs,
    zeros_like,
)
from tilelang_examples.workers import Job

import tile_opt
from tile_opt._foreign import tilelang_kernel
from tile_opt._foreign.device import Device
from tile_opt.tilelang import CompiledProgram, compile, routed
from tile_opt.tilelang._kernel import target_of_gpu

# The simulator is given no call whose tensors are larger.
MOST_SIMULATED_BYTES = 6 << 20
MOST_THREADS = 1024
JIT = importlib.import_module("tilelang.jit")


class Ended(BaseException):
    """Ends a script from outside, whatever it catches."""


class Watcher:
    def __init__(self, job: Job, is_simulated: bool) -> None:
        self.job, self.is_simulated = job, is_simulated
        self.records: dict[str, Record] = {}
        self._their_compile = JIT.cached
        self._untimed: list[tuple[Record, list[Runner]]] = []
        self._twins: dict[CompiledProgram, tuple[Record, dict[str, Any]]] = {}

    def report(self, record: Record, **changes: str) -> None:
        vars(record).update(changes)
        with self.job.results.open("a") as results:
            print(json.dumps({"script": self.job.command, **dataclasses.asdict(record)}), file=results)

    def _their_kernel(self, func: Any, settings: dict[str, Any]) -> Callable[..., Any]:
        if not self.is_simulated:
            kernel: Callable[..., Any] = self._their_compile(func=func, **settings)
            return kernel
        simulated = tilelang_kernel._Kernel(func, **settings)

        def run(*values: Any) -> None:
            with Device(self.job.chip, 4, {}).activated(), tile_opt.options(checks=False):
                simulated(*values)

        return run

    def _tilelang_refuses(self, func: Any, settings: dict[str, Any]) -> str | None:
        """Its passes, without nvcc."""
        target = tilelang.tvm.target.Target({"kind": "cuda", "arch": self.job.chip})
        configs = tilelang.transform.pass_config.normalize_pass_configs(settings["pass_configs"])
        try:
            with tilelang.tvm.transform.PassContext(opt_level=3, config=configs), target:
                kernels = tilelang.lower(func, target=target).device_mod.functions.values()
        except Exception as error:
            return first_line(error)
        threads = max(
            math.prod(
                int(extent) for axis, extent in kernel.attrs["thread_extent"].items() if "thread" in axis
            )
            for kernel in kernels
        )
        return f"no GPU launches its block of {threads} threads" if threads > MOST_THREADS else None

    def _refused(self, record: Record, func: Any, settings: dict[str, Any], error: Exception) -> None:
        theirs = self._tilelang_refuses(func, settings)
        # An autotuner also tries configs that cannot work.
        if theirs and record.verdict not in ("imported", "not-tilelang"):
            return
        self.report(
            record, verdict="not-tilelang" if theirs else "refused", cause=theirs or first_line(error)
        )

    def compile_the_rest(self) -> None:
        """The simulator compiles a program at its first call, which some never get."""
        for record, (kernel, settings) in {id(r): (r, (k, s)) for k, (r, s) in self._twins.items()}.values():
            try:
                if record.verdict == "imported":
                    kernel.prepare()
                    self.report(record, verdict="compiled")
            except tile_opt.Error as error:
                self._refused(record, kernel.prim_func, settings, error)

    def compile(self, func: Any, **given: Any) -> CompiledProgram:
        name = name_of(func, str(self.job.root))
        is_new = name not in self.records
        record = self.records.setdefault(name, Record(name))
        settings = {key: given.get(key) for key in ("pass_configs", "compile_flags")}
        try:
            if is_new and self.job.mode == "compile-time":
                time_compilers(record, func, settings, self.job.chip)
            kernel = compile(func, **given)
            if is_new and not self.is_simulated:
                kernel.prepare()
        except tile_opt.Error as error:
            self._refused(record, func, settings, error)
            raise
        self._twins[kernel] = record, settings
        if record.verdict == "not-tilelang":
            record.verdict, record.cause = "imported", ""
        self.report(record)
        if self.job.mode == "compile-time":
            raise Ended("its first program is timed")
        return kernel

    def call(self, run: Callable[..., Any], kernel: CompiledProgram, *values: Any) -> Any:
        if kernel not in self._twins:
            return run(kernel, *values)
        record, settings = self._twins[kernel]
        size = sum(value.nbytes for value in values if isinstance(value, torch.Tensor))
        if self.is_simulated and size > MOST_SIMULATED_BYTES:
            raise Ended("too large for the simulator")
        inputs = [value.clone() if isinstance(value, torch.Tensor) else value for value in values]
        try:
            results = run(kernel, *values)
        except tile_opt.CompileError as error:
            self._refused(record, kernel.prim_func, settings, error)
            raise
        except tile_opt.Error as error:
            self.report(record, verdict="faulted", cause=first_line(error))
            raise
        if record.verdict != "imported":
            return results
        self.report(record, verdict="ran")
        if self.job.oracle or not self.is_simulated:
            outputs = [results] if len(kernel.out_idx) == 1 else results or []
            for at, output in sorted(zip(kernel.out_idx, outputs, strict=True), key=lambda pair: pair[0]):
                inputs.insert(at, zeros_like(output))
            func = without_outputs(kernel.prim_func)
            try:
                twins = compile(func, **settings), self._their_kernel(func, settings)
                calls = compare(record, twins, inputs)
                if self.job.mode == "speed" and not self.is_simulated and record.verdict == "right":
                    self._untimed.append((record, calls))
            except Exception as error:
                record.cause = f"TileLang's own code fails: {first_line(error)}"
            self.report(record)
        return results

    def time_programs(self) -> None:
        for record, calls in self._untimed:
            time_calls(record, calls)
            self.report(record)

    def checked(self, check: Callable[..., Any]) -> Callable[..., Any]:
        """A comparison that the script makes vouches for the programs that have run before it."""

        def run(*arguments: Any, **keywords: Any) -> Any:
            ran = [record for record in self.records.values() if record.verdict == "ran"]
            try:
                outcome = check(*arguments, **keywords)
            except AssertionError as error:
                for record in ran:
                    self.report(record, verdict="differs", cause=" ".join(str(error).split())[:300])
                raise
            for record in ran if outcome is not False else ():
                self.report(record, verdict="right", cause="by the script's own check")
            return outcome

        return run

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        run = CompiledProgram.__call__
        checks = [
            (torch.testing, "assert_close"),
            (torch, "allclose"),
            (tilelang.profiler, "torch_assert_close"),
        ]
        with contextlib.ExitStack() as stack:
            stack.enter_context(routed(target=self.job.chip))
            stack.enter_context(mock.patch.object(JIT, "cached", self.compile))
            stack.enter_context(
                mock.patch.object(CompiledProgram, "__call__", lambda *given: self.call(run, *given))
            )
            for owner, name in checks:
                stack.enter_context(mock.patch.object(owner, name, self.checked(getattr(owner, name))))
            if self.is_simulated or self.job.mode == "speed":
                for owner in (tilelang.profiler, tilelang.profiler.bench):
                    stack.enter_context(mock.patch.object(owner, "do_bench", lambda *_, **__: 1.0))
            try:
                yield
            finally:
                self.compile_the_rest()


def _give_up(*_: object) -> None:
    raise Ended("timed out")


@contextlib.contextmanager
def _as_main(path: Path, job: Job) -> Iterator[None]:
    """Examples share a process, and so a warm compiler, but their helper modules have the same names."""
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(job.timeout)
    log = job.results.with_name(f"{re.sub(r'[/ ]', '.', job.command)}.log")
    with (
        log.open("w") as file,
        contextlib.redirect_stdout(file),
        contextlib.redirect_stderr(file),
        contextlib.chdir(log.parent),
        # The alarm reaches only the main thread, which would wait for a backward pass in another.
        torch.autograd.set_multithreading_enabled(False),
        mock.patch.multiple(
            sys, argv=[str(path), *job.arguments.split()], path=[str(path.parent), *sys.path]
        ),
    ):
        try:
            yield
        finally:
            signal.alarm(0)
            torch.set_default_device(None)
            torch.set_default_dtype(torch.float32)
            torch.set_grad_enabled(True)
            for name, module in list(sys.modules.items()):
                if "/examples/" in str(vars(module).get("__file__")):
                    del sys.modules[name]


def run_script(job: Job) -> Watcher:
    path = job.root / job.script
    watcher = Watcher(job, is_simulated=target_of_gpu() != job.chip)
    tree = ast.parse(path.read_text())
    is_shrunk = watcher.is_simulated and job.mode != "compile-time"
    code = builtins.compile(shrunk(tree, job.script) if is_shrunk else tree, str(path), "exec")
    ending = ""
    with _as_main(path, job):
        try:
            with watcher.watching():
                exec(code, {"__name__": "__main__", "__file__": str(path)})
        except Ended as ended:
            ending = str(ended)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            ending = f"{type(error).__name__}: {first_line(error)}"
    watcher.report(Record("", "ended", ending))
    return watcher
