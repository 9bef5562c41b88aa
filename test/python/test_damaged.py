"""Damaged kernels and arguments. Each must work, or be refused at a line of the user's or by name.

TILE_TEST_RUNS=50 tries 20,000, and `-s` shows the tally.
"""

import ast
import collections
import contextlib
import copy
import decimal
import fractions
import io
import linecache
import os
import random
import signal
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest

import tile_opt as t

FILE = "<damaged>"
CPU_SECONDS = 20
CORPUS = ast.parse(Path(__file__).with_name("kernels_to_damage.py").read_text())
CASES = [node for node in CORPUS.body if isinstance(node, ast.FunctionDef)]


def listed(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]


EXPRESSIONS = listed(r"""
    0; 1; -1; 2; 3; 33; 4097; 2**40; 2**63; -2**70; 0.5; -0.0; 1e400; float("nan"); 1j; True; None; ...
    ""; "a\0\ud800\"é"; b"x"; (); (0,); (2, 3); (-1, -1); [1, 2]; []; {}; {1}; {"a": 1}; slice(None)
    range(3); int; t; np; kernel; iter([1]); object(); lambda: 0; lambda a, b: (a, b); lambda a, b: a
    t.int8; t.uint32; t.float64; t.bool; t.float8_e5m2; np.float32(2); np.int8(3); np.arange(3); np.float16
    t.arange(4); t.arange(4) > 1; t.zeros((2, 3)); t.ones((), t.int64); t.shared(4, t.int32); t.num_sms()
""")
# In these, each E becomes an expression.
WRAPPERS = listed("""
    -E; ~E; not E; E[0]; E[None]; E[1:]; E[::0]; E[..., -1]; E[E]; E[E:E]; E(); E(E); (E, E); [E]; [*E]
    E @ E; E ** E; E << E; E % 0; E in E; E is E; E and E; E if E else None; E < E < E; f"{E}"; (w := E)
    [w for w in E]; (yield E)
""")
STATEMENTS = listed("""
    break; continue; return; return E; raise E; assert E, E; del kernel; import os; global g; class C: pass
    E[E] = E; E[E] += E; E.a = E; a, b = E; print(E, E); def kernel(a, *b, c=E): return kernel(a)
""")
BLOCKS = listed("""
    if E:; while E:; for w in E:; for w in range(E):; for w in range(3, E, E):; for w in t.grid(E):
    for w, z in t.grid(E, step=E):; with E:; with t.per_thread() as w:; with t.role(0, 1):
""")
BUILTINS = listed("""
    abs; all; any; bool; divmod; enumerate; float; int; isinstance; len; list; max; min; pow; print; range
    reversed; round; sorted; sum; tuple; zip
""")
FUNCTIONS = [f"t.{name}" for name in t.__all__ if name not in ("load", "simulate")]
ATTRIBUTES = sorted({name for kind in (t.Tile, t.Buffer) for name in dir(kind) if name[0] != "_"})
KEYWORDS = (
    "axis keepdims dtype step warps cluster mask order scope stages precision split_k descending".split()
)
OPERATORS = [
    ast.Add,
    ast.Sub,
    ast.Mult,
    ast.Div,
    ast.FloorDiv,
    ast.Mod,
    ast.Pow,
    ast.MatMult,
    ast.BitAnd,
    ast.LShift,
]


def damage_source(case, rng):
    """Changes one node of a case's kernel or helpers."""
    parts = case.body[:-1]
    nodes = [node for part in parts for node in ast.walk(part)]
    values = [
        n for n in nodes if isinstance(n, ast.expr) and isinstance(getattr(n, "ctx", ast.Load()), ast.Load)
    ]
    pieces = [piece for n in nodes if isinstance(n, ast.JoinedStr) for piece in n.values]
    whole = [n for n in values if not isinstance(n, ast.Slice | ast.Starred) and n not in pieces]
    names = [n.id for n in nodes if isinstance(n, ast.Name)]

    def some_text():
        return rng.choice([rng.choice(EXPRESSIONS), rng.choice(names), ast.unparse(rng.choice(whole))])

    def filled(template, first=None):
        head, *rest = template.split("E")
        return head + "".join(f"({(i == 0 and first) or some_text()}){tail}" for i, tail in enumerate(rest))

    def replace(old, text):
        for parent in [case, *nodes]:
            for field, held in ast.iter_fields(parent):
                if held is old:
                    setattr(parent, field, ast.Name(text))
                elif isinstance(held, list) and old in held:
                    held[held.index(old)] = ast.Name(text)

    def pick(kind):
        return rng.choice([node for node in nodes if isinstance(node, kind)] or [None])

    target, call = rng.choice(whole), pick(ast.Call) or ast.Call(ast.Name("t"), [], [])
    body = pick(ast.FunctionDef | ast.For | ast.If | ast.While | ast.With).body
    at, text = rng.randrange(len(body)), ast.unparse(target)
    match rng.randrange(14):
        case 0 | 1 | 2:
            replace(target, f"({some_text()})")
        case 3:
            replace(target, f"({filled(rng.choice(WRAPPERS), text)})")
        case 4 | 5:
            function = rng.choice(rng.choice([BUILTINS, FUNCTIONS, FUNCTIONS]))
            replace(target, function + filled(rng.choice(["(E)", "(E, E)", "(E, E, E)"]), text))
        case 6:
            replace(target, filled(f"E.{rng.choice(ATTRIBUTES)}{rng.choice(['', '()', '(E)'])}", text))
        case 7:
            call.args[rng.randint(0, len(call.args)) :] = rng.choice([[], [ast.Name(f"({some_text()})")]])
        case 8:
            call.keywords[-1:] = [ast.keyword(rng.choice(KEYWORDS), ast.Name(f"({some_text()})"))]
        case 9:
            (pick(ast.BinOp | ast.AugAssign) or ast.BinOp()).op = rng.choice(OPERATORS)()
        case 10:
            body[at] = rng.choice([ast.Pass(), copy.deepcopy(pick(ast.stmt))])
        case 11:
            body[at:at] = [ast.Expr(ast.Name(filled(rng.choice(STATEMENTS))))]
        case 12:
            inner = "".join(f"\n {line}" for line in ast.unparse(body[at]).splitlines())
            body[at] = ast.parse(filled(rng.choice(BLOCKS)) + inner).body[0]
        case 13:
            pick(ast.arg).arg = rng.choice(["é", "t", "self", "range", "w", "_0"])


def damaged_value(value, rng):
    ones = np.ones((4, 4))
    others = [
        None,
        "4",
        b"4",
        [1.0],
        {},
        0,
        -1,
        3,
        2**31,
        2**64,
        10**400,
        0.5,
        float("nan"),
        True,
        1j,
        np.uint64(2**63),
    ]
    others += [
        fractions.Fraction(1, 3),
        decimal.Decimal(2),
        np.float16(2),
        np.str_("a"),
        np.timedelta64(1),
        t.int8,
        ones,
    ]
    others += [
        np.ma.masked_array(ones),
        np.array(3),
        ones.view(np.recarray),
        np.zeros(2, "i4,f4"),
        np.empty((0,) * 32),
    ]
    if not isinstance(value, np.ndarray) or rng.randrange(4) == 0:
        return rng.choice(others)
    dtype = rng.choice("? i1 u1 u2 i4 u8 f2 f4 f8 g c8 O U1 >f4 >i2 m8[s]".split())
    return rng.choice(
        [
            lambda: value.astype(dtype),
            lambda: value[:0],
            lambda: value[..., :0],
            lambda: value[:1],
            lambda: value[None],
            lambda: value[0, ...],
            lambda: value.T,
            lambda: value[::-2],
            lambda: value[..., 1::2],
            lambda: np.broadcast_to(value[:1], value.shape),
            lambda: np.broadcast_to(value[:1], (2**32, *value.shape[1:])),
            lambda: np.frombuffer(bytearray(value.nbytes + 1), value.dtype, offset=1).reshape(value.shape),
        ]
    )()


def damage_call(arguments, constants, rng):
    at = rng.randrange(len(arguments))
    match rng.randrange(8):
        case 0:
            arguments[at:] = rng.choice([[], arguments[at:] * 2])
        case 1:
            arguments[at] = rng.choice(arguments)
        case 2 | 3:
            constants[rng.choice([*constants, *constants, "X"])] = damaged_value(None, rng)
        case _:
            arguments[at] = damaged_value(arguments[at], rng)


def load(text):
    linecache.cache[FILE] = (len(text), None, text.splitlines(keepends=True), FILE)
    scope = {"t": t, "np": np}
    exec(compile(text, FILE, "exec"), scope)
    return scope.popitem()[1]()


def attempt(seed, report):
    """Verifies one damaged input. Some that pass are also compiled, or run if only the call is damaged."""
    rng = random.Random(seed)
    case = ast.parse(ast.unparse(rng.choice(CASES))).body[0]
    damages_call = rng.randrange(5) == 0
    for _ in range(0 if damages_call else rng.choice([1, 1, 2])):
        damage_source(case, rng)
        case = ast.parse(ast.unparse(case)).body[0]
    report.append(ast.unparse(case))
    kernel, arguments, constants = load(report[0])
    if damages_call:
        damage_call(arguments, constants, rng)
        report.append(f"called with {[getattr(a, 'shape', a) for a in arguments]}, {constants}")
    if not isinstance(kernel, t.JitKernel):
        return
    kernel.ir(*arguments, **constants)
    if rng.randrange(10) == 0:
        is_small = all(np.size(a) < 1000 for a in arguments if isinstance(a, np.ndarray))
        with t.options(step_limit=100_000):
            (kernel if damages_call and is_small else kernel.ptx)(*arguments, **constants)


class Hang(BaseException):
    pass


def verdict_on(error):
    if isinstance(error, t.LaunchError | t.UsageError):
        return "refused"
    if isinstance(error, t.CompileError | t.SimulationError):
        places = [place for each in error.diagnostics[:1] for place in (each, *each.notes)]
        return "refused" if any(place.file == FILE for place in places) else "crashed"
    ours = os.path.dirname(t.__file__)
    # These two are plain arithmetic outside a kernel.
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if f.name not in ("cdiv", "next_power_of_2")
    ]
    is_ours = any(frame.filename.startswith(ours) for frame in frames)
    is_misspelt = isinstance(error, AttributeError) and error.obj is t
    return "crashed" if is_ours and not is_misspelt else "refused by Python"


def outcome(seed):
    report = []
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            attempt(seed, report)
        return "accepted", ""
    except Hang:
        return "crashed", "\n".join([f"seed {seed}: no end after {CPU_SECONDS} s", *report])
    except Exception as error:
        return verdict_on(error), "\n".join([f"seed {seed}: {error!r}", *report])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@pytest.fixture
def limited(monkeypatch):
    def hang(*_):
        raise Hang

    # Nothing is compiled twice, so the cache would only grow.
    monkeypatch.setenv("TILE_CACHE_BYTES", "1")
    previous = signal.signal(signal.SIGVTALRM, hang)
    yield
    signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_undamaged_kernel_compiles(case):
    kernel, arguments, constants = load(ast.unparse(case))
    assert ".entry" in kernel.ptx(*arguments, **constants)


def test_damaged_input_works_or_is_refused(limited):
    count = int(400 * float(os.environ.get("TILE_TEST_RUNS") or 1))
    first = count * int(os.environ.get("TILE_TEST_SEED") or 0)
    outcomes = [outcome(seed) for seed in range(first, first + count)]
    tally = collections.Counter(verdict for verdict, _ in outcomes)
    print(dict(tally))
    crashes = [report for verdict, report in outcomes if verdict == "crashed"]
    if crashes:
        pytest.fail("\n\n".join(crashes))
    assert min(tally["accepted"], tally["refused"]) > count / 20


@t.jit
def apply(X, *, function):
    for i in t.grid(X.shape[0], warps=1):
        X[i, :] = function(X, X[i, :])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X, row: all(X.at), "'.at' needs a subscript"),
        (lambda X, row: t.sort(X), "expected a tile, but got a Buffer; load a tile from it"),
        (lambda X, row: t.reduce(max, ()), "expected a tile, but got a tuple"),
        (lambda X, row: t.static_range(2**40), "at most 65536 items"),
        (lambda X, row: t.role(0, 2**63), "a role's warp is too large"),
        (lambda X, row: X[0, : X.shape[1] ** 2**40], "does not fit in 64 bits"),
        (lambda X, row: X[0, ::0], "step cannot be zero"),
    ],
)
def test_mistakes_that_the_fuzzer_made(function, message):
    with pytest.raises(t.CompileError, match=message):
        apply.ir(np.ones((2, 6)), function=function)


def test_an_empty_batch_of_rows_that_are_not_aligned():
    empty = np.ones((0, 6), np.float32)
    apply(empty, function=lambda X, row: row)
    assert "tile.align = 8" in apply.ir(empty, function=lambda X, row: row)
