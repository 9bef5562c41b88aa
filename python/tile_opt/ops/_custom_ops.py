"""Makes PyTorch ops, which autograd and `torch.compile` treat as their own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import _C, Tensor
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.autograd import forward_ad

from tile_opt._errors import UnsupportedError

_dynamo_callback = _C._dynamo.eval_frame.get_eval_frame_callback
_AUTOGRAD = _C.DispatchKey.AutogradFunctionality
# The dispatcher converts arguments of other types, such as NumPy's integers.
_PLAIN = frozenset((int, float, bool, str, list, type(None), torch.dtype))


def _needs_dispatcher(arguments: Sequence[Any]) -> bool:
    """Whether anything traces or transforms the call, or a tensor is more than its memory."""
    if (
        torch.compiler.is_compiling()
        # A frame that `torch.compile` has given up on, whose callees it would try again.
        or _dynamo_callback() is not None
        or _C._has_torch_function(arguments)
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
    ):
        return True
    for value in arguments:
        # Meta, sparse and batched tensors are like subclasses, and under a dispatch mode all are.
        if type(value) not in _PLAIN and (
            not isinstance(value, Tensor)
            or _C._dispatch_isTensorSubclassLike(value)
            or value.is_neg()
            or value._is_zerotensor()
        ):
            return True
    return False


def _needs_autograd(arguments: Sequence[Any]) -> bool:
    """Inference mode and the body of another op switch autograd off, even where gradients are enabled."""
    return bool(
        _C.is_grad_enabled()
        and _C._any_requires_grad(*arguments)
        and not _C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD)
    )


def _has_tangent(value: object) -> bool:
    """Each transform of `torch.func` may wrap a tensor, and hides the tangents of those around it."""
    if not isinstance(value, Tensor):
        return False
    if not _C._are_functorch_transforms_active():
        return forward_ad.unpack_dual(value).tangent is not None
    transform = retrieve_current_functorch_interpreter()
    if _C._functorch.maybe_get_level(value) == transform.level():
        is_jvp = transform.key() == _C._functorch.TransformType.Jvp
        if is_jvp and forward_ad.unpack_dual(value).tangent is not None:
            return True
        value = _C._functorch.get_unwrapped(value)
    with transform.lower():
        return _has_tangent(value)


# `torch.compile` would trace it without the tangents of the graph's inputs.
_has_tangent_untraced = torch._disable_dynamo(_has_tangent)


class CustomOp:
    """A plain eager call goes round PyTorch's dispatcher, which takes longer than all the rest of it."""

    def __init__(self, name: str, allocate: Callable[..., Any], fill: Callable[..., None]) -> None:
        self._name, self._allocate, self._fill = f"tile_opt::{name}", allocate, fill
        schema = torch.library.infer_schema(allocate, mutates_args=())
        self._registered = torch.library.custom_op(self._name, self._run, mutates_args=(), schema=schema)
        self._registered.register_fake(allocate)
        # Without a backward pass, the registered op raises PyTorch's error once one is asked for.
        self._run_with_autograd: Callable[..., Any] = self._registered

    def _run(self, *arguments: object) -> Any:
        results = self._allocate(*arguments)
        self._fill(results, *arguments)
        return results

    def register_autograd(self, backward: Callable[..., Any], setup_context: Callable[..., None]) -> None:
        self._registered.register_autograd(backward, setup_context=setup_context)

        # With a `setup_context` of its own, a Function would inspect this signature in each call.
        def forward(ctx: Any, *arguments: object) -> Any:
            results = self._run(*arguments)
            setup_context(ctx, arguments, results)
            return results

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(self._name, (torch.autograd.Function,), methods)
        # `Function.apply` only adds what functorch needs, and those calls go to the dispatcher.
        self._run_with_autograd = super(torch.autograd.Function, function).apply  # type: ignore[misc]

    def __call__(self, *arguments: object) -> Any:
        # PyTorch would drop the tangents of a custom op without a word.
        if forward_ad._current_level >= 0 and any(_has_tangent_untraced(value) for value in arguments):
            raise UnsupportedError(f"{self._name} has no forward-mode derivative")
        if _needs_dispatcher(arguments):
            return self._registered(*arguments)
        if _needs_autograd(arguments):
            return self._run_with_autograd(*arguments)
        if _C._autograd._profiler_enabled():
            with _C._profiler._RecordFunctionFast(self._name, arguments):
                return self._run(*arguments)
        return self._run(*arguments)


def custom_op(name: str, allocate: Callable[..., Any]) -> Callable[[Callable[..., None]], Any]:
    """Decorates `fill(results, *arguments)`. `allocate` makes the results, and is the op's fake too."""
    return lambda fill: CustomOp(name, allocate, fill)


def _gradient_like(gradient: Tensor, shape: list[int], dtype: torch.dtype, function: str) -> Tensor:
    return gradient.new_empty(shape, dtype=dtype)


@custom_op("missing_gradient", _gradient_like)
def _missing_gradient(
    result: Tensor, gradient: Tensor, shape: list[int], dtype: torch.dtype, function: str
) -> None:
    raise UnsupportedError(f"{function} has no backward pass")


def forward_only(op: Any, function: str) -> None:
    """The refusal is an op too, since `torch.compile` traces a backward pass that may never run."""

    def keep(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.likes = [
            (list(x.shape), x.dtype) if isinstance(x, Tensor) and x.requires_grad else None for x in inputs
        ]

    def backward(ctx: Any, gradient: Tensor, *others: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(like and _missing_gradient(gradient, *like, function) for like in ctx.likes)

    op.register_autograd(backward, setup_context=keep)
