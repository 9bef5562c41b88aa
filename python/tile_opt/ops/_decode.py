"""Attention for one new token in each sequence, on a paged cache."""

from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._attention import UNBOUNDED, check_group, check_scale, check_softcap
from tile_opt.ops._checks import HALVES, INDICES, check_integer, check_like, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op, forward_only
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, aligned, dense, is_aligned, with_dense_rows


def _decoded(
    q: Tensor,
    k: Tensor,
    v: Tensor | None,
    page_table: Tensor,
    lengths: Tensor,
    value_dim: int,
    scale: float,
    left: int,
    softcap: float,
) -> Tensor:
    return q.new_empty((*q.shape[:2], value_dim))


@custom_op("decode", _decoded)
def _decode(
    o: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor | None,
    page_table: Tensor,
    lengths: Tensor,
    value_dim: int,
    scale: float,
    left: int,
    softcap: float,
) -> None:
    for name, cache in [("kv_cache", k)] if v is None else [("key_cache", k), ("value_cache", v)]:
        if not is_aligned(cache):
            raise refuse(
                name, "must have dense heads that start at multiples of 16 bytes; it is too large to copy"
            )
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[q.dtype],
        "dim": q.shape[2],
        "valueDim": value_dim,
        "pageSize": k.shape[2],
        "latent": v is None,
        "window": left < UNBOUNDED,
        "softcap": softcap != 0,
    }
    tables = {"pageTable": with_dense_rows(page_table), "lengths": dense(lengths)}
    launch("decode", parameters, Q=aligned(q), K=k, V=v, **tables, O=o, scale=scale, left=left, cap=softcap)


forward_only(_decode, "decoding")


def _check_pages(name: str, page_size: int, query: Tensor, page_table: Tensor, lengths: Tensor) -> None:
    if page_size == 0 or page_size % 8:
        raise unsupported(name, f"must have pages of a multiple of 8 keys, but has {page_size}")
    check_tensor("page_table", page_table, INDICES, (query.shape[0], "pages"), query)
    check_tensor("lengths", lengths, INDICES, query.shape[:1], query)


def _check_head(name: str, dim: int, widest: int, step: int = 8) -> None:
    if not 0 < dim <= widest or dim % step:
        raise unsupported(
            name, f"must have a head size that is a multiple of {step} up to {widest}, but has {dim}"
        )


def paged_decode(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    page_table: Tensor,
    lengths: Tensor,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
) -> Tensor:
    """Attention of [batch, heads, dim] queries on strided caches of [pages, key_heads, page_size, dim].

    Sequence b has `lengths[b]` keys, in the pages that `page_table[b]` lists. Under `window` the query sees
    the last key and so many before it.
    """
    check_tensor("query", query, HALVES, ("batch", "heads", "dim"))
    check_like("key_cache", key_cache, query, ("pages", "key_heads", "page_size", query.shape[2]))
    check_like("value_cache", value_cache, query, (*key_cache.shape[:3], "dim"))
    check_group("key_cache", query.shape[1], key_cache.shape[1])
    _check_pages("key_cache", key_cache.shape[2], query, page_table, lengths)
    _check_head("query", query.shape[2], 256)
    _check_head("value_cache", value_cache.shape[3], 256)
    left = UNBOUNDED if window is None else min(check_integer("window", window, 0), UNBOUNDED)
    options = value_cache.shape[3], check_scale(scale, query.shape[2]), left, check_softcap(softcap)
    return _decode(query, key_cache, value_cache, page_table.int(), lengths.int(), *options)


def mla_decode(
    query: Tensor,
    kv_cache: Tensor,
    page_table: Tensor,
    lengths: Tensor,
    *,
    value_dim: int = 512,
    scale: float | None = None,
) -> Tensor:
    """`paged_decode` for latent attention: all heads share a cache of [pages, page_size, dim].

    Each of its rows is a key, and the row's first `value_dim` elements are the value.
    """
    check_tensor("query", query, HALVES, ("batch", "heads", "dim"))
    check_like("kv_cache", kv_cache, query, ("pages", "page_size", query.shape[2]))
    _check_pages("kv_cache", kv_cache.shape[1], query, page_table, lengths)
    _check_head("query", query.shape[2], 576)
    _check_head("value_dim", check_integer("value_dim", value_dim), min(512, query.shape[2]), 64)
    options = value_dim, check_scale(scale, query.shape[2]), UNBOUNDED, 0.0
    return _decode(query, kv_cache[:, None], None, page_table.int(), lengths.int(), *options)
