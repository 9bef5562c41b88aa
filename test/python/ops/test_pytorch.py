"""How tile_opt.ops fits into PyTorch: signatures, errors, torch.compile, CUDA graphs and DDP."""

import datetime
import inspect
import re
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tile_opt as t


@pytest.fixture
def calls(ops, torch, normal):
    """For each function, arguments that it takes. Those that can have a gradient ask for one."""

    def trained(*shape):
        return normal(*shape).requires_grad_()

    x, weight, heads = trained(6, 128), trained(16, 128), trained(2, 4, 6, 32)
    classes, offsets = torch.arange(6), torch.tensor([0, 2, 6], dtype=torch.int32)
    pages = {"page_table": torch.tensor([[0], [1]]), "lengths": torch.tensor([3, 8])}
    packed, ones = trained(6, 4, 32), torch.ones(6, 1)
    fp8, tokens = normal(6, 128).to(torch.float8_e4m3fn), normal(1, 6, 2, 32, scale=0.1)
    return {
        "attention": dict(query=heads, key=heads[:, :2], value=heads[:, 2:], window=(2, 1), softcap=9.0),
        "attention_varlen": dict(
            query=packed, key=packed, value=packed, cu_seqlens_q=offsets, cu_seqlens_k=offsets
        ),
        "conv2d": dict(input=normal(2, 4, 6, 32), weight=normal(8, 4, 3, 3), stride=2),
        "cross_entropy": dict(input=x, target=classes),
        "gated_delta_rule": dict(
            q=tokens, k=tokens, v=tokens, g=-torch.ones(1, 6, 2), beta=torch.ones(1, 6, 2)
        ),
        "grouped_mm": dict(mat_a=x, mat_b=trained(2, 128, 8), offs=offsets[1:]),
        "layer_norm": dict(input=x, normalized_shape=[128], weight=weight[0], bias=weight[1]),
        "linear": dict(input=x, weight=weight, bias=trained(16)),
        "linear_cross_entropy": dict(input=x, linear_weight=weight, target=classes),
        "linear_fp8": dict(input=fp8, weight=fp8, input_scale=ones, weight_scale=ones[:1]),
        "linear_int4": dict(
            input=x.detach(), weight=torch.arange(96).int().view(6, 16), weight_scale=ones.bfloat16()
        ),
        "linear_mxfp4": dict(
            input=x.detach(),
            weight=torch.full((6, 64), 34).byte(),
            weight_scale=torch.full((6, 4), 127).byte(),
        ),
        "matmul": dict(input=heads, other=heads.mT),
        "mla_decode": dict(query=normal(2, 4, 72), kv_cache=normal(2, 8, 72), value_dim=64, **pages),
        "moe": dict(
            input=x,
            gate_up_weight=trained(2, 16, 128),
            down_weight=trained(2, 128, 8),
            topk_weights=trained(6, 1),
            topk_ids=classes[:, None] % 2,
        ),
        "paged_decode": dict(
            query=normal(2, 4, 32), key_cache=normal(2, 2, 8, 32), value_cache=normal(2, 2, 8, 32), **pages
        ),
        "quantize_fp8": dict(input=x),
        "quantize_int4": dict(weight=weight),
        "quantize_mxfp4": dict(input=x),
        "rms_norm": dict(input=x, normalized_shape=[128], weight=weight[0]),
        "rope": dict(input=heads, cos=normal(6, 16), sin=normal(6, 16)),
        "scaled_dot_product_attention": dict(query=heads, key=heads, value=heads, is_causal=True),
        "softmax": dict(input=x, dim=-1),
        "swiglu": dict(gate=x, up=x),
    }


def results_of(ops, calls):
    results = []
    for name, arguments in calls.items():
        result = getattr(ops, name)(**arguments)
        results += [part for part in result if part is not None] if isinstance(result, tuple) else [result]
    return results


def backward(torch, results):
    trained = [result for result in results if result.requires_grad]
    torch.autograd.backward(trained, [torch.ones_like(result) for result in trained], retain_graph=True)


def test_signatures_are_pytorchs(ops, torch):
    for name in ("rms_norm", "layer_norm", "softmax", "cross_entropy", "linear_cross_entropy", "grouped_mm"):
        ours, theirs = (
            inspect.signature(getattr(module, name)).parameters for module in (ops, torch.nn.functional)
        )
        assert [(it.name, it.kind, it.default) for it in ours.values()] == [
            (it.name, it.kind, it.default) for it in theirs.values()
        ]
    for name in ("linear", "conv2d", "scaled_dot_product_attention", "matmul"):
        schema = getattr(torch.ops.aten, name).default._schema
        names = [argument.name.replace("self", "input") for argument in schema.arguments]
        assert list(inspect.signature(getattr(ops, name)).parameters) == names


def test_a_wrong_tensor_is_refused_by_name(ops, torch, calls):
    assert set(calls) == set(ops.__all__) - {"pack_int4"}
    for function, arguments in calls.items():
        tensors = [name for name, value in arguments.items() if torch.is_tensor(value)]
        for name in tensors:
            value = arguments[name]
            wrong = [value.double(), "text"]
            if name != tensors[0]:
                wrong += [value.to("meta"), value.new_zeros([extent + 1 for extent in value.shape])]
            for bad in wrong:
                with pytest.raises(t.LaunchError, match=f"argument '({'|'.join(tensors)})' ") as refusal:
                    getattr(ops, function)(**arguments | {name: bad})
                # Of two shapes that disagree, either may be the wrong one.
                assert f"'{name}'" in str(refusal.value) or "must have shape" in str(refusal.value), function


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        ("scaled_dot_product_attention", "attn_mask", 1),
        ("scaled_dot_product_attention", "dropout_p", 0.1),
        ("cross_entropy", "weight", 1),
        ("cross_entropy", "size_average", True),
        ("cross_entropy", "reduce", False),
        ("linear_cross_entropy", "linear_bias", 1),
        ("linear_cross_entropy", "label_smoothing", 0.1),
        ("softmax", "dim", None),
        ("conv2d", "groups", 2),
        ("grouped_mm", "bias", 1),
        ("quantize_fp8", "block", (1, 32)),
        ("quantize_int4", "group_size", 16),
    ],
)
def test_a_missing_option_is_refused(ops, calls, function, name, value):
    with pytest.raises(NotImplementedError, match=f"argument '{name}' "):
        getattr(ops, function)(**calls[function] | {name: value})


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        ("attention", "window", (-1, 0)),
        ("attention", "softcap", 0),
        ("cross_entropy", "reduction", "max"),
        ("cross_entropy", "label_smoothing", 2),
        ("softmax", "dim", 2),
        ("rms_norm", "normalized_shape", [64]),
        ("rms_norm", "eps", "small"),
        ("conv2d", "padding", "same"),
        ("conv2d", "stride", 0),
    ],
)
def test_a_wrong_option_is_refused(ops, calls, function, name, value):
    with pytest.raises(ValueError, match=f"argument '{name}' "):
        getattr(ops, function)(**calls[function] | {name: value})


@pytest.fixture
def recorded(ops):
    """Launches are noted here, and not run."""
    from tile_opt.ops._launch import intercepted

    launches = []
    with intercepted(lambda launch: launches.append((launch.operator.name, launch.sizes))):
        yield launches


def test_a_missing_backward_pass_is_refused_when_it_runs(ops, torch, calls, recorded):
    calls["conv2d"]["weight"].requires_grad_()
    result = torch.compile(ops.conv2d, fullgraph=True, backend="aot_eager")(**calls["conv2d"])
    with pytest.raises(t.UnsupportedError, match="conv2d has no backward pass"):
        result.sum().backward()


def test_forward_mode_is_refused(ops, torch, normal, recorded):
    forward_ad, x = torch.autograd.forward_ad, normal(4, 32)
    with forward_ad.dual_level():
        ops.softmax(x, dim=-1)
        with pytest.raises(t.UnsupportedError, match="has no forward-mode derivative"):
            ops.softmax(forward_ad.make_dual(x, x), dim=-1)
    with pytest.raises(t.UnsupportedError, match="has no forward-mode derivative"):
        torch.func.jvp(lambda x: ops.softmax(x, dim=-1), (x,), (x,))


@pytest.mark.parametrize("around", ["vmap", "jvp", "compile"])
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_forward_mode_is_refused_under_another_transform(ops, torch, normal, recorded, around):
    forward_ad, x = torch.autograd.forward_ad, normal(4, 32)

    def softmax(x):
        return ops.softmax(x, dim=-1)

    function = {
        "vmap": torch.vmap(softmax),
        "jvp": lambda outer: torch.func.jvp(lambda inner: inner * softmax(outer), (x,), (x,))[1],
        "compile": torch.compile(softmax, backend="aot_eager"),
    }[around]

    def differentiate(function):
        if around != "compile":
            return torch.func.jvp(function, (x,), (x,))
        with forward_ad.dual_level():
            return function(forward_ad.make_dual(x, x))

    differentiate(lambda varied: varied * function(2 * x))
    assert recorded
    with pytest.raises(t.UnsupportedError, match="has no forward-mode derivative"):
        differentiate(function)


def test_torch_compile_makes_the_same_launches(ops, torch, calls, recorded):
    """Tracing has no values, so it also shows that none is read on the host."""
    eager = results_of(ops, calls)
    backward(torch, eager)
    expected = sorted(recorded)
    recorded.clear()
    compiled = torch.compile(results_of, fullgraph=True, backend="aot_eager")(ops, calls)
    backward(torch, compiled)
    assert sorted(recorded) == expected
    assert [(it.shape, it.stride(), it.dtype) for it in compiled] == [
        (it.shape, it.stride(), it.dtype) for it in eager
    ]


def test_replayed_launches_are_those_of_the_host_code(ops, torch, calls, fake_gpu):
    from tile_opt.ops._launch import intercepted

    operators = []

    def run(launch):
        operators.append(launch.operator.name)
        kernel, values = launch.bound()
        assert fake_gpu.launches(launch.run) == fake_gpu.expected(kernel, *values), launch.operator.name

    # Results are kept, so that each round has other addresses.
    rounds = []
    with intercepted(run):
        for _ in range(3):
            fake_gpu.replays, operators[:] = 0, []
            rounds.append(results_of(ops, calls))
            backward(torch, rounds[-1])
    assert fake_gpu.replays == len(operators) > 40


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_cuda_graphs_and_inductor(ops, torch, device, calls):
    with torch.cuda.stream(torch.cuda.Stream()):
        expected = results_of(ops, calls)
        # The third call with the same shapes replays a recording of the second.
        results_of(ops, calls)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            captured = results_of(ops, calls)
        graph.replay()
        compiled = torch.compile(results_of, fullgraph=True)(ops, calls)
        for results in (captured, compiled):
            for got, want in zip(results, expected, strict=True):
                torch.testing.assert_close(got.float(), want.float())


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_nothing_waits_for_the_gpu(ops, torch, device, calls):
    backward(torch, results_of(ops, calls))
    torch.cuda.set_sync_debug_mode("error")
    try:
        backward(torch, results_of(ops, calls))
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_distributed_data_parallel(ops, torch, normal, assert_near, monkeypatch):
    """Two ranks, as threads with a gloo group each."""
    from tile_opt.ops._launch import intercepted

    class Layer(torch.nn.Linear):
        def forward(self, x):
            return ops.linear(x, self.weight, self.bias)

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    inputs, gradients = normal(2, 21, 72), normal(2, 21, 40)
    layers = [Layer(72, 40, dtype=torch.bfloat16) for _ in inputs]
    store, one_at_a_time = torch.distributed.HashStore(), threading.Lock()

    def train(rank):
        group = torch.distributed.ProcessGroup(store, rank, 2)
        gloo = torch.distributed.ProcessGroupGloo(store, rank, 2, datetime.timedelta(minutes=5))
        group._set_default_backend(group.BackendType.GLOO)
        group._register_backend(torch.device("cpu"), group.BackendType.GLOO, gloo)
        model = torch.nn.parallel.DistributedDataParallel(layers[rank], process_group=group)
        model(inputs[rank]).backward(gradients[rank])

    def run(launch):
        with one_at_a_time:
            launch.run()

    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        with intercepted(run), ThreadPoolExecutor(2) as pool:
            list(pool.map(train, range(2)))
    finally:
        torch.distributed.destroy_process_group()
    assert torch.equal(layers[0].weight.grad, layers[1].weight.grad)
    assert_near(layers[0].weight.grad, (gradients.double().mT @ inputs.double()).mean(0), slack=2)


def test_the_manual(ops, root):
    [block] = re.findall(r"^```python\n(.*?)^```", (root / "docs/ops.md").read_text(), re.S | re.M)
    exec(block, {})


@pytest.fixture
def llama(ops, root):
    return runpy.run_path(root / "examples/python/train_llama.py")


def test_a_tiny_llama_follows_pytorch(ops, llama):
    with t.options(checks=False):
        (ours, _), (theirs, _) = (
            llama["train"](llama["TINY"], it, 2, "cpu") for it in (ops, llama["TorchOps"])
        )
    assert ours == pytest.approx(theirs, abs=0.02) and ours[1] < ours[0] - 0.2


@pytest.mark.gpu
def test_the_whole_llama_follows_pytorch(ops, llama):
    (ours, _), (theirs, _) = (
        llama["train"](llama["Config"](), it, 50, "cuda") for it in (ops, llama["TorchOps"])
    )
    assert ours == pytest.approx(theirs, rel=0.05, abs=0.1) and ours[-1] < ours[0] / 2
