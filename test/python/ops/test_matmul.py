import pytest

import tile_opt as t


def test_linear(ops, torch, device, normal, compare):
    """Its two gradients are products with the other transposes."""
    compare(ops.linear, torch.nn.functional.linear, normal(3, 7, 72), normal(40, 72), normal(40))


def test_both_transposed_and_batched(ops, torch, device, normal, compare):
    a, b = normal(2, 40, 24, dtype=torch.float16).mT, normal(1, 72, 40, dtype=torch.float16).mT
    compare(ops.matmul, torch.matmul, a, b, backward=False)


@pytest.mark.parametrize(
    ("target", "variant"),
    [
        ("sm_90a", {"tileN": 256}),
        ("sm_90a", {"tileM": 208}),
        ("sm_90a", {"tileM": 112}),
        ("sm_90a", {"tileM": 48}),
        ("sm_90a", {"tileM": 144, "tileN": 192}),
        ("sm_90a", {"tileN": 160}),
        ("sm_90a", {"tileM": 144, "split-k": 0}),
        ("sm_90a", {"tileN": 256, "split-k": 0}),
        ("sm_90a", {"tileM": 16, "split-k": 0}),
        ("sm_100a", {"tileN": 192}),
        ("sm_100a", {"tileM": 32}),
        ("sm_80", {"stream-k": True}),
    ],
)
def test_variants_that_small_shapes_do_not_choose(ops, torch, normal, compare, forced, target, variant):
    depth = 2056 if "split-k" in variant else 136
    with t.options(target=target), forced("matmul", **variant):
        compare(
            ops.linear,
            torch.nn.functional.linear,
            normal(19, depth),
            normal(56, depth),
            normal(56),
            backward=False,
        )


def test_odd_extents(ops, torch, normal, compare):
    compare(ops.linear, torch.nn.functional.linear, normal(5, 13), normal(11, 13), normal(11))


def test_float32_is_exact(ops, torch, normal, compare):
    compare(
        ops.matmul,
        torch.matmul,
        *(normal(*shape, dtype=torch.float32) for shape in [(9, 20), (20, 12)]),
        backward=False,
    )


@pytest.mark.parametrize(
    "shapes", [[(16,), (16, 8)], [(16,), (2, 16, 8)], [(2, 1, 3, 16), (3, 16, 8)], [(0, 16), (16, 8)]]
)
def test_matmul_broadcasts(ops, torch, normal, compare, shapes):
    compare(ops.matmul, torch.matmul, *(normal(*shape) for shape in shapes), backward=False)


def test_an_empty_sum_is_the_bias(ops, torch, normal):
    bias = normal(40)
    assert torch.equal(ops.linear(normal(21, 0), normal(40, 0), bias), bias.expand(21, 40))


def test_a_weight_gradient_has_the_weight_layout(ops, torch, normal):
    weight = normal(40, 72).requires_grad_()
    [gradient] = torch.autograd.grad(ops.linear(normal(21, 72), weight, normal(40)), weight, normal(21, 40))
    assert gradient.is_contiguous()


def test_autocast(ops, torch, normal, assert_near):
    x, weight, bias = (normal(*shape).float() for shape in [(21, 72), (40, 72), (40,)])
    with torch.autocast("cpu", torch.bfloat16):
        got = ops.linear(x, weight, bias)
    assert got.dtype == torch.bfloat16
    assert_near(got, x.double() @ weight.double().T + bias)
