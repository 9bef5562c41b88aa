import pytest

import tile_opt as t


@pytest.fixture
def paged(torch, normal):
    def make(lengths, page_size, *shape):
        """A shuffled cache of [pages, page_size, ...] with NaN in its gaps, its table, and each sequence."""
        each = -(-max(lengths) // page_size) + 1
        table = torch.arange(len(lengths) * each).flip(0).view(len(lengths), each)
        cache = torch.full((table.numel() * page_size, *shape), torch.nan, dtype=torch.bfloat16)
        sequences = [normal(length, *shape) for length in lengths]
        for pages, rows in zip(table, sequences, strict=True):
            cache[(pages[:, None] * page_size + torch.arange(page_size)).flatten()[: len(rows)]] = rows
        return cache.unflatten(0, (-1, page_size)), table, [rows.double() for rows in sequences]

    return make


def attend(q, keys, values, scale, cap=None):
    keys, values = (x.transpose(0, 1).repeat_interleave(len(q) // x.shape[1], 0) for x in (keys, values))
    scores = q[:, None].double() @ keys.mT * scale
    return ((cap * (scores / cap).tanh() if cap else scores).softmax(-1) @ values).squeeze(1)


def test_paged_decode(ops, torch, device, normal, paged, assert_near, forced):
    lengths = [131, 0, 16]
    cache, table, sequences = paged(lengths, 16, 2, 2, 32)
    q = normal(3, 6, 32)
    with forced("decode", split=device != "sm_100a"):
        got = ops.paged_decode(q, *cache.transpose(1, 2).unbind(3), table, torch.tensor(lengths))
    want = [attend(row, *rows.unbind(2), 32**-0.5) for row, rows in zip(q, sequences, strict=True)]
    assert_near(got, torch.stack(want), slack=2)


def test_a_window_and_a_cap_on_large_pages(ops, torch, normal, paged, assert_near):
    cache, table, [rows] = paged([300], 96, 1, 2, 32)
    cache[table[0, :2]] = torch.nan
    q = normal(1, 18, 32)
    got = ops.paged_decode(
        q, *cache.transpose(1, 2).unbind(3), table, torch.tensor([300]), window=80, softcap=1.5
    )
    assert_near(got[0], attend(q[0], *rows[-81:].unbind(2), 32**-0.5, 1.5), slack=2)


@pytest.mark.parametrize(("target", "heads"), [("sm_80", 16), ("sm_90a", 64), ("sm_100a", 64)])
def test_mla_decode(ops, torch, normal, paged, assert_near, forced, target, heads):
    cache, table, [rows] = paged([70], 64, 1, 144)
    q = normal(1, 20, 144)
    with t.options(target=target), forced("decode", tileHeads=heads):
        got = ops.mla_decode(q, cache[:, :, 0], table, torch.tensor([70]), value_dim=128, scale=0.1)
    assert_near(got[0], attend(q[0], rows, rows[..., :128], 0.1), slack=2)
