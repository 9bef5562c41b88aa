"""Calls, refusals and the command, in TileLang programs of our own, on the simulator."""

import os
import re
import subprocess
import sys

import pytest

import tile_opt as t

from .prelude import T, compile, torch


def test_the_manual(root, run_python):
    run_python(
        re.search(r"^```python\n(.*?)^```", (root / "docs/from-tilelang.md").read_text(), re.S | re.M)[1]
    )


def test_one_tensor_may_be_both_input_and_output():
    @T.prim_func
    def scale(
        X: T.Tensor((50,), "float32"), Unused: T.Tensor((3,), "float32"), Y: T.Tensor((50,), "float32")
    ):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(50):
                Y[i] = X[i] * 3

    kernel, x, y = compile(scale), torch.ones(50), torch.zeros(50)
    kernel(x, None, y)
    kernel(y, None, y)
    assert x.tolist() == [1] * 50 and y.tolist() == [9] * 50


def test_what_has_no_counterpart_is_refused_by_name_and_place():
    @T.prim_func
    def external(X: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            T.call_extern("handle", "my_device_function", T.access_ptr(X, "w"))

    with pytest.raises(t.CompileError, match="of 'my_device_function' has no counterpart") as caught:
        compile(external)
    assert 'T.call_extern("handle", "my_device_function"' in str(caught.value)
    with pytest.raises(t.UsageError, match="only for NVIDIA GPUs, but the target is 'hip'"):
        compile(external, target="hip")


SCRIPT = """
import sys, tilelang, tilelang.language as T, torch

tilelang.lower = tilelang.engine.lower = None

@tilelang.autotune(configs=[{"block": 48}, {"block": 32}], ref_prog=lambda x: x * 2)
@tilelang.jit(out_idx=-1)
def double(n, block=16):
    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(n // block, threads=32) as b:
            for i in T.Parallel(block):
                Y[b * block + i] = X[b * block + i] * (2 if block == 32 else 3)
    return main

@tilelang.jit
def eager(X):
    n = T.const("n")
    X: T.Tensor((n,), "float32")
    Y = T.empty((n,), "float32")
    with T.Kernel(1, threads=32):
        T.copy(X, Y)
        if n == 7:
            T.rng_init(1)
    return Y

kernel = double(int(sys.argv[1]))
kernel.get_profiler().assert_allclose(lambda x: x * 2)
print(kernel.config, kernel.get_profiler().do_bench(), eager(torch.ones(2, device="cuda")).tolist())
eager(torch.ones(7, device="cuda"))
"""


def test_the_command_routes_jit_the_profiler_and_the_autotuner(tmp_path, root):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "tile_opt.tilelang", "--simulate", "script.py", "96"]
    environment = {**os.environ, "PYTHONPATH": str(root / "python")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "{'block': 32} nan [1.0, 1.0]" in done.stdout, done.stderr
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search(r"script.py:\d+:1: error: T.rng_init has no counterpart", done.stderr)
