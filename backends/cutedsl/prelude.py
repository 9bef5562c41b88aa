import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import cutlass
from cutlass import BFloat16, Boolean, Float16, Float32, Float64, Int8, Int16, Int32, Int64, Numeric, cute
from cutlass._mlir import ir
from cutlass._mlir.dialects import llvm, nvvm
from cutlass.base_dsl.compiler import DumpDir
from cutlass.experimental import primitives as prims
from cutlass.experimental.cuda.tensor_map import TensorMap, create_tensor_map_tiled

TensorMapArgument = cutlass.GridConstant[TensorMap]
_CONSTRAINTS = {Boolean: "b", Int32: "r", Float32: "f", Int64: "l", Float64: "d"}
_CONSTRAINTS |= dict.fromkeys((Int8, Int16, Float16, BFloat16), "h")


def llvm_op(name: str, result: type[Numeric] | None = None, **attributes: str) -> Callable[..., Numeric]:
    """An LLVM op for which Python has no operator with the same meaning. `to` is the type of a cast."""

    def build(*operands: Numeric, to: type[Numeric] | None = result) -> Numeric:
        to = to or type(operands[-1])
        parsed = {key: ir.Attribute.parse(text) for key, text in attributes.items()}
        values = [operand.ir_value() for operand in operands]
        return to(ir.Operation.create(name, [to.mlir_type], values, parsed).result)

    return build


bitcast, trunc, zext = llvm_op("llvm.bitcast"), llvm_op("llvm.trunc"), llvm_op("llvm.zext")
below = llvm_op("llvm.icmp", Boolean, predicate="6 : i64")


def printf(text: str, *values: Numeric) -> None:
    """The DSL's own printf would read braces as fields, and add a newline."""
    ir.Operation.create("gpu.printf", [], [v.ir_value() for v in values], {"format": ir.StringAttr.get(text)})


def recast(value: Numeric, to: type[Numeric]) -> Numeric:
    """The same low bits under another type."""
    if type(value) is to:
        return value
    width = type(value).width
    return (bitcast if to.width == width else zext if to.width > width else trunc)(value, to=to)


def members(struct: ir.Value, types: Sequence[type[Numeric]]) -> list[Numeric]:
    return [t(llvm.extractvalue(t.mlir_type, struct, [i])) for i, t in enumerate(types)]


def struct_type(types: Sequence[type[Numeric]]) -> ir.Type:
    return llvm.StructType.get_literal([t.mlir_type for t in types])


def ptx(
    text: str,
    *inputs: Numeric,
    results: Sequence[type[Numeric]] = (),
    tied: Sequence[Numeric] = (),
    pure: bool = False,
) -> list[Numeric]:
    """One instruction, whose results are $0 and up, followed by its inputs. Tied results start as given."""
    types = list(results) or [type(value) for value in tied]
    registers = [Int16 if t.width in (8, 16) else t for t in types]
    operands = [recast(value, Int16) if type(value).width in (8, 16) else value for value in (*inputs, *tied)]
    constraints = [
        *("=" + _CONSTRAINTS[t] for t in registers),
        *(_CONSTRAINTS[type(value)] for value in inputs),
        *(str(i) for i in range(len(tied))),
        *([] if pure else ["~{memory}"]),
    ]
    single = len(registers) == 1
    result = llvm.inline_asm(
        registers[0].mlir_type if single else struct_type(registers) if registers else None,
        [value.ir_value() for value in operands],
        text,
        ",".join(constraints),
        has_side_effects=not pure,
    )
    values = [registers[0](result)] if single else members(result, registers)
    return [recast(value, t) for value, t in zip(values, types, strict=True)]


def ptx_op(text: str) -> Callable[..., Numeric]:
    return lambda *operands: ptx(text, *operands, results=[type(operands[0])], pure=True)[0]


def pinned(registers: Sequence[Numeric]) -> list[Numeric]:
    """Keeps the compiler from moving work on these registers across the fence or wait beside the call."""
    return ptx("", tied=registers)


def keep_parameters(parameters: Sequence[Numeric]) -> None:
    """The DSL would drop a parameter that nothing uses, and the launcher passes them all."""
    ptx("", *parameters)


def require(attribute: str, value: str) -> None:
    """Sets a launch bound of the kernel itself, which the DSL would leave to each launch."""
    ir.InsertionPoint.current.block.owner.attributes[attribute] = ir.Attribute.parse(value)


def smem(address: Int32) -> cutlass.Pointer:
    return cutlass.inttoptr(address, cutlass.AddressSpace.smem, Int32)


def cluster_smem(address: Int32) -> cutlass.Pointer:
    return cutlass.inttoptr(address, cutlass.AddressSpace.dsmem, Int32)


def tmem(address: Int32) -> cutlass.Pointer:
    return cutlass.inttoptr(address, cutlass.AddressSpace.tmem, Int32)


def gmem(address: Int64) -> cutlass.Pointer:
    return cutlass.inttoptr(address, cutlass.AddressSpace.gmem, Int32)


def generic(address: Int64) -> cutlass.Pointer:
    return cutlass.inttoptr(address, cutlass.AddressSpace.generic, Int32)


def as_words(values: Sequence[Numeric]) -> list[Int32]:
    return [recast(value, Int32) for value in values]


def from_words(words: cutlass.Vector | Int32, types: Sequence[type[Numeric]]) -> list[Numeric]:
    parts = [words] if type(words) is Int32 else [Int32(words[i]) for i in range(len(types))]
    return [recast(part, t) for part, t in zip(parts, types, strict=True)]


@cute.jit
def mbarrier_wait(
    barrier: cutlass.Pointer, parity: Int32, kind: cutlass.Constexpr, scope: cutlass.Constexpr
) -> None:
    order = "acquire" if scope else None
    while not prims.mbarrier_wait_parity(barrier, parity, kind, scope=scope, order=order):
        pass


def mma_sync(
    a: Sequence[Numeric], b: Sequence[Numeric], c: Sequence[Numeric], k: int, *inputs: str
) -> list[Numeric]:
    pair = ir.VectorType.get([2], Float16.mlir_type)
    words = [[word.ir_value() for word in as_words(values)] for values in (a, b)]
    if inputs[0] == "f16":
        words = [[llvm.bitcast(pair, word) for word in values] for values in words]
    types = [type(value) for value in c]
    result = prims.mma_sync(
        *(struct_type(types), (16, 8, k), "row", "col", *words, [value.ir_value() for value in c]),
        int_overflow_behavior="wrapped" if types[0] is Int32 else None,
        multiplicand_a_ptx_type=inputs[0],
        multiplicand_b_ptx_type=inputs[1],
    )
    return members(result, types)


def wgmma(c: Sequence[Numeric], a: Int64, b: Int64, k: int, *form: str, accumulate: bool) -> list[Numeric]:
    """`form` is the types of A, B and D, and then the layouts of A and B."""
    types = [type(value) for value in c]
    struct = llvm.mlir_undef(struct_type(types))
    for i, value in enumerate(c):
        struct = llvm.insertvalue(struct, value.ir_value(), [i])
    shape = ir.Attribute.parse(f"#nvvm.shape<m = 64, n = {2 * len(c)}, k = {k}>")
    # The wrapper in `prims` fails to unwrap its descriptors, so this takes the op beneath it.
    kinds = [nvvm.WGMMATypes[name] for name in form[:3]]
    scales = (nvvm.WGMMAScaleOut(int(accumulate)), nvvm.WGMMAScaleIn.one, nvvm.WGMMAScaleIn.one)
    layouts = [nvvm.MMALayout[name] for name in form[3:]]
    result = nvvm.wgmma_mma_async(
        struct.type, struct, a.ir_value(), b.ir_value(), shape, *kinds, *scales, *layouts
    )
    return members(result, types)


class KernelFunction(Protocol):
    """What `cute.kernel` makes of a function."""

    def __call__(self, *arguments: object) -> object: ...

    def set_name_prefix(self, name: str, *, remove_cutlass_symbol: bool, keep_mangled_name: bool) -> None: ...


class Kernel(NamedTuple):
    function: KernelFunction
    target: str
    parameters: Sequence[type[Numeric] | type[TensorMap]]
    threads: int
    min_blocks: int


class Compiled(NamedTuple):
    ptx: bytes
    cubin: bytes
    symbol: str


@cute.jit
def _instantiate(kernel: cutlass.Constexpr, seed: Int32) -> None:
    """Only makes the DSL compile the kernel; it would fold a constant argument or grid into the code."""
    arguments = [
        create_tensor_map_tiled(0, Int8, [16, 1], [1], [16, 1]) if t is TensorMap else t(seed + i)
        for i, t in enumerate(kernel.parameters)
    ]
    kernel.function(*arguments).launch(
        grid=[seed, 1, 1], block=[kernel.threads, 1, 1], smem=0, min_blocks_per_mp=kernel.min_blocks
    )


def compile_kernel(name: str) -> Compiled:
    """Needs no GPU. Results are kept in $TILE_CACHE_DIR, by this file's text and the DSL's version."""
    key = hashlib.sha256(Path(__file__).read_bytes() + f"{name} {cutlass.__version__}".encode()).hexdigest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tile-opt"
    folder = Path(os.environ.get("TILE_CACHE_DIR") or home) / "cutedsl"
    entry = folder / key
    stored = entry.read_bytes() if entry.is_file() else b""
    digest, contents = stored[:32], stored[32:]
    if digest != hashlib.sha256(contents).digest():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            kernel = KERNELS[name]
            kernel.function.set_name_prefix(name, remove_cutlass_symbol=True, keep_mangled_name=False)
            options = cute.GPUArch(kernel.target), cute.KeepPTX, cute.KeepCUBIN, DumpDir(scratch)
            cute.compile[options](_instantiate, kernel, Int32(0))
            text, cubin = (next(Path(scratch).glob(f"*.{kind}")).read_bytes() for kind in ("ptx", "cubin"))
            contents = text.rstrip(b"\0") + b"\0" + cubin
            finished = Path(scratch) / key
            finished.write_bytes(hashlib.sha256(contents).digest() + contents)
            finished.replace(entry)
    text, _, cubin = contents.partition(b"\0")
    return Compiled(text, cubin, re.findall(r"\.entry\s+([^\s(]+)", text.decode())[0])


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    for name in KERNELS:
        compiled = compile_kernel(name)
        Path(folder, f"{name}.ptx").write_bytes(compiled.ptx)
        Path(folder, f"{name}.cubin").write_bytes(compiled.cubin)


KERNELS: dict[str, Kernel] = {}
