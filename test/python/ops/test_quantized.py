import pytest

import tile_opt as t

E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def spread(scales, rows, columns, shape):
    return scales.double().repeat_interleave(rows, 0).repeat_interleave(columns, 1)[: shape[0], : shape[1]]


def test_fp8(ops, torch, device, normal, assert_near):
    x, weight, bias = (
        normal(5, 144) * torch.logspace(-2, 2, 5)[:, None].bfloat16(),
        normal(136, 144),
        normal(136),
    )
    weight[128:] *= 8
    parts, exact = [], []
    for matrix, block in ((x, (1, 128)), (weight, (128, 128))):
        values, scales = ops.quantize_fp8(matrix, block)
        steps = spread(scales, *block, matrix.shape)
        assert values.float()[: block[0], :128].abs().max() == 448
        assert ((values.double() * steps - matrix).abs() <= matrix.abs() / 16 + steps / 1024).all()
        parts.append((values, scales))
        exact.append(values.double() * steps)
    (a, a_scale), (b, b_scale) = parts
    got = ops.linear_fp8(a, b, a_scale, b_scale, bias)
    for row, want in zip(got, exact[0] @ exact[1].T + bias, strict=True):
        assert_near(row, want)


def test_int4(ops, torch, device, normal, assert_near):
    x, weight, bias = normal(5, 384), normal(20, 384), normal(20)
    weight[3, :64] = 0
    words, scales = ops.quantize_int4(weight, 64)
    assert torch.equal(scales, (weight.float().unflatten(1, (-1, 64)).abs().amax(2) / 7).bfloat16())
    steps = spread(scales, 1, 64, weight.shape)
    values = (weight.float() / steps.float()).nan_to_num().round()
    assert torch.equal(words, ops.pack_int4(values.int()))
    assert_near(ops.linear_int4(x, words, scales, bias), x.double() @ (values * steps).T + bias)


@pytest.mark.parametrize(
    "variant", [{"tileK": 256}, {"tileN": 256}, {"tileN": 256, "split-k": 0}, {"tileM": 80}]
)
def test_fp8_tiles_with_several_blocks_of_scales(ops, normal, assert_near, forced, variant):
    x, weight = normal(5, 272), normal(300, 272)
    weight[128:256, 128:] *= 8
    with t.options(target="sm_90a"), forced("linear_fp8", **variant):
        (a, a_scale), (b, b_scale) = ops.quantize_fp8(x), ops.quantize_fp8(weight, (128, 128))
        got = ops.linear_fp8(a, b, a_scale, b_scale)
    exact = a.double() * spread(a_scale, 1, 128, a.shape), b.double() * spread(b_scale, 128, 128, b.shape)
    assert_near(got, exact[0] @ exact[1].T)


@pytest.mark.parametrize("group", [32, 128])
@pytest.mark.parametrize(
    "variant", [{"tileM": 8, "slices": 2}, {"tileM": 16, "slices": 2}, {"split-k": 4, "tileM": 8}]
)
def test_int4_with_few_rows(ops, torch, normal, assert_near, forced, variant, group):
    """The last step has one slice and a half."""
    x, values, bias = normal(7, 896), torch.randint(-8, 8, (40, 896), dtype=torch.int8), normal(40)
    scales = normal(40, 896 // group)
    with t.options(target="sm_90a"), forced("linear_int4", **variant):
        got = ops.linear_int4(x, ops.pack_int4(values), scales, bias)
    assert_near(got, x.double() @ (values * spread(scales, 1, group, values.shape)).T + bias)


@pytest.fixture
def dequantize(torch):
    def mxfp4(values, scales):
        codes = torch.stack([values & 15, values >> 4], -1).flatten(1).long()
        numbers = torch.tensor(E2M1 + [-value for value in E2M1], dtype=torch.float64)[codes]
        return numbers * spread((scales.double() - 127).exp2(), 1, 32, codes.shape)

    return mxfp4


def test_mxfp4(ops, torch, device, normal, assert_near, dequantize):
    x, weight = normal(5, 160), normal(24, 160) * torch.logspace(-1, 1, 160).bfloat16()
    values, scales = ops.quantize_mxfp4(weight)
    largest = weight.double().unflatten(1, (-1, 32)).abs().amax(2)
    assert torch.equal(scales.double() - 127, largest.log2().floor() - 2)
    steps = spread((scales.double() - 127).exp2(), 1, 32, weight.shape)
    nearest = (weight.abs()[..., None] - steps[..., None] * torch.tensor(E2M1)).abs().amin(2)
    assert torch.equal((dequantize(values, scales) - weight).abs(), nearest)
    assert_near(ops.linear_mxfp4(x, values, scales), x.double() @ dequantize(values, scales).T)


def test_mxfp4_activations_on_blackwell(ops, normal, assert_near, dequantize):
    with t.options(target="sm_100a"):
        x, weight = ops.quantize_mxfp4(normal(5, 288)), ops.quantize_mxfp4(normal(24, 288))
        got = ops.linear_mxfp4(x[0], *weight, input_scale=x[1])
    assert_near(got, dequantize(*x) @ dequantize(*weight).T)


@pytest.mark.parametrize("bad", ["nan", "inf"])
def test_a_value_that_is_not_finite_shows_in_its_scale(ops, normal, bad):
    weight = normal(2, 128)
    weight[1, 70] = float(bad)
    assert ops.quantize_int4(weight, 64)[1].isnan().tolist() == [[False, False], [False, True]]
    assert (ops.quantize_mxfp4(weight)[1] == 255).nonzero().tolist() == [[1, 2]]
