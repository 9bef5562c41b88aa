"""A driver and an allocator under the real launchers, for the `fake_gpu` fixture."""

import ctypes
import math
import struct
import threading
import types

import torch

from tile_opt._runtime import gpu, kernel, recording
from tile_opt.ops import _launch

SLOT_BYTES = 128
UNWRITTEN = 0xFF
empty = torch.empty


class FakeGpu(threading.local):
    """Each thread has its own stream, current device, log and workspaces."""

    # The device of all tensors, and the names of the loaded kernels.
    home = 0
    names = []

    def __init__(self):
        self.stream = self.current = self.replays = 0
        self.log, self.workspaces, self.contexts = [], [], []
        self.memory = empty(1 << 24, dtype=torch.uint8)
        self.move_workspaces()

    def move_workspaces(self, blocks=0):
        self.first_free = self.free = -self.memory.data_ptr() % 512 + 512 * blocks

    def allocate(self, shape, dtype):
        size = (shape if isinstance(shape, int) else math.prod(shape)) * dtype.itemsize
        self.workspaces.append(self.memory[self.free : self.free + size].fill_(UNWRITTEN))
        self.free += size + -size % 512
        return self.workspaces[-1].view(dtype).view(shape)

    def launches(self, function, *values, **constants):
        """What the call sends to the driver, and the size of each workspace."""
        self.log, self.workspaces, self.free = [], [], self.first_free
        function(*values, **constants)
        return self.log, [len(workspace) for workspace in self.workspaces]

    def expected(self, called, *values, **constants):
        """The same of the kernel's exported module, which runs its host code in each call."""
        module = gpu._load(called._emit("python", values, constants))
        fitted, _ = called._fit(*called._bind(values, constants))
        return self.launches(getattr(module, module.__all__[0]), *[values[at] for at in fitted.passed])

    def note(self, handle, shape, stream, attributes, pointers):
        self.log.append(
            {
                "kernel": self.names[handle.value - 1],
                "device": self.contexts[-1] if self.contexts else self.current,
                "shape": shape,
                "stream": stream,
                "attributes": attributes,
                "parameters": [ctypes.string_at(pointer, SLOT_BYTES) for pointer in pointers if pointer],
                "cleared": [at for at, it in enumerate(self.workspaces) if len(it) and not it.any()],
            }
        )
        return 0

    def cuLaunchKernelEx(self, config, handle, pointers, _):
        *shape, stream, first, count = struct.unpack("<7I4xQQI4x", config)
        attributes = [struct.unpack("<i4xi", ctypes.string_at(first + 72 * at, 12)) for at in range(count)]
        return self.note(handle, shape, stream, attributes, pointers)

    def cuTensorMapEncodeTiled(self, encoded, data_type, rank, address, *layout):
        encoded.raw = struct.pack("<Q8xq", address.value, hash((data_type, rank, layout))).ljust(
            SLOT_BYTES, b"\0"
        )
        return 0

    def cuModuleGetFunction(self, handle, module, name):
        self.names.append(name.decode())
        handle._obj.value = len(self.names)
        return 0

    def cuDeviceGet(self, device, index):
        device._obj.value = index
        return 0

    def cuDevicePrimaryCtxRetain(self, context, device):
        context._obj.value = device.value + 1
        return 0

    def cuCtxPushCurrent_v2(self, context):
        self.contexts.append(context.value - 1)
        return 0

    def cuCtxPopCurrent_v2(self, _):
        self.contexts.pop()
        return 0

    def succeed(self, *_):
        return 0

    cuInit = cuModuleLoadData = cuFuncSetAttribute = cuCtxGetCurrent = cuCtxSetCurrent = succeed


def installed(patch):
    fake = FakeGpu()
    properties = types.SimpleNamespace(
        name="fake", major=9, minor=0, multi_processor_count=132, shared_memory_per_block_optin=232448
    )
    load, replay = ctypes.CDLL, recording.Recording.replay

    def allocate(*shape, **options):
        on_gpu = str(options.get("device")).startswith("cuda")
        return fake.allocate(*shape, options["dtype"]) if on_gpu else empty(*shape, **options)

    def counted(*arguments):
        fake.replays += 1
        replay(*arguments)

    patch.setattr(ctypes, "CDLL", lambda name, **more: fake if name == "libcuda.so.1" else load(name, **more))
    patch.setattr(recording.Recording, "replay", counted)
    patch.setattr(kernel, "common_gpu", lambda *_: fake.home)
    patch.setattr(torch, "empty", allocate)
    patch.setattr(torch, "zeros", lambda *shape, **options: allocate(*shape, **options).zero_())
    patch.setattr(torch.Tensor, "is_cuda", True)
    patch.setattr(torch.Tensor, "get_device", lambda _: fake.home)
    patch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    patch.setattr(torch.cuda, "current_device", lambda: fake.current)
    patch.setattr(torch._C, "_cuda_getDevice", lambda: fake.current, raising=False)
    patch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: fake.stream, raising=False)
    # What was made for a real GPU must not meet this one, nor the other way round.
    caches = (gpu._load, gpu.best_target, _launch._operator)
    for cache in caches:
        cache.cache_clear()
    yield fake
    for cache in caches:
        cache.cache_clear()
