"""CUDA C++ on the simulator."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import tile_opt as t
import tile_opt.cuda


@pytest.fixture(autouse=True)
def cuda_headers(oracle):
    oracle("nvidia.cu13.cccl")


@pytest.fixture
def run_program(root, tmp_path):
    def run(*arguments):
        env = {**os.environ, "PYTHONPATH": str(root / "python")}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    return run


def test_the_manual(root, tmp_path, run_python, run_program):
    page = (root / "docs/simulate-cuda.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)[^\n]*\n(.*?)^```", page, re.S | re.M))
    (tmp_path / "normalize.cu").write_text(blocks["cuda"])
    run_python(blocks["python"])
    done = run_program(*shlex.split(blocks["sh"])[1:])
    assert (done.returncode, done.stdout, done.stderr) == (0, "1/128\n", "")


def test_a_program_keeps_its_variables_and_ends_at_a_fault(tmp_path, run_program):
    (tmp_path / "count.cu").write_text("""#include <cstdio>
__device__ int counts[2] = {10, 20};
__constant__ int step;
__global__ void count(int *out) { counts[0] += step; *out = counts[1]; }
int main(int, char **words) {
  int *out, value = atoi(words[1]);
  cudaMalloc(&out, 4);
  cudaMemcpyToSymbol(step, &value, 4);
  count<<<1, 1>>>(out);
  count<<<1, 1>>>(out);
  cudaMemcpyFromSymbol(&value, counts, 4);
  printf("%d %d\\n", value, cudaMemset(out, 0, 8));
  cudaFree(out);
  count<<<1, 1>>>(out);
  printf("not reached");
}""")
    done = run_program("-m", "tile_opt.cuda", "count.cu", "--", "3")
    assert (done.returncode, done.stdout) == (1, "16 1\n")
    assert re.search(
        r"cudaMemset goes past.*count.cu:4:\d+: error: .*is in no global buffer", done.stderr, re.S
    )


def test_arguments(tmp_path, torch):
    (tmp_path / "rows.cu").write_text("""#include <cuda.h>
struct View { char step; float *data; };
template <int N> __global__ void scale(View view, float factor, int *absent) {
  if (!absent) view.data[threadIdx.x * view.step] *= factor * N;
}
template __global__ void scale<1>(View, float, int *);
template __global__ void scale<2>(View, float, int *);
__global__ void follow(float ***table) { ***table = 7; }
__global__ void store(const __grid_constant__ CUtensorMap map, int row) {
  __shared__ alignas(128) float tile[8];
  for (int i = 0; i < 8; i++) tile[i] = i;
  asm volatile("fence.proxy.async; cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {4, %1}], [%2];"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
               :: "l"(&map), "r"(row), "r"((int)__cvta_generic_to_shared(tile)) : "memory");
}""")
    module, x = tile_opt.cuda.load(tmp_path / "rows.cu"), np.ones((3, 8), np.float32)
    with t.simulate():
        module["store"](tile_opt.cuda.tensor_map(x, (2, 4)), 1, grid=1, block=1)
        module["_Z5scaleILi2EEv4ViewfPi"]((np.int8(4), x[2]), 3, None, grid=1, block=2)
        assert x[1:].tolist() == [[1, 1, 1, 1, 0, 1, 2, 3], [6, 1, 1, 1, 24, 5, 6, 7]]
        last = torch.zeros(1)
        inner = torch.tensor([last.data_ptr()])
        module["follow"](torch.tensor([inner.data_ptr()]), grid=1, block=1)
        assert last == 7
        for name, arguments, message in [
            ("scale", (), "names 2 kernels"),
            ("store", (x,), "takes 2 arguments"),
            ("store", (x, 1.5), "must fit a .u32"),
            ("store", (x, 1), "has 128 bytes, but the launch gives 8"),
            ("store", ((1, x), 1), "needs a type such as"),
        ]:
            with pytest.raises(t.Error, match=message):
                module[name](*arguments, grid=1, block=1)
