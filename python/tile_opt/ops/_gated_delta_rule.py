import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._attention import check_scale
from tile_opt.ops._checks import FLOATS, HALVES, check_flag, check_like, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op, forward_only
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, aligned, dense


def _results(
    q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, state: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    batch, _, heads, value_dim = v.shape
    return v.new_empty(v.shape), v.new_empty((batch, heads, q.shape[3], value_dim), dtype=torch.float32)


@custom_op("gated_delta_rule", _results)
def _gated_delta_rule(
    results: tuple[Tensor, Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    state: Tensor | None,
    scale: float,
) -> None:
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[q.dtype],
        "dim": q.shape[3],
        "valueDim": v.shape[3],
        "initial": state is not None,
    }
    inputs = {"Q": aligned(q), "K": aligned(k), "V": aligned(v), "G": dense(g), "beta": dense(beta)}
    outputs = {"O": results[0], "finalState": results[1]}
    launch("gated_delta_rule", parameters, **inputs, initialState=dense(state), **outputs, scale=scale)


forward_only(_gated_delta_rule, "gated_delta_rule")


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    output_final_state: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """For each token: `S *= exp(g)`, `S += beta * outer(k, v - k @ S)` and `o = scale * q @ S`.

    `q`, `k` and `v` are [batch, length, heads, dim], where the first two may have fewer heads and each `k`
    has a norm of at most 1. `g` and `beta` are [batch, length, heads]. It gives `o`, and the last state in
    float32 or None.
    """
    check_tensor("q", q, HALVES, ("batch", "length", "heads", "dim"))
    check_like("k", k, q, q.shape)
    check_like("v", v, q, (*q.shape[:2], "heads", "dim"))
    batch, _, heads, value_dim = v.shape
    if q.shape[2] == 0 or heads % q.shape[2]:
        raise refuse("v", f"has {heads} heads, which the {q.shape[2]} of 'q' do not divide")
    for name, dim, widest in (("q", q.shape[3], 128), ("v", value_dim, 256)):
        if not 0 < dim <= widest or dim % 8:
            raise unsupported(
                name, f"must have a head size that is a multiple of 8 up to {widest}, but has {dim}"
            )
    check_tensor("g", g, FLOATS, v.shape[:3], q)
    check_tensor("beta", beta, FLOATS, v.shape[:3], q)
    if initial_state is not None:
        check_tensor("initial_state", initial_state, FLOATS, (batch, heads, q.shape[3], value_dim), q)
        initial_state = initial_state.float()
    o, state = _gated_delta_rule(
        q, k, v, g.float(), beta.float(), initial_state, check_scale(scale, q.shape[3])
    )
    return o, state if check_flag("output_final_state", output_final_state) else None
