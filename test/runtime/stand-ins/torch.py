"""The little of PyTorch that a launcher touches, over made-up addresses."""

import math
import os
from collections import namedtuple
from types import SimpleNamespace

dtype = namedtuple("dtype", "name itemsize")
float32, bfloat16, uint8 = dtype("float32", 4), dtype("bfloat16", 2), dtype("uint8", 1)
WORKSPACE = 0x7000000


class Tensor:
    is_cuda = True

    def __init__(self, dtype, shape, strides, address):
        self.dtype, self.shape, self.strides, self.address = dtype, tuple(shape), tuple(strides), address

    def get_device(self):
        return 0

    def stride(self):
        return self.strides

    def data_ptr(self):
        return self.address

    def view(self, _):
        return self

    def zero_(self):
        print("clear", math.prod(self.shape) * self.dtype.itemsize, flush=True)
        return self


def empty(shape, dtype, device):
    return Tensor(dtype, shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], WORKSPACE)


def zeros(count, dtype, device):
    return empty([count], dtype, device).zero_()


major, minor = divmod(int(os.environ.get("CAPABILITY", "90")), 10)
properties = SimpleNamespace(name="stand-in", major=major, minor=minor, multi_processor_count=7)
cuda = SimpleNamespace(current_device=lambda: 0, get_device_properties=lambda index: properties)
_C = SimpleNamespace(_cuda_getDevice=lambda: 0, _cuda_getCurrentRawStream=lambda index: 0)
