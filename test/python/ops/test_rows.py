import pytest

import tile_opt as t


@pytest.fixture
def F(torch):
    return torch.nn.functional


@pytest.fixture(params=["matrix", "flat"])
def odd_rows(request, monkeypatch):
    """Rows of an odd width in both layouts. Unasked, only rows too wide for a quick test are flat."""
    if request.param == "flat":
        monkeypatch.setattr("tile_opt.ops._layouts._WIDEST_IN_NARROW_ACCESSES", 255)


def both(ops, F, name, *options, **keywords):
    return [
        lambda x, *rest, module=module: getattr(module, name)(x, *options, *rest, **keywords)
        for module in (ops, F)
    ]


@pytest.mark.usefixtures("odd_rows")
def test_softmax(ops, F, device, normal, compare):
    compare(*both(ops, F, "softmax", -1), normal(3, 301), slack=2)


def test_rms_norm(ops, F, device, normal, compare):
    compare(*both(ops, F, "rms_norm", [200], eps=1e-3), normal(3, 7, 200), normal(200))


@pytest.mark.usefixtures("odd_rows")
def test_few_odd_rows(ops, F, device, normal, compare):
    compare(*both(ops, F, "layer_norm", [301]), normal(5, 301) + 3, normal(301), normal(301))


@pytest.mark.usefixtures("odd_rows")
def test_layer_norm(ops, F, device, normal, compare):
    compare(*both(ops, F, "layer_norm", [7, 43]), normal(33, 7, 43) + 3, normal(7, 43), normal(7, 43))


@pytest.mark.usefixtures("odd_rows")
def test_cross_entropy(ops, F, torch, device, normal, compare):
    compare(ops.cross_entropy, F.cross_entropy, normal(5, 301, scale=3), torch.tensor([0, 300, -100, 7, 296]))


@pytest.mark.parametrize(("target", "split"), [("sm_90a", "cluster"), ("sm_80", "grids")])
@pytest.mark.usefixtures("odd_rows")
def test_rows_split_over_ctas(ops, F, torch, normal, compare, forced, target, split):
    """A large mean and a mask over whole pieces trip the simple ways to combine the pieces."""
    x = normal(2, 4133, dtype=torch.float32)
    with t.options(target=target):
        with forced("softmax_forward", split=split):
            hidden = torch.arange(4133) < 4110
            compare(*both(ops, F, "softmax", -1), (x - 200).masked_fill(hidden, -torch.inf), backward=False)
        with forced("norm_forward", split=split):
            compare(*both(ops, F, "layer_norm", [4133]), x + 100, backward=False, slack=16)


@pytest.mark.parametrize(
    ("rows", "width", "ctas"), [(133, 200, 0), (133, 200, 4), (35, 301, 8), (35, 301, 0)]
)
def test_sums_of_columns_beside_the_rows_or_in_their_loop(
    ops, F, normal, compare, forced, monkeypatch, rows, width, ctas
):
    # So that the odd width is flat, as it is with many wide rows.
    monkeypatch.setattr("tile_opt.ops._layouts._WIDEST_IN_NARROW_ACCESSES", 255)
    monkeypatch.setattr("tile_opt.ops._layouts._MOST_ELEMENTS_IN_ONE_GRID", 0)
    with t.options(target="sm_90a", sms=1), forced("norm_backward", ctasPerSm=ctas, tileColumns=512):
        compare(*both(ops, F, "layer_norm", [width]), normal(rows, width) + 3, normal(width), normal(width))


@pytest.mark.parametrize(("rows", "width"), [(9, 301), (70, 301), (2, 12013)])
@pytest.mark.usefixtures("odd_rows")
def test_few_rows_of_an_odd_width_take_one_launch_backward(ops, normal, rows, width):
    from tile_opt.ops._launch import intercepted

    loss = ops.rms_norm(normal(rows, width).requires_grad_(), [width], normal(width).requires_grad_()).sum()
    launches = []
    with intercepted(launches.append):
        loss.backward()
    [(kernel, arguments)] = [launch.bound() for launch in launches]
    assert kernel.ptx(*arguments).count(".entry") == 1


@pytest.mark.usefixtures("odd_rows")
def test_a_row_that_runs_ahead_does_not_see_the_next(ops, F, torch, normal, assert_near, forced):
    x, weight = normal(19, 1001), normal(1001)
    x[1::2] = torch.nan
    with t.options(target="sm_90a", sms=1), forced("norm_forward", ctasPerSm=4):
        got = ops.rms_norm(x, [1001], weight, 1e-5)
    assert_near(got[::2], F.rms_norm(x[::2].double(), [1001], weight.double(), 1e-5))


def test_wide_odd_rows_are_flat(ops, F, device, normal, compare):
    from tile_opt.ops._layouts import rows_layout

    assert ["flat" in rows_layout(x=normal(2, width))[0] for width in (16383, 16385, 16392)] == [
        False,
        True,
        False,
    ]
    compare(*both(ops, F, "softmax", -1), normal(2, 16385), slack=2)


def test_wide_rows_backward(ops, F, torch, normal, compare, forced):
    with t.options(target="sm_100a"):
        with forced("norm_backward", split="cluster"):
            compare(
                *both(ops, F, "rms_norm", [3080], eps=1e-5),
                normal(2, 3080),
                normal(3080, dtype=torch.float32),
            )
        with forced("cross_entropy_forward", split="grids"):
            smoothed = both(ops, F, "cross_entropy", label_smoothing=0.2, reduction="sum")
            compare(*smoothed, normal(2, 8200, dtype=torch.float32), torch.tensor([8199, 3]))


def test_other_axes(ops, F, torch, normal, compare):
    x = normal(2, 5, 3, dtype=torch.float32)
    compare(*both(ops, F, "softmax", 1), x)
    target = torch.tensor([[0, 4, 2], [1, 2, 3]])
    compare(*both(ops, F, "cross_entropy", ignore_index=2, reduction="none"), x, target)


def test_default_epsilon_is_pytorchs(ops, F, normal, assert_near):
    x, weight = normal(21, 200, scale=1e-3), normal(200)
    assert_near(ops.rms_norm(x, [200], weight), F.rms_norm(x, [200], weight).double(), slack=2)


@pytest.mark.usefixtures("odd_rows")
def test_losses_that_are_not_numbers(ops, torch, normal):
    x = normal(5, 301).requires_grad_()
    assert ops.cross_entropy(x, torch.full([5], -100)).isnan()
    loss = ops.cross_entropy(x, torch.tensor([1, 301, 2, (1 << 32) + 1, -1]))
    loss.backward()
    assert loss.isnan() and x.grad.isnan().all(1).tolist() == [False, True, False, True, True]


def test_no_rows(ops, torch, normal):
    weight = normal(200).requires_grad_()
    ops.rms_norm(normal(0, 200), [200], weight).sum().backward()
    assert torch.equal(weight.grad, torch.zeros_like(weight))


def test_swiglu(ops, F, device, normal, compare):
    compare(ops.swiglu, lambda x: F.silu(x[..., :264]) * x[..., 264:], normal(3, 3, 528, scale=3))


def test_swiglu_of_two(ops, F, normal, compare):
    compare(ops.swiglu, lambda gate, up: F.silu(gate) * up, normal(9, 13, scale=50), normal(13, 9).T)


def rotation(torch, angles, interleaved):
    def rotate(x):
        pairs = x.unflatten(-1, (-1, 2)) if interleaved else x.unflatten(-1, (2, -1)).mT
        turned = torch.view_as_real(torch.view_as_complex(pairs.contiguous()) * (1j * angles.double()).exp())
        return (turned if interleaved else turned.mT).flatten(-2)

    return rotate


def test_rope(ops, torch, device, normal, compare):
    angles = normal(5, 24, dtype=torch.float32)
    x = normal(2, 5, 9, 48).transpose(1, 2)
    y = compare(lambda x: ops.rope(x, angles.cos(), angles.sin()), rotation(torch, angles, False), x)
    assert y.stride() == x.stride()


def test_interleaved_rope_with_positions_for_each_sequence(ops, torch, normal, compare):
    angles = normal(2, 3, 10, dtype=torch.float32)
    reference = rotation(torch, angles[:, None], True)
    compare(
        lambda x: ops.rope(x, angles.cos(), angles.sin(), interleaved=True), reference, normal(2, 2, 3, 20)
    )
