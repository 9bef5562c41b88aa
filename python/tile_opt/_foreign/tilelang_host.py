"""Runs the host part of a lowered TileLang function: its tensor maps, workspaces, loops and launches."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from tilelang import tvm
from tvm import tirx

from tile_opt._errors import LaunchError, UsageError
from tile_opt._foreign.device import Device
from tile_opt._foreign.parameters import Parameter, pointer, scalar, tensor_map

_AXES = ("x", "y", "z")
# The settings for a cooperative or a dependent launch take no value.
_FLAG_SUFFIX = "_launch"


def _unmodelled(what: object) -> UsageError:
    return UsageError(f"t.simulate cannot run this in a TileLang kernel's host code: {str(what)[:200]}")


class HostRun:
    def __init__(self, device: Device, ptx: str, device_module: Any) -> None:
        self._device, self._ptx = device, ptx
        self._kernels = {name.name_hint: function for name, function in device_module.functions.items()}
        # By name, since lowering replaces the variables themselves.
        self.values: dict[str, Any] = {}
        self._tensors: dict[str, Any] = {}

    def add_tensor(self, buffer: Any, tensor: Any) -> None:
        self._tensors[buffer.name] = tensor
        self.values[buffer.data.name] = tensor.data_ptr()

    def evaluate(self, expression: Any) -> Any:
        if isinstance(expression, tirx.Var) and expression.name in self.values:
            return self.values[expression.name]
        if isinstance(expression, tirx.Call) and expression.op.name.endswith("handle_add_byte_offset"):
            return sum(map(self.evaluate, expression.args))
        known = {
            variable: tirx.const(self.values[variable.name], variable.dtype)
            for variable in tirx.analysis.undefined_vars(expression)
            if variable.name in self.values
        }
        result = tvm.arith.Analyzer().simplify(tirx.stmt_functor.substitute(expression, known))
        if not isinstance(result, tirx.IntImm | tirx.FloatImm):
            raise _unmodelled(expression)
        return result.value

    def unify(self, expression: Any, value: int) -> bool:
        """Whether the expression has this value. One that is linear in a new symbol is made to."""
        unknown = [each for each in tirx.analysis.undefined_vars(expression) if each.name not in self.values]
        if len(unknown) == 1:
            at = []
            for trial in (0, 1):
                self.values[unknown[0].name] = trial
                at.append(self.evaluate(expression))
            self.values[unknown[0].name] = (value - at[0]) // (at[1] - at[0] or 1)
        return bool(self.evaluate(expression) == value)

    def run(self, host_module: Any) -> None:
        """What comes before the compute scope only unpacks and checks the arguments."""
        scopes = []

        def find(node: Any) -> None:
            if isinstance(node, tirx.AttrStmt) and node.attr_key == "compute_scope":
                scopes.append(node.body)

        [function] = host_module.functions.values()
        tirx.stmt_functor.post_order_visit(function.body, find)
        if len(scopes) != 1:
            raise _unmodelled(f"{len(scopes)} compute scopes")
        self._execute(scopes[0])

    def _execute(self, statement: Any) -> None:
        match type(statement).__name__:
            case "SeqStmt":
                for each in statement.seq:
                    self._execute(each)
            case "AttrStmt":
                self._execute(statement.body)
            case "For":
                first = self.evaluate(statement.min)
                step = 1 if statement.step is None else self.evaluate(statement.step)
                for counter in range(first, first + self.evaluate(statement.extent), step):
                    self.values[statement.loop_var.name] = counter
                    self._execute(statement.body)
            case "IfThenElse":
                taken = statement.then_case if self.evaluate(statement.condition) else statement.else_case
                if taken is not None:
                    self._execute(taken)
            case "AssertStmt":
                if not self.evaluate(statement.condition):
                    raise LaunchError(f"the kernel requires {statement.condition}")
            case "AllocBuffer":
                buffer = statement.buffer
                bits = math.prod(map(self.evaluate, buffer.shape)) * buffer.dtype.bits * buffer.dtype.lanes
                self.add_tensor(buffer, torch.empty(-(-bits // 8), dtype=torch.uint8))
            case "Bind":
                is_room = isinstance(statement.value, tirx.Call) and statement.value.op.name.endswith(
                    "stack_alloca"
                )
                self.values[statement.var.name] = None if is_room else self.evaluate(statement.value)
            case "Evaluate" if isinstance(statement.value, tirx.Call):
                self._call(statement.value)
            case "Evaluate" | "DeclBuffer":
                pass
            case _:
                raise _unmodelled(statement)

    def _call(self, call: Any) -> None:
        if not call.op.name.endswith("call_packed"):
            raise _unmodelled(call)
        name, *arguments = call.args
        if name.value in self._kernels:
            self._launch(name.value, [self.evaluate(each) for each in arguments])
        elif name.value in ("__tvm_tensormap_create_tiled", "__tvm_tensormap_create_im2col"):
            values = map(self.evaluate, arguments[1:])
            self.values[arguments[0].name] = _tensor_map(name.value.endswith("im2col"), *values)
        elif "l2" not in name.value and "access_policy" not in name.value:
            raise _unmodelled(call)

    def _launch(self, name: str, values: Sequence[Any]) -> None:
        kernel = self._kernels[name]
        all_tags = kernel.attrs["tirx.kernel_launch_params"]
        tags = [tag for tag in all_tags if not tag.endswith(_FLAG_SUFFIX)]
        settings = dict(zip(tags, values[len(kernel.params) :], strict=True))
        cluster = [settings.get(f"tir.cluster_dim_{axis}", 1) for axis in _AXES]
        self._device.launch(
            self._ptx,
            name,
            [
                _parameter(variable.dtype, value)
                for variable, value in zip(kernel.params, values, strict=False)
            ],
            self._tensors,
            grid=[settings.get(f"blockIdx.{axis}", 1) for axis in _AXES],
            block=[settings.get(f"threadIdx.{axis}", 1) for axis in _AXES],
            cluster=cluster if math.prod(cluster) > 1 else None,
            shared_bytes=settings.get("tirx.use_dyn_shared_memory", 0),
            cooperative=any("cooperative" in tag for tag in all_tags),
        )


def _tensor_map(is_im2col: bool, dtype: int, rank: int, address: int, *rest: int) -> Parameter:
    values = iter(rest)
    lengths = [rank, rank, rank, rank - 2, rank - 2, 2] if is_im2col else [rank] * 4
    dims, strides, *shape = ([next(values) for _ in range(length)] for length in lengths)
    interleave, swizzle, _, fill = values
    if interleave:
        raise _unmodelled("an interleaved tensor map")
    box, steps = (shape[3][::-1], shape[0]) if is_im2col else shape
    corners = shape[1:3] if is_im2col else []
    return tensor_map(address, dtype, dims, strides[1:], box, swizzle, fill == 1, steps, corners)


def _parameter(dtype: Any, value: Any) -> Parameter:
    if isinstance(value, dict):
        return value
    if dtype == "handle":
        return pointer(value)
    return scalar(value, dtype.bits, getattr(torch, str(dtype)) if "float" in str(dtype) else None)
