"""How an operator's variant is chosen."""

import random
import re
import types
from pathlib import Path

import pytest

import tile_opt as t
from tile_opt._compiler import process, request


@pytest.fixture
def launch_of(ops, torch):
    """The launch of a linear layer of these sizes on 132 SMs, which is not run."""
    from tile_opt.ops._launch import intercepted
    from tile_opt.ops._matmul import multiply_into

    def launch(m, n, k):
        launches = []
        c, x, weight = (
            torch.empty(width, dtype=torch.bfloat16).expand(rows, width)
            for rows, width in [(m, n), (m, k), (n, k)]
        )
        with t.options(sms=132), intercepted(launches.append):
            multiply_into(c, x, weight.T)
        return launches[0]

    return launch


def described(launch):
    variant = launch.operator.variants[launch.chosen]
    return variant["settings"] | variant["pins"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((1, 14336, 4096), {"swap": True, "tileM": 16}),
        ((8, 1024, 8192), {"swap": True, "split-k": 0}),
        ((768, 768, 16384), {"swap": False, "split-k": 0}),
        # One wave of 128 tiles, where 128x256 would make 96.
        ((576, 6144, 4096), {"tileM": 144, "tileN": 192}),
        # The same rows in a layer whose width suits tiles of 128.
        ((576, 4096, 4096), {"tileM": 144, "tileN": 128}),
        # Four waves of 64x128 tiles would load each weight eleven times.
        ((700, 6144, 4096), {"swap": True, "tileM": 144, "tileN": 128}),
        ((140, 4096, 28672), {"swap": True, "tileM": 144, "split-k": 0}),
        ((16384, 4096, 14336), {"tileM": 128, "tileN": 256}),
    ],
)
def test_the_model_fits_the_tile_to_the_shape(launch_of, sizes, expected):
    assert expected.items() <= described(launch_of(*sizes)).items()


def test_every_batch_size_is_served_by_a_few_variants(launch_of):
    operator = launch_of(1, 8, 8).operator
    assert list(operator.size_sources) == ["M", "K", "N"]
    assert 4 <= len({operator.choose((m, 4096, 6144)) for m in range(1, 16385, 23)}) <= 10


def test_an_exported_module_chooses_alike(launch_of):
    """The host code of the small variants, on a stand-in for the GPU that notes each launch."""
    operator = launch_of(1, 8, 8).operator
    kept = [i for i, variant in enumerate(operator.variants) if variant["settings"]["tileN"] == 64]
    variants = [operator.variants[i] for i in kept]
    source = request("operatorSource", operator._identity | {"variants": variants})
    module = types.ModuleType("exported")
    exec(t.load(source)._program.emit("python", ["sm_90a"], t._options.Options()), module.__dict__)
    module._Tensor = lambda spec, shape, device: types.SimpleNamespace(
        layout=types.SimpleNamespace(shape=shape, strides=(shape[1], 1)), address=0, apart_from=id
    )
    firsts = [i for i, variant in enumerate(variants) for _ in range(1 + ("split-k" in variant["pins"]))]
    launched = []
    session = types.SimpleNamespace(
        index=0,
        device=types.SimpleNamespace(multiprocessors=132),
        launchers=[lambda *_, at=at: launched.append(kept[at]) for at in firsts],
        tensor_map=lambda *_: b"",
        workspace=lambda spec, *shape: module._Tensor(spec, (*shape, 1), 0),
    )
    rng, seen = random.Random(0), set()
    for _ in range(300):
        m, n, k = (step * round(2 ** rng.uniform(0, 10)) for step in (1, 8, 16))
        costs = operator.costs((m, k, n))
        launched.clear()
        module._on_sm_90a_matmul(session, 0, (m, k), (n, k), (m, n))
        assert set(launched) == {min(kept, key=costs.__getitem__)}
        seen |= set(launched)
    assert seen == set(kept)


TUNING = """version: 1
winners:
  - kernel: {kernel}
    target: sm_90a
    parameters: {parameters}
    shapes: {{ A: [24, 72], B: [40, 72], C: [24, 40] }}
    tuned: {{ tileM: 64, tileN: 32, warps: 4 }}
    options: {{ {options} }}
    gpu: NVIDIA H200
    microseconds: 3
"""


@pytest.mark.parametrize(("kernel", "parameters"), [("gemm", "{}"), ("matmul", "{ transposeB: true }")])
def test_saved_tuning_overrides_the_model(
    ops, torch, launch_of, compare, normal, tmp_path, monkeypatch, kernel, parameters
):
    options = "tile-to-llvm.storer: false, tile-to-llvm.stages: 3, tile-to-llvm.evict-first: '1'"
    (tmp_path / "tuning.yaml").write_text(
        TUNING.format(kernel=kernel, parameters=parameters, options=options)
    )
    monkeypatch.setenv("TILE_TUNING", str(tmp_path / "tuning.yaml"))
    tuned = {"tileN": 32, "stages": 3, "store-warp": False}.items()
    assert [tuned <= described(launch_of(m, 40, 72)).items() for m in (20, 21, 24, 25)] == [
        False,
        True,
        True,
        False,
    ]
    launch = launch_of(24, 40, 72)
    assert launch.bound()[0]._program.emit("ptx", [], t._options.Options()).count("L2::cache_hint") == 1
    compare(ops.linear, torch.nn.functional.linear, normal(23, 72), normal(40, 72), backward=False)


def test_tuning_that_a_variant_cannot_have_is_refused(launch_of, tmp_path, monkeypatch):
    text = TUNING.format(kernel="gemm", parameters="{}", options="tile-to-llvm.fold-scales: false")
    (tmp_path / "tuning.yaml").write_text(text)
    monkeypatch.setenv("TILE_TUNING", str(tmp_path / "tuning.yaml"))
    with pytest.raises(t.UsageError, match="sets 'tile-to-llvm.fold-scales'"):
        launch_of(24, 40, 72)


def test_a_new_size_asks_no_process(launch_of, monkeypatch):
    from tile_opt._runtime.program import _remembered_emit
    from tile_opt.ops._launch import _operator

    def prepare(*sizes):
        kernel, values = launch_of(*sizes).bound()
        return kernel.ptx(*values)

    first = prepare(3, 4096, 512)
    _operator.cache_clear()
    _remembered_emit.cache_clear()
    monkeypatch.setattr(process, "ask", lambda name, *_: pytest.fail(f"'{name}' missed the cache"))
    assert prepare(5, 4104, 520) == first


def test_a_report_names_the_lines_of_the_operator(launch_of):
    kernel, values = launch_of(24, 40, 72).bound()
    report = kernel.explain(*values)
    for what, call in [("grid", "t.grid("), ("loop", "t.loop(")]:
        file, line = re.search(rf"the {what} at (.+/kernels/.+\.ts):(\d+):", report).groups()
        assert call in Path(file).read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize(
    ("batch", "length", "splits", "evicts_first"),
    [(3, 4096, True, True), (10, 30000, True, False), (57, 2500, False, False), (128, 1300, False, False)],
)
def test_decoding_splits_and_streams_by_its_sizes(ops, torch, batch, length, splits, evicts_first):
    from tile_opt.ops._launch import intercepted

    query = torch.empty(batch, 32, 128, dtype=torch.bfloat16)
    cache = query.new_empty(1, 8, 16, 128)
    table = torch.empty(batch, length // 16, dtype=torch.int32)
    launches = []
    with t.options(sms=132), intercepted(launches.append):
        ops.paged_decode(query, cache, cache, table, table[:, 0])
    chosen = described(launches[0])
    assert (chosen["split"], "evict-first" in chosen) == (splits, evicts_first)
