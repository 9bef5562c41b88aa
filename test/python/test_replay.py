"""Calls that replay a recording send the driver what the host code would have sent."""

import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

import tile_opt as t


@pytest.fixture
def axpy():
    @t.jit
    def axpy(X, Y, alpha, shift):
        for i in t.grid(X.shape[0], step=64, warps=1):
            Y[i : i + 64] += alpha * X[i + shift : i + shift + 64]

    return axpy


@pytest.fixture
def check(fake_gpu):
    def check(kernel, *values, replays=True):
        before = fake_gpu.replays
        got = fake_gpu.launches(kernel, *values)
        assert fake_gpu.replays - before == replays
        assert got == fake_gpu.expected(kernel, *values)
        return got

    return check


@pytest.fixture
def warm(check):
    """The second call is recorded."""
    return lambda kernel, *values: [check(kernel, *values, replays=False) for _ in range(2)]


def holds(launch, code, value):
    return any(parameter.startswith(struct.pack(code, value)) for parameter in launch["parameters"])


def test_new_addresses_and_streams(torch, fake_gpu, axpy, warm, check):
    x, y, z = torch.zeros(3, 1000)
    warm(axpy, x, y, 2.0, 3)
    fake_gpu.stream = 1 << 40
    [launch], _ = check(axpy, z, x, 2.0, 3)
    assert holds(launch, "Q", z.data_ptr()) and not holds(launch, "Q", y.data_ptr())
    assert (launch["shape"][0], launch["stream"]) == (16, 1 << 40)


def test_new_shapes_and_scalars(torch, axpy, warm, check):
    x, y = torch.zeros(2, 1000)
    calls = [(x, y, alpha, 3) for alpha in (2.0, 0.0, -0.0, 2, True)]
    calls += [(x, y, 2.0, 4), (x, y, 2.0, 1 << 40), (x[:500], y[:500], 2.0, 3), (x[1:501], y[:500], 2.0, 3)]
    calls += [(y, y, 2.0, 3)]
    for call in calls:
        warm(axpy, *call)
    for call in calls:
        check(axpy, *call)


def test_versions_count_replays_too(torch, fake_gpu, axpy):
    x, y = torch.zeros(100), torch.zeros(100)
    before = x._version, y._version
    for _ in range(5):
        axpy(x, y, 1.0, 0)
    assert (x._version - before[0], y._version - before[1], fake_gpu.replays) == (0, 5, 3)


@pytest.mark.parametrize(("distance", "overlaps"), [(-100, False), (-96, True), (96, True), (100, False)])
def test_an_overlap_is_still_refused(torch, axpy, warm, check, distance, overlaps):
    memory = torch.zeros(400)
    x, y = memory[100:200], memory[100 + distance : 200 + distance]
    warm(axpy, x, memory[300:], 1.0, 0)
    if overlaps:
        with pytest.raises(ValueError, match="argument 'Y' is written, so it may not overlap argument 'X'"):
            axpy(x, y, 1.0, 0)
    else:
        check(axpy, x, y, 1.0, 0)


def test_workspaces_in_a_host_loop(torch, fake_gpu, warm, check):
    @t.jit
    def smooth(X, rounds):
        other = t.empty(X.shape[0], X.dtype)
        for _ in range(rounds):
            for i in t.grid(X.shape[0], step=64, warps=1):
                other[i : i + 64] = X[i : i + 64] + X[i - 1 : i + 63]
            for i in t.grid(X.shape[0], step=64, warps=1):
                X[i : i + 64] = other[i : i + 64]

    x, y = torch.zeros(2, 300)
    warm(smooth, x, 3)
    fake_gpu.move_workspaces(5)
    launches, sizes = check(smooth, y, 3)
    assert (len(launches), sizes) == (6, [1200])
    assert all(holds(launch, "Q", fake_gpu.workspaces[0].data_ptr()) for launch in launches)


@pytest.fixture
def gemm(root):
    return t.load(root / "examples/gemm.mlir")


def test_tensor_maps_follow_their_tensors(torch, gemm, warm, check):
    old, new = torch.zeros(2, 3, 128, 128, dtype=torch.bfloat16)
    warm(gemm, *old)
    [launch], _ = check(gemm, *new)
    assert all(holds(launch, "Q", tensor.data_ptr()) for tensor in new)


def test_the_map_of_an_empty_tensor_is_never_replayed(torch, gemm, warm, check):
    a, b, c = (torch.zeros(8, width, dtype=torch.bfloat16) for width in (0, 0, 8))
    warm(gemm, a, b, c)
    [launch], _ = check(gemm, a, b, c, replays=False)
    assert launch["cleared"] == [0, 1]


def test_threads_share_a_recording(torch, fake_gpu, axpy, warm, check):
    tensors = torch.zeros(4, 2, 1000)
    warm(axpy, *tensors[0], 1.0, 0)

    def work(thread):
        fake_gpu.stream = thread + 1
        expected = fake_gpu.expected(axpy, *tensors[thread], 1.0, 0)
        same = [fake_gpu.launches(axpy, *tensors[thread], 1.0, 0) == expected for _ in range(2000)]
        return all(same) and fake_gpu.replays >= 2000

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_a_device_that_is_not_current(torch, fake_gpu, axpy, warm, check):
    x, y = torch.zeros(2, 1000)
    warm(axpy, x, y, 1.0, 0)
    fake_gpu.home = 1
    warm(axpy, x, y, 1.0, 0)
    [launch], _ = check(axpy, x, y, 1.0, 0, replays=False)
    assert launch["device"] == 1
    fake_gpu.current = 1
    check(axpy, x, y, 1.0, 0)


def test_a_grid_barrier_gets_a_cleared_counter(torch, fake_gpu, warm, check):
    @t.jit
    def rotate(X, Y):
        for i in t.grid(X.shape[0], step=64, warps=1):
            X[i : i + 64] += 1
            t.grid_sync()
            Y[i : i + 64] = X[i + 1 : i + 65]

    x, y = torch.zeros(2, 128)
    warm(rotate, x, y)
    fake_gpu.move_workspaces(3)
    [launch], _ = check(rotate, y, x)
    assert launch["cleared"] == [0] and (2, 1) in launch["attributes"]


FILL = """
func.func @fill(%X: memref<?xi64> {{tile.align = 64}}) {{
  {host}
  tile.grid (%i) to (1) step (1) warps(1) {{
    tile.set %value to %X[%i]
  }}
  return
}}
"""


def test_a_wide_alignment_is_still_required(torch, warm, check):
    fill = t.load(FILL.format(host="%value = launch.address %X align(64) : i64"))
    x = torch.zeros(32, dtype=torch.int64)
    warm(fill, x[:8])
    check(fill, x[8:16])
    with pytest.raises(ValueError, match="argument 'X' must be aligned to 64 bytes"):
        fill(x[2:10])


@pytest.mark.parametrize(
    "use",
    [
        "%value = arith.addi %address, %one : i64",
        "%is = arith.cmpi eq, %address, %one : i64\n%value = arith.extui %is : i1 to i64",
        "launch.clear %X\n%value = arith.constant 2 : i64",
    ],
)
def test_host_code_that_needs_the_tensor_runs_each_time(torch, warm, check, use):
    host = f"%one = arith.constant 1 : i64\n%address = launch.address %X align(64) : i64\n{use}"
    fill, x = t.load(FILL.format(host=host)), torch.zeros(16, dtype=torch.int64)
    warm(fill, x[:8])
    check(fill, x[8:], replays=False)
