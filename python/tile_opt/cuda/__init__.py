"""CUDA C++ and PTX on the simulator. `python -m tile_opt.cuda` runs a whole program there."""

from tile_opt.cuda._module import Module, load, tensor_map

__all__ = ["Module", "load", "tensor_map"]
