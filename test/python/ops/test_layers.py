"""Convolution, fused cross-entropy, experts and the gated delta rule."""

import functools

import pytest

import tile_opt as t


@pytest.mark.parametrize(
    "options", [{"padding": "same"}, {"stride": (2, 3), "padding": (1, 2), "dilation": 2}]
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_conv2d(ops, torch, device, normal, compare, options):
    pair = (functools.partial(module.conv2d, **options) for module in (ops, torch.nn.functional))
    x = normal(2, 11, 5, 9).contiguous(memory_format=torch.channels_last)
    y = compare(*pair, x, normal(24, 11, 2, 3), normal(24), backward=False)
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_linear_cross_entropy(ops, torch, device, normal, compare, monkeypatch):
    monkeypatch.setattr("tile_opt.ops._linear_cross_entropy.LOGITS_AT_ONCE", 1)
    target = torch.tensor([0, 269, -100, 256, 255])

    def unfused(x, weight, target):
        return torch.nn.functional.cross_entropy(x @ weight.T, target)

    compare(ops.linear_cross_entropy, unfused, normal(5, 72), normal(270, 72, scale=0.2), target, slack=2)


def test_grouped_mm(ops, torch, normal, compare, forced):
    """With a whole tile, a part of one, an empty group, and rows in no group."""
    ends = [70, 70, 75]

    def each(a, b):
        parts = [a[start:end] @ matrix for start, end, matrix in zip([0, *ends], ends, b, strict=False)]
        return torch.cat([*parts, torch.zeros(5, 24)])

    with forced("grouped_matmul", tileM=64):
        compare(
            functools.partial(ops.grouped_mm, offs=torch.tensor(ends)),
            each,
            normal(80, 16),
            normal(3, 16, 24),
        )


@pytest.fixture
def experts(torch, normal):
    def reference(x, gate_up, down, weights, ids):
        gate, up = torch.einsum("td,tkfd->tkf", x, gate_up[ids]).chunk(2, -1)
        return torch.einsum(
            "tkf,tkdf,tk->td", torch.nn.functional.silu(gate) * up, down[ids], weights * (ids >= 0)
        )

    ids = torch.tensor([[0, 3], [3, 1], [-1, 0], [3, 3], [1, 0]])
    return reference, normal(5, 40), normal(4, 48, 40, scale=0.2), normal(4, 40, 24), normal(5, 2), ids


def test_moe(ops, device, compare, experts):
    compare(ops.moe, *experts, slack=4)


def test_fused_moe(ops, device, compare, experts):
    compare(ops.moe, *experts, backward=False, slack=2)


def test_many_pairs_sort_stably(ops, torch):
    ids = torch.randint(-1, 3, (700, 3), dtype=torch.int32, generator=torch.Generator().manual_seed(0))
    with t.options(checks=False):
        slots, sources, ends = torch.ops.tile_opt.moe_sort(ids, 2)
    order = torch.cat([(ids.flatten() == expert).nonzero()[:, 0] for expert in (0, 1)])
    assert ends.tolist() == [int((ids == 0).sum()), len(order)]
    assert sources[: len(order)].tolist() == (order // 3).tolist()
    assert slots.flatten()[order].tolist() == list(range(len(order)))
    assert (slots[(ids < 0) | (ids > 1)] == -1).all()


def test_gated_delta_rule(ops, torch, device, normal, assert_near):
    q, k, v = normal(1, 70, 1, 40), normal(1, 70, 1, 40, scale=40**-0.5 * 0.8), normal(1, 70, 1, 24)
    g, beta, state = -torch.rand(1, 70, 1) / 20, torch.rand(1, 70, 1), normal(1, 1, 40, 24)
    got, last = ops.gated_delta_rule(q, k, v, g, beta, initial_state=state, output_final_state=True)
    state, want = state[0, 0].double(), []
    for query, key, value, decay, strength in zip(
        *(x[0, :, 0].double() for x in (q, k, v, g, beta)), strict=True
    ):
        state = state * decay.exp()
        state = state + strength * key.outer(value - key @ state)
        want.append(query @ state * 40**-0.5)
    assert_near(got[0, :, 0], torch.stack(want), slack=2)
    assert_near(last[0, 0], state, torch.bfloat16, slack=2)
