"""Plain eager calls go round PyTorch's dispatcher. All others still reach it."""

import numpy as np
import pytest


@pytest.fixture
def operands(normal):
    return normal(6, 16), normal(8, 16)


@pytest.fixture
def dispatched(ops, torch, monkeypatch):
    """The names of the registered ops that are called."""
    names, call = [], torch.library.CustomOpDef.__call__
    monkeypatch.setattr(
        torch.library.CustomOpDef, "__call__", lambda op, *values: names.append(op._name) or call(op, *values)
    )
    return names


def test_plain_calls_skip_the_dispatcher(ops, torch, operands, dispatched):
    x, weight = operands[0], torch.nn.Parameter(operands[1])
    y = ops.linear(x, weight)
    assert y.grad_fn.next_functions[1][0].variable is weight
    y.sum().backward()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            again = ops.linear(x, weight)
        assert torch.equal(again, y) and not again.requires_grad
    assert dispatched == []
    ops.linear(x.to("meta"), weight.to("meta"))
    assert dispatched == ["matmul"]


def test_inference_mode_outweighs_enabled_gradients(ops, torch, operands):
    x, weight = operands[0], operands[1].requires_grad_()
    with torch.inference_mode(), torch.enable_grad():
        assert not ops.linear(x.clone(), weight).requires_grad


def test_modes_and_subclasses_see_the_op(ops, torch, operands):
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = []

    def note(_, function, types, arguments=(), keywords=None):
        seen.append(function)
        with torch._C.DisableTorchFunctionSubclass():
            return function(*arguments, **keywords or {})

    function_mode = type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": note})
    for mode in (function_mode, type("Mode", (TorchDispatchMode,), {"__torch_dispatch__": note})):
        with mode():
            ops.linear(*operands)
    subclass = type("Subclass", (torch.Tensor,), {"__torch_function__": classmethod(note)})
    ops.linear(operands[0], operands[1].as_subclass(subclass))
    assert seen.count(torch.ops.tile_opt.matmul.default) == 3


@pytest.mark.filterwarnings("ignore")
def test_tracers_see_the_op(ops, torch, operands):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Layer(torch.nn.Module):
        def forward(self, x, weight):
            return ops.linear(x, weight)

    graphs = [make_fx(Layer(), tracing_mode=mode)(*operands).graph for mode in ("real", "fake", "symbolic")]
    graphs += [torch.export.export(Layer(), operands, strict=strict).graph for strict in (False, True)]
    assert all("tile_opt.matmul" in str(graph) for graph in graphs)
    # The latest PyTorch has no TorchScript.
    if hasattr(torch.jit, "trace"):
        assert "tile_opt::matmul" in str(torch.jit.trace(Layer(), operands, check_trace=False).graph)


def test_a_frame_that_torch_compile_skips(ops, torch, operands):
    """Dynamo tries the frames below it, which must not be those that read addresses."""
    from tile_opt.ops._custom_ops import _needs_dispatcher

    skipped = torch.compiler.disable(_needs_dispatcher, recursive=False)
    assert torch.compile(lambda x: skipped((x,)), backend="eager")(operands[0])
    assert not skipped(operands)


@pytest.mark.filterwarnings("ignore")
def test_batched_tensors(ops, torch, normal, operands):
    x, weight = operands[0].requires_grad_(), operands[1]
    inputs, gradients = normal(2, 6, 16), normal(2, 6, 8)
    mapped = torch.vmap(lambda one: ops.linear(one, weight))(inputs)
    assert torch.equal(mapped, torch.stack([ops.linear(one, weight) for one in inputs]))
    [dx] = torch.autograd.grad(ops.linear(x, weight), x, gradients, is_grads_batched=True)
    assert torch.equal(dx, torch.stack([ops.matmul(one, weight) for one in gradients]))


def test_tensors_that_are_more_than_their_memory(ops, torch, operands):
    x, weight = operands
    assert torch.equal(ops.linear(x._neg_view(), weight), -ops.linear(x, weight))
    assert not ops.linear(torch._efficientzerotensor(x.shape, dtype=x.dtype), weight).any()


def test_numpy_integers(ops, torch, normal):
    weight = normal(8, 128)
    assert torch.equal(ops.quantize_int4(weight, np.int64(64))[0], ops.quantize_int4(weight, 64)[0])


def test_the_profiler_names_each_op_once(ops, torch, operands):
    x, weight = operands
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
    ) as profile:
        ops.linear(x, weight)
        ops.linear(x, weight.requires_grad_()).sum().backward()
    shapes = [event.input_shapes[:2] for event in profile.events() if event.name == "tile_opt::matmul"]
    assert shapes == [[[6, 16], [8, 16]], [[6, 16], [8, 16]], [[6, 8], [6, 16]]]


def test_a_changed_operand_is_noticed(ops, operands):
    x, weight = operands
    y = ops.linear(x, weight.requires_grad_())
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("layouts", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("name", ["linear", "matmul"])
def test_second_derivatives(ops, torch, normal, compare, name, layouts):
    def gradients_of(function):
        def gradients(a, b, gradient):
            found = torch.autograd.grad(function(a, b), (a, b), gradient, create_graph=True)
            assert [it.stride() for it in found] == [a.stride(), b.stride()]
            return torch.cat([it.flatten() for it in found])

        return gradients

    shapes = (24, 16), (8, 16) if name == "linear" else (16, 8)
    a, b = (normal(*it[::-1]).mT if flip else normal(*it) for it, flip in zip(shapes, layouts, strict=True))
    reference = torch.nn.functional.linear if name == "linear" else torch.matmul
    compare(gradients_of(getattr(ops, name)), gradients_of(reference), a, b, normal(24, 8), slack=2)


def test_a_missing_second_derivative_is_refused(ops, torch, operands):
    x = operands[0].requires_grad_()
    [dx] = torch.autograd.grad(ops.swiglu(x).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="swiglu_backward.* no autograd formula"):
        dx.sum().backward()
