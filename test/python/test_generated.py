"""Generated functions, run as kernels and as plain Python on NumPy arrays."""

import importlib.util
import itertools

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tile_opt as t

TILES, SCALARS = ["a", "b", "c"], ["m", "n"]
_files = itertools.count()

scalars = st.recursive(
    st.sampled_from([*SCALARS, "-3", "0", "2", "5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+ - & | ^".split()), inner),
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["//", "%", "*"]), st.sampled_from(["3", "-2", "4"])
        ),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
        st.builds("({} if {} > 1 else {})".format, inner, inner, inner),
    ),
    max_leaves=4,
)
tiles = st.recursive(
    st.sampled_from(TILES),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+ - * & ^".split()), inner),
        st.builds("({} {} ({} % 5))".format, inner, st.sampled_from("+ - *".split()), scalars),
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["//", "%"]), st.sampled_from(["7", "-3", "8"])
        ),
        st.builds("lib.where({} < {}, {}, {})".format, inner, inner, inner, inner),
        st.builds(
            "({} - {}.{}(axis={}, keepdims=True))".format,
            inner,
            inner,
            st.sampled_from(["max", "min", "sum"]),
            st.integers(0, 1),
        ),
        st.builds(
            "lib.{}({}, axis={})".format, st.sampled_from(["cumsum", "sort"]), inner, st.integers(0, 1)
        ),
        st.builds("{}[::-1, :]".format, inner),
    ),
    max_leaves=4,
)
conditions = st.recursive(
    st.one_of(
        st.builds("{} {} {}".format, scalars, st.sampled_from("< <= == != >".split()), scalars),
        st.builds("({} > 3).{}()".format, tiles, st.sampled_from(["any", "all"])),
    ),
    lambda inner: st.one_of(
        st.builds("(not {})".format, inner),
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
    ),
    max_leaves=2,
)


def indented(lines):
    return [f"    {line}" for line in lines]


@st.composite
def blocks(draw, depth=0, in_loop=False):
    lines = []
    for _ in range(draw(st.integers(1, 3))):
        kind = draw(
            st.sampled_from(
                ["tile", "scalar", *(["if", "for", "while", "leave"] if depth < 2 else ["leave"])]
            )
        )
        if kind == "tile":
            lines.append(f"{draw(st.sampled_from(TILES))} = {draw(tiles)}")
        elif kind == "scalar":
            lines.append(f"{draw(st.sampled_from(SCALARS))} = {draw(scalars)} % 11 - 3")
        elif kind == "leave":
            way = draw(st.sampled_from([f"return {draw(tiles)}", *(["break", "continue"] * 2 * in_loop)]))
            lines += [f"if {draw(conditions)}:", f"    {way}"]
        elif kind == "if":
            lines += [f"if {draw(conditions)}:", *indented(draw(blocks(depth + 1, in_loop)))]
            lines += ["else:", *indented(draw(blocks(depth + 1, in_loop)))]
        else:
            counter, bound = f"i{depth}", draw(st.sampled_from(["3", "m", "n"]))
            head = [f"for {counter} in range({draw(st.sampled_from([bound, f'{bound}, -2, -2']))}):"]
            if kind == "while":
                head = [f"{counter} = 0", f"while {counter} < {bound}:", f"    {counter} += 1"]
            lines += [*head, f"    c = c + {counter}", *indented(draw(blocks(depth + 1, True)))]
    return lines


@t.jit
def apply(A, B, Out, m, n, *, function):
    for _ in t.grid(1, warps=2):
        Out[...] = function(t, A[...], B[...], A[...] * 0, m, n)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


@settings(
    max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(body=blocks(), dtype=st.sampled_from([np.int8, np.uint8, np.int32, np.int64]))
def test_control_flow_and_operators(folder, body, dtype):
    path = folder / f"function{next(_files)}.py"
    path.write_text(
        "\n".join(["def f(lib, a, b, c, m, n):", *indented(["b = b + c", *body, "return a + b + c + m"])])
    )
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(path.stem, path))
    module.__spec__.loader.exec_module(module)
    a = np.arange(24).reshape(4, 6) * 7 % 13 - 4
    b = (a[::-1] * 5).astype(dtype)
    for m, n in [(0, 4), (3, -1), (5, 2)]:
        out = np.zeros_like(a)
        apply(a, b, out, m, n, function=module.f)
        np.testing.assert_array_equal(out, module.f(np, a, b, a * 0, m, n), err_msg=path.read_text())


NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()


@t.jit
def combine(A, B, Out, *, dtypes):
    for _ in t.grid(1, warps=1):
        a, b = A[:], B[:]
        for row, result in enumerate(
            (a + b, a * b[3], a / 2, a * 3, a + 0.3, a < b, t.maximum(a, b), (a + b).sum())
        ):
            assert result.dtype.name == dtypes[row], f"{result.dtype} in row {row}, not {dtypes[row]}"
            Out[row, :] = result


@pytest.mark.parametrize("left", NAMES)
def test_promotion_is_pytorchs(torch, left):
    for right in NAMES[NAMES.index(left) % 3 :: 3]:
        a, b = (
            torch.tensor(values).to(getattr(torch, name))
            for values, name in (([0, 1, -5, 100], left), ([1, 0, 7, 3], right))
        )
        out = torch.zeros(8, 4, dtype=torch.float64)
        want = (a + b, a * b[3], a / 2, a * 3, a + 0.3, a < b, torch.maximum(a, b), (a + b).sum())
        combine(a, b, out, dtypes=[str(result.dtype).removeprefix("torch.") for result in want])
        torch.testing.assert_close(
            out, torch.stack([result.double().expand(4) for result in want]), rtol=0, atol=1e-5
        )
