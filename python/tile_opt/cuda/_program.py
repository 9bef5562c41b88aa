"""A CUDA program, linked to runtime.cpp in the place of NVIDIA's runtime, and run in this process."""

import ctypes
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tile_opt._errors import Error, UsageError
from tile_opt._foreign.device import active_device
from tile_opt._foreign.parameters import declared_parameters, encode_tensor_map, read_arguments
from tile_opt.cuda._nvcc import nvcc

_RUNTIME = Path(__file__).with_name("runtime.cpp")
_Word = ctypes.c_uint64


class Program:
    """Each of its hooks serves the member of `Host` in runtime.cpp that has its name."""

    def __init__(self, source: Path, flags: Sequence[str]) -> None:
        self._source, self._device = source, active_device()
        self._memory: dict[int, tuple[str, range]] = {}
        self._allocations = 0
        facts = {
            "CAPABILITY": self._device.capability,
            "SMS": self._device.sms,
            "SHARED_BYTES": self._device.shared_bytes,
        }
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "program.so")
            linking = ["-shared", "-cudart=none", "-Xcompiler=-fPIC", "-Xlinker=-Bsymbolic,-z,defs"]
            defines = [f"-DSIMULATED_{name}={value}" for name, value in facts.items()]
            kept = ["--keep", "--keep-dir", folder]
            # runtime.cpp stands for these libraries too.
            others = [flag for flag in flags if flag not in ("-lcuda", "-lcudart")]
            nvcc(self._device.chip, [source, _RUNTIME, "-o", library, *linking, *defines, *kept, *others])
            modules = list(Path(folder).glob("*.ptx"))
            if len(modules) != 1:
                raise UsageError(
                    f"a program needs one .cu file and one chip, but nvcc made {len(modules)} modules"
                )
            self._ptx = modules[0].read_text(errors="replace")
            self._kernels = declared_parameters(self._ptx)
            self._start(library)

    def _start(self, library: Path) -> None:
        """The hooks go through the environment, since the program's constructors may need them."""
        hooks: list[Callable[..., None]] = [
            self._launch,
            self._note_memory,
            self._copy_variable,
            encode_tensor_map,
        ]
        prototype = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Word), ctypes.c_size_t)
        self._hooks = (prototype * len(hooks))(*(prototype(_ending_on_failure(hook)) for hook in hooks))
        os.environ["TILE_CUDA_HOST"] = str(ctypes.addressof(self._hooks))
        self._library = ctypes.CDLL(str(library))

    def _launch(self, name: int, arguments: int, shared_bytes: int, cooperative: int, *extents: int) -> None:
        kernel = ctypes.string_at(name).decode()
        self._device.launch(
            self._ptx,
            kernel,
            read_arguments(self._kernels[kernel], arguments),
            dict(self._memory.values()),
            grid=extents[:3],
            block=extents[3:6],
            cluster=extents[6:] if any(extents[6:]) else None,
            shared_bytes=shared_bytes,
            cooperative=bool(cooperative),
        )

    def _note_memory(self, address: int, size: int) -> None:
        """A size of 0 frees it."""
        self._memory.pop(address, None)
        if size:
            self._allocations += 1
            self._memory[address] = f"allocation {self._allocations}", range(address, address + size)

    def _copy_variable(self, name: int, offset: int, host: int, size: int, to_device: int) -> None:
        variable = self._device.variable(self._ptx, ctypes.string_at(name).decode())
        held = variable["bytes"]
        if offset + size > len(held):
            raise UsageError(f"{size} bytes at offset {offset} are outside the variable '{variable['name']}'")
        if to_device:
            variable["bytes"] = held[:offset] + ctypes.string_at(host, size) + held[offset + size :]
        else:
            ctypes.memmove(host, held[offset:], size)

    def run(self, arguments: Sequence[str]) -> NoReturn:
        """Exits as C does, since the program's destructors need Python to be alive."""
        if not hasattr(self._library, "main"):
            raise UsageError(f"{self._source} has no main function; tile_opt.cuda.load launches its kernels")
        words = [os.fsencode(each) for each in (str(self._source), *arguments)]
        # Python would act on Ctrl-C only once the program had returned.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        status = self._library.main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words))
        ctypes.CDLL(None).exit(status)
        raise SystemExit(status)


def _ending_on_failure(hook: Callable[..., None]) -> Callable[[Any, int], None]:
    """An exception cannot pass through the program, and the program might ignore an error code."""

    def call(words: Any, count: int) -> None:
        ctypes.CDLL(None).fflush(None)
        try:
            hook(*words[:count])
            sys.stdout.flush()
        except BaseException as failure:
            if isinstance(failure, Error):
                print(failure if failure.diagnostics else f"error: {failure}", file=sys.stderr, flush=True)
            else:
                sys.excepthook(*sys.exc_info())
            os._exit(1)

    return call
