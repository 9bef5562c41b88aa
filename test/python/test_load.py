import numpy as np
import pytest

import tile_opt as t
from tile_opt._runtime.loaded import load_from_library

SCALE = """
func.func @scale(%X: memref<?xf32>, %Y: memref<?xf32>, %by: f32) {
  %n = tile.shape %X
  tile.grid (%i) to (%n) step (128) warps(1) {
    %x = tile.load %X[%i] : tensor<128xf32>
    %factor = tile.splat %by : tensor<128xf32>
    %y = arith.mulf %x, %factor : tensor<128xf32>
    tile.store %y to %Y[%i]
  }
  return
}
"""


@pytest.mark.parametrize("view", [slice(None), slice(1, None), slice(None, None, -1), slice(0, 0)])
def test_text_runs_on_arrays(view):
    x, y = np.arange(300, dtype=np.float32), np.zeros(300, np.float32)
    want = y.copy()
    want[view] = x[view] * 2.5
    t.load(SCALE)(x[view], y[view], 2.5)
    np.testing.assert_array_equal(y, want)


def test_file_runs_on_tensors_and_bumps_their_version(torch, root):
    a, b = (torch.randn(rows, 72, dtype=torch.bfloat16) for rows in (40, 56))
    c = torch.zeros(40, 56, dtype=torch.bfloat16)
    with t.options(target="sm_80"):
        t.load(root / "examples/gemm.mlir")(a, b, c)
    torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=0.01, atol=0.01)
    assert (a._version, c._version) == (0, 1)


def test_file_as_windows_saves_it(tmp_path):
    (tmp_path / "scale.mlir").write_bytes(SCALE.replace("\n", "\r\n").encode("utf-8-sig"))
    x = np.ones(4, np.float32)
    assert t.load(tmp_path / "scale.mlir").ir(x, x.copy(), 1.0) == t.load(SCALE).ir(x, x.copy(), 1.0)
    with pytest.raises(t.UsageError, match="cannot read 'missing.mlir': No such file"):
        t.load("missing.mlir")


def test_options_choose_the_target():
    x = np.ones(4, np.float32)
    with t.options(target="sm_120"):
        assert ".target sm_120" in t.load(SCALE).ptx(x, x.copy(), 1.0)
    assert ".target sm_90a" in t.load(SCALE).ptx(x, x.copy(), 1.0)
    with t.options(target="sm_91a"), pytest.raises(t.UsageError, match="did you mean 'sm_90a'"):
        t.load(SCALE)(x, x.copy(), 1.0)


def test_errors_quote_the_text():
    with pytest.raises(t.CompileError) as caught:
        t.load(SCALE.replace("%x, %factor", "%x, %fakter"))
    first, quoted, caret = str(caught.value).split("\n")[:3]
    assert first.startswith("<source>:7:25: error:")
    assert quoted[caret.index("^") :].startswith("%fakter")


def test_a_race_is_raised_and_changes_nothing():
    y = np.zeros(128, np.float32)
    with pytest.raises(t.SimulationError, match=r"<source>:8:5: error: .*\n +tile.store"):
        t.load(SCALE.replace("%Y[%i]", "%Y[0]"))(np.arange(256, dtype=np.float32), y, 1.0)
    assert not y.any()


def test_wrong_arguments_are_named():
    scale, x = t.load(SCALE), np.ones(4, np.float32)
    with pytest.raises(t.LaunchError, match="argument 'Y' must have element type f32"):
        scale(x, np.ones(4), 1.0)
    with pytest.raises(t.LaunchError, match="argument 'Y' is written, so it may not overlap"):
        scale(x, x, 1.0)
    with pytest.raises(t.LaunchError, match="argument 'X' must be a tensor, an array or a number"):
        scale([1.0], x, 1.0)


def test_library_kernels_are_built_by_the_compiler():
    x, y = np.arange(15, dtype=np.float16).reshape(3, 5), np.zeros((5, 3), np.float16)
    load_from_library("transpose", {"type": "f16", "align": 2})(x, y)
    np.testing.assert_array_equal(y, x.T)


WITHOUT_TENSORS = """
func.func @greet(%n: i32) {
  tile.grid (%i) to (2) step (1) warps(1) {
    tile.print "%d\\n", %n
  }
  return
}
"""


def test_a_kernel_without_tensors_runs_on_the_gpu_unless_it_is_for_another_chip(
    torch, fake_gpu, monkeypatch, capfd
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    kernel = t.load(WITHOUT_TENSORS)
    [launch], _ = fake_gpu.launches(kernel, 7)
    assert launch["shape"][0] == 2 and capfd.readouterr().out == ""
    with t.options(target="sm_100a"):
        assert fake_gpu.launches(kernel, 7) == ([], [])
    assert capfd.readouterr().out.count("7") == 2
