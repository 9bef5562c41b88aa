"""`@t.jit`: a Python function as a kernel."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import Any, overload

from tile_opt._errors import LaunchError, UsageError
from tile_opt._options import Setting
from tile_opt._runtime.arguments import Argument, TensorView, has_large_integers
from tile_opt._runtime.guards import fingerprint
from tile_opt._runtime.kernel import Kernel, Specialization
from tile_opt._runtime.program import PluginName, Program, plugin_names
from tile_opt._tracer.expressions import Helper
from tile_opt._tracer.source import only_read_parameters, source_of
from tile_opt._tracer.trace import TensorClass, Traced, first_equals, trace


class JitKernel(Kernel, Helper):
    """Positional parameters are tensors and run-time scalars, or None. Keyword-only ones are constants."""

    def __init__(
        self,
        function: Callable[..., Any],
        fast_math: bool,
        plugins: tuple[str, ...],
        pass_options: Mapping[str, Setting],
    ) -> None:
        source = source_of(function) if isinstance(function, FunctionType) else None
        if not isinstance(function, FunctionType) or not source:
            raise UsageError(
                f"@t.jit needs a function whose source is in a file or a notebook, but got {function!r}"
            )
        functools.update_wrapper(self, function, updated=())
        self._signature = inspect.signature(function, follow_wrapped=False)
        parameters = self._signature.parameters.values()
        Kernel.__init__(
            self, function.__name__, [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        )
        Helper.__init__(self, function, source, fast_math)
        self._plugins, self._pass_options = plugins, tuple(pass_options.items())
        self._traces: dict[Hashable, list[Traced]] = {}

    def __reduce__(self) -> str:
        """By name, as a function is pickled."""
        return self.function.__qualname__

    def _bind(
        self, values: tuple[object, ...], keywords: Mapping[str, object]
    ) -> tuple[tuple[object, ...], Mapping[str, object]]:
        try:
            bound = self._signature.bind(*values, **keywords)
        except TypeError as mismatch:
            raise LaunchError(f"'{self.__name__}': {mismatch}") from None
        bound.apply_defaults()
        return bound.args, bound.kwargs

    def _specialize(
        self, arguments: Sequence[Argument | None], constants: Mapping[str, object]
    ) -> Specialization:
        classes = tuple(TensorClass.of(x) if isinstance(x, TensorView) else type(x) for x in arguments)
        key = classes, first_equals(arguments), has_large_integers(arguments), fingerprint(dict(constants))
        known = self._traces.setdefault(key, [])
        traced = next((each for each in known if each.suits(arguments)), None)
        if not traced:
            traced = trace(self, self._names, arguments, constants, self._plugins)
            known[:] = [*(each for each in known if each.guards.hold()), traced]
        program = (
            None
            if traced.text is None
            else Program(traced.text, "<traced>", None, self._plugins, pass_options=self._pass_options)
        )
        return Specialization(program, traced.written, traced.passed, traced.guards.hold)

    def may_write(self) -> list[bool]:
        only_read = only_read_parameters(self.source.tree)
        return [name not in only_read for name in self._names]


@overload
def jit(function: Callable[..., Any], /) -> JitKernel: ...
@overload
def jit(
    *,
    fast_math: bool = ...,
    plugins: Iterable[PluginName] = ...,
    pass_options: Mapping[str, Setting] | None = ...,
) -> Callable[[Callable[..., Any]], JitKernel]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    fast_math: bool = False,
    plugins: Iterable[PluginName] = (),
    pass_options: Mapping[str, Setting] | None = None,
) -> Any:
    """A function with grids is called from the host. One without is a helper, and is inlined."""

    if not isinstance(pass_options, Mapping | None):
        raise UsageError(f"'pass_options' must be a dict by 'pass-name.option', but is {pass_options!r}")

    def decorate(given: Callable[..., Any]) -> JitKernel:
        return JitKernel(given, fast_math, plugin_names(plugins), pass_options or {})

    return decorate(function) if function else decorate
