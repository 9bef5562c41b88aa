"""`@t.autotune`: picks a kernel's constants by trying them."""

import contextlib
import functools
import hashlib
import inspect
import json
import os
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tile_opt._compiler import cache, installation
from tile_opt._errors import CompileError, CompileWarning, Error, UsageError
from tile_opt._jit import JitKernel
from tile_opt._options import current_options, restored
from tile_opt._runtime.arguments import is_torch_tensor
from tile_opt._runtime.guards import fingerprint
from tile_opt._runtime.kernel import Launchable

Config = Mapping[str, object]
_TIMED_RUNS = 20
# Several times any L2.
_FLUSHED_BYTES = 256 << 20


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch_tensor(value)


def _copy(tensor: Any) -> Any:
    return tensor.copy() if isinstance(tensor, np.ndarray) else tensor.detach().clone()


def _overwrite(tensor: Any, contents: Any) -> None:
    (tensor if isinstance(tensor, np.ndarray) else tensor.detach())[...] = contents


def _agree(a: Any, b: Any) -> bool:
    """Two tilings sum in different orders, so floats may differ by a part of their largest magnitude.

    Elements that are equal, such as those that are masked or never written, do not count for that.
    """
    is_array = isinstance(a, np.ndarray)
    if not (a.dtype.kind == "f" if is_array else a.is_floating_point()):
        return bool((a == b).all())
    tolerance = {1: 2**-2, 2: 2**-6}.get(a.dtype.itemsize, 2**-9)
    x, y = (np.asarray(v, np.float64) if is_array else v.double().cpu().numpy() for v in (a, b))
    smaller = np.minimum(np.abs(x), np.abs(y))
    scale = smaller[np.isfinite(smaller) & (x != y)].max(initial=0)
    return bool(np.allclose(x, y, rtol=0, atol=tolerance * scale, equal_nan=True))


def _milliseconds(run: Callable[[], None], reset: Callable[[], None], device: Any) -> float:
    import torch

    with torch.cuda.device(device):
        flush = torch.empty(_FLUSHED_BYTES, dtype=torch.uint8, device=device)
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(_TIMED_RUNS)]
        for start, end in events:
            reset()
            # This also keeps the GPU busy while the host prepares the launch.
            flush.zero_()
            start.record()
            run()
            end.record()
        torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in events))


class TunedKernel(Launchable):
    """Called as its kernel is. `best` holds the constants that the last call took."""

    def __init__(self, kernel: JitKernel, configs: Sequence[Config], key: Sequence[str]) -> None:
        if not isinstance(kernel, JitKernel) or not configs:
            raise UsageError("@t.autotune stands above @t.jit, and needs at least one config")
        for config in (config for config in configs if not isinstance(config, Mapping)):
            raise UsageError(f"a config must be a dict of constants, but is {config!r}")
        parameters = inspect.signature(kernel.function).parameters
        constants = [name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY]
        for name in (name for config in configs for name in config if name not in constants):
            raise UsageError(
                f"a config sets '{name}', which is no keyword-only parameter of '{kernel.__name__}'"
            )
        for name in (name for name in key if name not in parameters):
            raise UsageError(f"the key names '{name}', which is no parameter of '{kernel.__name__}'")
        functools.update_wrapper(self, kernel.function, updated=())
        self.kernel, self.configs, self.best = kernel, configs, configs[0]
        super().__init__(kernel.__name__, kernel._names)
        self._key, self._winners = key, dict[Hashable, Config]()

    def _key_of(self, values: Sequence[Any], keywords: Config) -> Hashable:
        """Element types, devices and the caller's constants always count."""
        parts: list[object] = [current_options().target]
        for name, value in (*zip(self._names, values, strict=False), *keywords.items()):
            if hasattr(value, "shape") and _is_tensor(value):
                tensor: Any = value
                parts += (
                    tensor.dtype,
                    getattr(tensor, "device", None),
                    name in self._key and tuple(tensor.shape),
                )
            elif name in self._key or name not in self._names:
                parts += name, fingerprint(value)
        return tuple(parts)

    def _config_for(self, values: tuple[Any, ...], keywords: Config) -> Config:
        key = self._key_of(values, keywords)
        if key not in self._winners:
            self._winners[key] = self._recall_or_tune(key, values, keywords)
        self.best = self._winners[key]
        return {**self.best, **keywords}

    def __call__(self, /, *values: Any, **keywords: object) -> None:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_compiling():
            from tile_opt._runtime.torch_op import call_as_op

            # Tuning needs real tensors, so it waits until the graph runs.
            call_as_op(self, values, keywords)
        else:
            self.kernel(*values, **self._config_for(values, keywords))

    def may_write(self) -> list[bool]:
        return self.kernel.may_write()

    def __reduce__(self) -> str:
        return self.kernel.function.__qualname__

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in ("ir", "ptx", "explain", "prepare"):
            raise AttributeError(name)
        return lambda *values, **keywords: getattr(self.kernel, name)(
            *values, **self._config_for(values, keywords)
        )

    def export(self, path: str | os.PathLike[str], /, *values: Any, **keywords: object) -> None:
        self.kernel.export(path, *values, **self._config_for(values, keywords))

    def _recall_or_tune(self, key: Hashable, values: tuple[Any, ...], keywords: Config) -> Config:
        tensors = [value for value in (*values, *keywords.values()) if _is_tensor(value)]
        gpu = next((tensor.device for tensor in tensors if not getattr(tensor, "is_cpu", True)), None)
        torch = sys.modules.get("torch")
        machine = torch.cuda.get_device_name(gpu) if torch and gpu else "simulator"
        identity = (
            key,
            machine,
            self.configs,
            self.kernel.source.lines,
            self.kernel.__name__,
            installation.compiler_stamp(),
        )
        record = cache.folder() / "autotune" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.json"
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            recalled: Config = self.configs[json.loads(record.read_text())["config"]]
            return recalled
        if torch and gpu and torch.cuda.is_current_stream_capturing():
            raise UsageError(
                f"'{self.kernel.__name__}' cannot be tuned during a graph capture; call it before"
            )
        winner = self._tune(values, keywords, gpu)
        with contextlib.suppress(OSError):
            record.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=record.parent, delete=False) as file:
                json.dump({"config": winner}, file)
            os.replace(file.name, record)
        return self.configs[winner]

    def _tune(self, values: tuple[Any, ...], keywords: Config, gpu: Any) -> int:
        """The simulator has no clock, so there the first config that is right wins."""
        calls = [{**config, **keywords} for config in self.configs]
        given = dict(zip(self._names, values, strict=False)) | dict(keywords)
        writes = zip(self._names, self.kernel.may_write(), strict=True)
        outputs = [given[name] for name, written in writes if written and _is_tensor(given.get(name))]
        originals, options = [_copy(tensor) for tensor in outputs], current_options()

        def reset() -> None:
            for pair in zip(outputs, originals, strict=True):
                _overwrite(*pair)

        def compile_call(call: Config) -> None:
            with restored(options):
                self.kernel.prepare(*values, **call)

        # Configs whose results agree, with those results. The largest such group is taken to be right.
        groups: list[tuple[list[Any], dict[int, float]]] = []
        failures: list[Error] = []
        with (
            ThreadPoolExecutor(os.cpu_count()) as pool,
            warnings.catch_warnings(action="ignore", category=CompileWarning),
        ):
            for at, compiled in enumerate([pool.submit(compile_call, call) for call in calls]):
                if sys.stderr.isatty():
                    print(
                        f"\rtuning {self.kernel.__name__}: {at + 1} of {len(calls)}",
                        end="\n" * (at + 1 == len(calls)),
                        file=sys.stderr,
                    )
                run = functools.partial(self.kernel, *values, **calls[at])
                try:
                    compiled.result()
                    run()
                    group = next((g for g in groups if all(map(_agree, g[0], outputs))), None)
                    if not group:
                        groups.append(group := ([_copy(tensor) for tensor in outputs], {}))
                    group[1][at] = _milliseconds(run, reset, gpu) if gpu else 0
                except Error as failure:
                    failures.append(failure)
                finally:
                    reset()
        if not groups:
            raise (
                failures[0]
                if len(calls) == 1
                else CompileError(
                    f"no config of '{self.kernel.__name__}' works; the first fails with:\n{failures[0]}"
                )
            )
        times = max((members for _, members in groups), key=len)
        wrong = [self.configs[at] for _, members in groups if members is not times for at in members]
        if wrong:
            warnings.warn(
                f"'{self.kernel.__name__}' gives other results with {wrong}, which are dropped",
                CompileWarning,
                stacklevel=5,
            )
        return min(times, key=times.__getitem__)


def autotune(*, configs: Iterable[Config], key: Iterable[str] = ()) -> Callable[[JitKernel], TunedKernel]:
    """`configs` are values for keyword-only parameters.

    `key` names the tensors whose shapes, and the scalars whose values, call for tuning anew.
    """
    return lambda kernel: TunedKernel(kernel, list(configs), [key] if isinstance(key, str) else list(key))
