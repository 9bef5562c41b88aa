"""Runs examples in other processes. One is replaced when a fault on the GPU spoils it, or when it hangs."""

import gc
import json
import multiprocessing
import os
import queue
import re
import sys
import tempfile
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

# Beyond a script's own limit, for the imports.
_GRACE_SECONDS = 30


@dataclass(frozen=True)
class Job:
    root: Path
    script: str
    arguments: str
    mode: str
    # Whether the simulator also runs TileLang's own code, to compare with.
    oracle: bool
    results: Path
    timeout: int

    @property
    def command(self) -> str:
        return f"{self.script} {self.arguments}".strip()

    @property
    def chip(self) -> str:
        return "sm_100a" if re.search("sm100|tcgen0?5|aws/", self.script) else "sm_90a"


def _serve(connection: Connection) -> None:
    import torch
    from tilelang_examples.one_script import run_script

    untimed = []
    while job := connection.recv():
        if job.mode == "compile-time":
            cache = tempfile.mkdtemp(dir=job.results.parent)
            os.environ |= {"TILE_CACHE_DIR": cache, "TILELANG_DISABLE_CACHE": "1"}
        watcher = run_script(job)
        if job.mode == "speed":
            untimed.append(watcher)
        if torch.cuda.is_available():
            gc.collect()
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        connection.send(True)
    for watcher in untimed:
        watcher.time_programs()
    connection.send(True)


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=[theirs])
        self._process.start()
        theirs.close()

    def failure_of(self, job: Job | None) -> str | None:
        """Without a job, it times the programs that it has met."""
        self._connection.send(job)
        if not self._connection.poll((job.timeout if job else 0) + _GRACE_SECONDS):
            return "hung"
        try:
            self._connection.recv()
        except EOFError:
            return "its process failed"
        return None

    def end(self) -> None:
        self._process.kill()
        self._process.join()


class Workers:
    def __init__(self, *, are_reused: bool) -> None:
        self._are_reused = are_reused
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        """Programs are timed only now, when each process can have the GPU to itself."""
        while not self._idle.empty():
            worker = self._idle.get()
            worker.failure_of(None)
            worker.end()

    def run(self, job: Job) -> None:
        print(job.command, file=sys.stderr, flush=True)
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = _Worker()
        if cause := worker.failure_of(job):
            with job.results.open("a") as file:
                print(json.dumps({"script": job.command, "program": "", "cause": cause}), file=file)
        if cause or not self._are_reused:
            worker.end()
        else:
            self._idle.put(worker)
