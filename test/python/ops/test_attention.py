import functools
import itertools

import pytest

import tile_opt as t


@pytest.fixture
def reference(torch):
    def attend(q, k, v, is_causal=False, scale=None, window=(None, None), softcap=None, align_ends=False):
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
        scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
        if softcap:
            scores = softcap * (scores / softcap).tanh()
        queries, keys = scores.shape[-2:]
        ahead = torch.arange(keys) - torch.arange(queries)[:, None] - (keys - queries) * align_ends
        left, right = (torch.inf if side is None else side for side in window)
        weights = scores.exp() * ((-left <= ahead) & (ahead <= (0 if is_causal else right)))
        return weights / weights.sum(-1, keepdim=True).clamp(min=1e-300) @ v

    return attend


@pytest.fixture
def check(ops, reference, compare):
    def run(*tensors, backward=True, slack=3, **options):
        pair = (functools.partial(function, **options) for function in (ops.attention, reference))
        return compare(*pair, *tensors, backward=backward, slack=slack)

    return run


def test_causal_grouped_and_strided(ops, torch, device, normal, compare, forced):
    q, k, v = normal(1, 70, 4, 40).transpose(1, 2).split([2, 1, 1], 1)
    pair = (
        functools.partial(module.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
        for module in (ops, torch.nn.functional)
    )
    with forced("attention_backward", split=device != "sm_90a"):
        assert compare(*pair, q, k, v, slack=3).transpose(1, 2).is_contiguous()


def test_the_largest_tiles(normal, check, forced):
    with forced("attention_forward", tileM=128), forced("attention_backward", tileN=128):
        check(normal(1, 1, 20, 128), normal(1, 1, 130, 128), normal(1, 1, 130, 128), scale=-0.1)


def test_wide_heads_with_narrower_values(normal, check):
    check(normal(1, 9, 256), normal(1, 11, 256), normal(1, 11, 100))


def test_float32(torch, normal, check):
    with t.options(target="sm_80"):
        check(*(normal(2, 1, length, 8, dtype=torch.float32) for length in (5, 7, 7)))


def test_packed_with_a_window_and_a_cap(ops, torch, device, normal, reference, compare):
    """One sequence is empty, one has more queries than keys, and the last tokens belong to none."""
    queries, keys = [0, 9, 9, 16], [0, 75, 77, 80]
    options = {"is_causal": True, "align_ends": True, "window": (5, None), "softcap": 2.0}

    def each(q, k, v):
        q, k, v = (x.transpose(0, 1) for x in (q, k, v))
        spans = zip(itertools.pairwise(queries), itertools.pairwise(keys), strict=True)
        parts = [reference(q[:, a:b], k[:, c:d], v[:, c:d], **options) for (a, b), (c, d) in spans]
        return torch.cat([*parts, torch.zeros_like(q[:, queries[-1] :])], 1).transpose(0, 1)

    def packed(q, k, v):
        return ops.attention_varlen(q, k, v, torch.tensor(queries), torch.tensor(keys), **options)

    compare(packed, each, *(normal(tokens, 1, 32, dtype=torch.float16) for tokens in (18, 83, 83)), slack=3)


def test_a_window_on_both_sides(normal, check):
    with t.options(target="sm_80"):
        check(normal(1, 1, 140, 32), normal(1, 1, 100, 32), normal(1, 1, 100, 32), window=(3, 7))
