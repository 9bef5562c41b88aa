"""Other compilers' kernels on the simulator. Each runs in a process of its own, from a file of its own."""

import re

import pytest

import tile_opt as t

TRITON = """
import pytest, torch, triton, triton.language as tl, tile_opt as t
from triton.tools.tensor_descriptor import TensorDescriptor
"""


@pytest.mark.parametrize(
    ("page", "package"), [("triton", "triton"), ("tilelang", "tilelang"), ("cutedsl", "cutlass")]
)
def test_the_manual(root, tmp_path, run_python, oracle, page, package):
    oracle(package)
    blocks = re.findall(
        r"^```python\n(.*?)^```", (root / f"docs/simulate-{page}.md").read_text(), re.S | re.M
    )
    assert blocks
    # Triton's cache would name the file of an earlier run.
    run_python("\n".join(blocks), TRITON_CACHE_DIR=str(tmp_path))


def test_triton_descriptors_made_on_the_host_and_on_the_device(run_python, oracle):
    oracle("triton")
    run_python(
        TRITON
        + """
@triton.autotune([triton.Config({"K": k}) for k in (3, 64)], key=[])
@triton.jit
def gemm(a, B, C, scale, K: tl.constexpr):
    tl.static_assert(K == 64)
    b = tl.make_tensor_descriptor(B, [64, 64], [64, 1], [K, 64])
    i = tl.arange(0, 64)
    tl.store(C + 64 * i[:, None] + i, scale * tl.dot(a.load([0, 0]), b.load([0, 0])))

triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
a, b = torch.randn(2, 64, 64).half()
for target in ("sm_80", "sm_90a", "sm_100a"):
    c = torch.zeros(64, 64)
    with t.simulate(target):
        compiled = gemm[(1,)](TensorDescriptor.from_tensor(a, [64, 64]), b, c, 0.5)
    assert f".target {target}" in compiled.asm["ptx"]
    torch.testing.assert_close(c, a.float() @ b.float() / 2, atol=1e-4, rtol=1e-4)
"""
    )


def test_views_aliases_and_tables_of_pointers(run_python, oracle, tmp_path):
    oracle("triton")
    run_python(
        TRITON
        + """
@triton.jit
def gather(Table, Y, offset):
    i = tl.program_id(0)
    tl.store(Y + i, tl.load(tl.load(Table + i).to(tl.pointer_type(tl.float32)) + offset))

x, y = torch.arange(4.0), torch.arange(10.0, 18.0)
table = torch.tensor([x.data_ptr(), y.data_ptr()])
with t.simulate():
    gather[(2,)](table, y[5:], 3)
    assert y.tolist() == [10, 11, 12, 13, 14, 3, 13, 17]
    with pytest.raises(t.SimulationError, match="outside global buffer") as caught:
        gather[(2,)](table, y, 4)
    assert "tl.store(Y + i" in str(caught.value).splitlines()[1]
    assert y[0] == 10
""",
        TRITON_CACHE_DIR=str(tmp_path),
    )


def test_a_suite_that_asks_for_cuda(run_python, oracle, tmp_path):
    oracle("triton")
    (tmp_path / "test_mine.py").write_text(
        TRITON
        + """
pytestmark = pytest.mark.skipif(torch.cuda.get_device_capability() != (10, 0), reason="needs Blackwell")

from triton._C.libtriton import nvidia
assert nvidia.cublas.CublasLt(torch.empty(1024, device="cuda", dtype=torch.uint8)) is None

@triton.jit
def count(Y, stride):
    tl.store(Y + stride * tl.program_id(0), tl.program_id(0))

@pytest.mark.parametrize("stride", [2, 0])
def test_count(stride):
    y = torch.zeros(4, device="cuda")
    assert y.is_cuda
    count[(2,)](y, stride)
    assert y.cpu().sum() == 1
"""
    )
    output = run_python(
        "import pytest\npytest.main(['-p', 'tile_opt.pytest_plugin', '--simulate=sm_100a', 'test_mine.py'])"
    )
    assert "1 failed, 1 passed" in output and "error: race" in output


def test_tilelang_with_tma_a_dynamic_shape_and_its_autotuner(run_python, oracle):
    oracle("tilelang")
    run_python("""
import pytest, tilelang, tilelang.language as T, torch, tile_opt as t
M = T.dynamic("M")

@T.prim_func
def gemm(a: T.Tensor((M, 128), "float16"), b: T.Tensor((128, 64), "float16"), s: T.float32,
         c: T.Tensor((M, 64), "float32")):
    with T.Kernel(T.ceildiv(M, 64), threads=128) as m:
        left, right = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
        total = T.alloc_fragment((64, 64), "float32")
        T.fill(total, s)
        for k in T.Pipelined(2, num_stages=2):
            T.copy(a[m * 64, k * 64], left)
            T.copy(b[k * 64, 0], right)
            T.gemm(left, right, total)
        T.copy(total, c[m * 64, 0])

a, b = torch.randn(100, 128).half(), torch.randn(128, 64).half()
with t.simulate():
    kernel = tilelang.compile(gemm, out_idx=-1)
    assert "tma_load" in kernel.get_kernel_source()
    torch.testing.assert_close(kernel(a, b, 2.5), a.float() @ b.float() + 2.5, atol=1e-3, rtol=1e-3)
    with pytest.raises(t.LaunchError, match="'b' must have the shape"):
        kernel(a, a, 0)

    @tilelang.autotune(configs=[{"n": 1 << 17}, {"n": 64}, {"n": 32}])
    @tilelang.jit(out_idx=-1)
    def reverse(n=0):
        @T.prim_func
        def kernel(x: T.Tensor((32,), "float32"), y: T.Tensor((32,), "float32")):
            with T.Kernel(1, threads=32):
                staged = T.alloc_shared((n,), "float32")
                for i in T.Parallel(32):
                    staged[i * (n // 32)] = x[i]
                for i in T.Parallel(32):
                    y[i] = staged[(31 - i) * (n // 32)]
        return kernel

    tuned = reverse()
    assert tuned.config == {"n": 64}
    tuned.get_profiler().assert_allclose(lambda x: x.flip(0))
    assert str(tuned.get_profiler().do_bench()) == "nan"
with pytest.raises(t.UsageError, match="runs only there"):
    kernel(a, b, 0)
""")


def test_cutedsl_through_tvm_ffi(run_python, oracle):
    oracle("cutlass")
    oracle("tvm_ffi")
    run_python("""
import cutlass, cutlass.cute as cute, pytest, torch, tile_opt as t

@cute.kernel
def kernel(y, stride):
    y[cute.arch.block_idx()[0] * stride] = cute.arch.block_idx_in_cluster()

@cute.jit
def ranks(y, stride: cutlass.Int32, stream):
    kernel(y, stride).launch(grid=[4, 1, 1], block=[1, 1, 1], cluster=[2, 1, 1], stream=stream)

with t.simulate():
    fake = cute.runtime.make_fake_compact_tensor(cutlass.Int32, (4,))
    stream = cute.runtime.make_fake_stream(use_tvm_ffi_env_stream=True)
    compiled = cute.compile(ranks, fake, 1, stream, options="--enable-tvm-ffi")
    y = torch.full((4,), 7, dtype=torch.int32)
    compiled(y, 1)
    assert y.tolist() == [0, 1, 0, 1]
    with pytest.raises(t.SimulationError, match="race"):
        compiled(y, 0)
""")


@pytest.mark.parametrize(
    "settings",
    [
        {"target": "sm_75"},
        {"target": 90},
        {"sms": 0},
        {"sms": "4"},
        {"seed": "1"},
        {"switches": {"warp-sync": "no"}},
        {"switches": "warp-sync"},
    ],
)
def test_wrong_settings(settings):
    with pytest.raises(t.UsageError, match="must be"), t.simulate(**settings):
        pass
