"""Calling compiled kernels, on the GPU and on the simulator."""
