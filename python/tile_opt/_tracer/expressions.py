"""The meaning of Python's expressions, and of the targets of its assignments, in a kernel."""

import abc
import ast
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, MutableMapping, MutableSequence, MutableSet
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tile_opt._dtypes import DType, bool_
from tile_opt._language.buffers import Buffer
from tile_opt._language.builder import current, error
from tile_opt._language.tile import Tile, kind_of
from tile_opt._runtime.guards import MISSING
from tile_opt._tracer.builtin_functions import replacement_for
from tile_opt._tracer.control import Step, branch, truth
from tile_opt._tracer.frame import Frame, cell_contents
from tile_opt._tracer.source import (
    Function,
    Source,
    is_library_code,
    is_outdated,
    source_of,
)

OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: operator.pow,
        ast.MatMult: operator.matmul,
    },
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.LShift: operator.lshift, ast.RShift: operator.rshift},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_KEYWORDS = {
    "ClassDef": "class",
    "ImportFrom": "import",
    "Delete": "del",
    "TryStar": "try",
    "YieldFrom": "yield",
}
_MUTATORS = frozenset(
    """append extend insert pop remove clear sort reverse update add discard setdefault popitem
    appendleft extendleft popleft rotate fill put send __next__""".split()
)
_MUTABLE = (MutableSequence, MutableMapping, MutableSet, np.ndarray, Iterator)
_DEEPEST_CALL = 24
RUN_TIME_MUTATION = "a Python container from outside a run-time branch or loop cannot be changed inside it"


def _negation(value: object) -> object:
    condition = truth(value)
    return ~condition if isinstance(condition, Tile) else not condition


def _contains(item: object, values: Any) -> object:
    if not isinstance(item, Tile | DType):
        return item in values
    found: Any = False
    for value in values:
        found = found | (item == value)
    return found


def _compare(op: ast.cmpop, left: Any, right: Any) -> object:
    if isinstance(op, ast.Is | ast.IsNot):
        is_flag = [
            isinstance(x, bool) or (isinstance(x, Tile) and x.kind == ((), bool_, True))
            for x in (left, right)
        ]
        result = left == right if all(is_flag) else left is right
    elif isinstance(op, ast.In | ast.NotIn):
        result = _contains(left, right)
    else:
        for tensor, other in ((left, right), (right, left)):
            if isinstance(tensor, Buffer) and other is not None:
                kind_of(tensor)
        return OPERATORS[type(op)](left, right)
    return _negation(result) if isinstance(op, ast.IsNot | ast.NotIn) else result


class Helper:
    """A function that is inlined where a kernel calls it."""

    def __init__(self, function: FunctionType, source: Source, fast_math: bool = False) -> None:
        self.function, self.source, self.fast_math = function, source, fast_math


class Closure:
    """A function or lambda that a kernel defines."""

    def __init__(self, owner: "Expressions", tree: Function) -> None:
        self._owner, self._tree = owner, tree
        arguments, Parameter = tree.args, inspect.Parameter
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
        groups: list[tuple[Any, Iterable[tuple[ast.arg | None, ast.expr | None]]]] = [
            (Parameter.POSITIONAL_OR_KEYWORD, zip(positional, defaults, strict=True)),
            (Parameter.VAR_POSITIONAL, [(arguments.vararg, None)]),
            (Parameter.KEYWORD_ONLY, zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)),
            (Parameter.VAR_KEYWORD, [(arguments.kwarg, None)]),
        ]
        self._signature = inspect.Signature(
            [
                Parameter(argument.arg, kind, default=owner.evaluate(default) if default else Parameter.empty)
                for kind, pairs in groups
                for argument, default in pairs
                if argument
            ]
        )

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        owner = self._owner
        source = Source(owner.source.file, owner.source.lines, self._tree)
        return owner.inline(source, owner, self._signature.bind(*arguments, **keywords))


class Expressions(Frame, abc.ABC):
    """Each kind of node has a method of its name."""

    def evaluate(self, node: ast.expr | ast.stmt) -> Any:
        with self.at(node):
            kind = type(node).__name__
            method = getattr(self, kind, None)
            if not method:
                raise error(f"a kernel cannot hold '{_KEYWORDS.get(kind, kind.lower())}'")
            return method(node)

    @abc.abstractmethod
    def run(self) -> Any:
        """Gives the function's result."""

    def inline(self, source: Source, outer: Frame | FunctionType, bound: inspect.BoundArguments) -> Any:
        places = current().places
        if len(places) > _DEEPEST_CALL:
            raise error(
                f"calls nest more than {_DEEPEST_CALL} deep; a recursion must end on a constant condition"
            )
        bound.apply_defaults()
        places.append(source.place_of(source.tree))
        try:
            return type(self)(self.trace, source, outer, dict(bound.arguments)).run()
        finally:
            places.pop()

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def Name(self, node: ast.Name) -> Any:
        return self.lookup(node.id)

    def Attribute(self, node: ast.Attribute) -> Any:
        owner = self.evaluate(node.value)
        package = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
        is_fixed = package.partition(".")[0] in ("tile_opt", "math", "builtins") and not isinstance(
            owner, type
        )
        value = MISSING if is_fixed else self.trace.guards.read(getattr, owner, node.attr)
        return getattr(owner, node.attr) if value is MISSING else value

    def Subscript(self, node: ast.Subscript) -> Any:
        return self.exposed(self.evaluate(node.value))[self.evaluate(node.slice)]

    def Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.evaluate(part) for part in (node.lower, node.upper, node.step)))

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items = (self.evaluate(n.value) if isinstance(n, ast.Starred) else [self.evaluate(n)] for n in nodes)
        return [item for some in items for item in some]

    def Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._items(node.elts))

    def List(self, node: ast.List) -> Any:
        return self.made(self._items(node.elts))

    def Set(self, node: ast.Set) -> Any:
        return self.made(set(self._items(node.elts)))

    def Dict(self, node: ast.Dict) -> Any:
        result: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            result.update({self.evaluate(key): self.evaluate(value)} if key else self.evaluate(value))
        return self.made(result)

    def _generate(self, clauses: list[ast.comprehension], element: ast.expr) -> Iterator[Any]:
        if not clauses:
            yield self.evaluate(element)
            return
        for item in self.evaluate(clauses[0].iter):
            self._assign(clauses[0].target, item)
            if all(self.evaluate(test) for test in clauses[0].ifs):
                yield from self._generate(clauses[1:], element)

    def ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        return self.made(
            list(type(self)(self.trace, self.source, self, {})._generate(node.generators, node.elt))
        )

    GeneratorExp = ListComp

    def JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.evaluate, node.values))

    def FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.evaluate(node.value)
        if isinstance(value, Tile):
            raise error("a run-time value cannot go into a string; pass it to print as an argument")
        conversions: dict[int, Callable[[object], object]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}
        shown = conversions[node.conversion](value) if node.conversion in conversions else value
        return format(shown, self.evaluate(node.format_spec) if node.format_spec else "")

    def Lambda(self, node: ast.Lambda) -> Closure:
        return Closure(self, node)

    def NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.variables[node.target.id] = self.evaluate(node.value)
        return value

    def BinOp(self, node: ast.BinOp) -> Any:
        result = OPERATORS[type(node.op)](self.evaluate(node.left), self.evaluate(node.right))
        return self.made(result) if isinstance(result, list) else result

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        return OPERATORS.get(type(node.op), _negation)(self.evaluate(node.operand))

    def _short_circuit(self, is_and: bool, first: object, rest: Step) -> Any:
        return (
            branch(self, first, rest, lambda: first) if is_and else branch(self, first, lambda: first, rest)
        )

    def BoolOp(self, node: ast.BoolOp, position: int = 0) -> Any:
        value = self.evaluate(node.values[position])
        if position == len(node.values) - 1:
            return value
        return self._short_circuit(
            isinstance(node.op, ast.And), value, lambda: self.BoolOp(node, position + 1)
        )

    def Compare(self, node: ast.Compare, position: int = 0, left: object = MISSING) -> Any:
        left = self.evaluate(node.left) if left is MISSING else left
        op, right = node.ops[position], self.evaluate(node.comparators[position])
        result = _compare(op, left, right)
        if position == len(node.ops) - 1:
            return result
        return self._short_circuit(True, result, lambda: self.Compare(node, position + 1, right))

    def IfExp(self, node: ast.IfExp) -> Any:
        sides = (functools.partial(self.evaluate, side) for side in (node.body, node.orelse))
        return branch(self, self.evaluate(node.test), *sides)

    def _source_of(self, function: FunctionType) -> Source | None:
        """Without its source a function runs as it stands, so all that it names counts as read."""
        read, code = self.trace.guards.read, function.__code__
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            read(getattr, function, name)
        source = source_of(function)
        if source and not is_outdated(source.lines, code):
            return source
        cells = (read(cell_contents, cell, "") for cell in function.__closure__ or ())
        for value in (*cells, *(read(dict.get, function.__globals__, name) for name in code.co_names)):
            self.exposed(value)
        return None

    def _inlined(self, function: Any) -> Any:
        """The user's own functions are traced too, so that they can branch on run-time values."""
        if isinstance(function, functools.partial):
            return functools.partial(self._inlined(function.func), *function.args, **function.keywords)
        if isinstance(function, MethodType):
            unbound = self._inlined(function.__func__)
            return function if unbound is function.__func__ else functools.partial(unbound, function.__self__)
        if isinstance(function, Helper):
            plain, source, fast_math = function.function, function.source, function.fast_math
        elif isinstance(function, FunctionType):
            if is_library_code(function) or not (found := self._source_of(function)):
                return function
            plain, source, fast_math = function, found, False
        else:
            return self._called_object(function)

        def call(*arguments: object, **keywords: object) -> Any:
            builder = current()
            outer, builder.fast_math = builder.fast_math, builder.fast_math or fast_math
            try:
                bound = inspect.signature(plain, follow_wrapped=False).bind(*arguments, **keywords)
                return self.inline(source, plain, bound)
            finally:
                builder.fast_math = outer

        return call

    def _called_object(self, called: Any) -> Any:
        if isinstance(called, type) or type(called).__module__.partition(".")[0] in ("tile_opt", "builtins"):
            return called
        torch = sys.modules.get("torch")
        name = "forward" if torch and isinstance(called, torch.nn.Module) else "__call__"
        method = self.trace.guards.read(getattr, called, name)
        return self._inlined(method) if isinstance(method, MethodType) else called

    def Call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self._items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        owner = arguments[0] if function is next and arguments else getattr(function, "__self__", None)
        mutates = isinstance(owner, _MUTABLE) and (function is next or function.__name__ in _MUTATORS)
        if mutates and not self.may_mutate(owner):
            raise error(RUN_TIME_MUTATION)
        arguments = [
            self._inlined(argument) if isinstance(argument, Helper | FunctionType) else argument
            for argument in arguments
        ]
        traced = self._inlined(replacement_for(function, arguments))
        if traced is function:
            for value in (owner, *arguments, *keywords.values()):
                self.exposed(value)
        result = traced(*arguments, **keywords)
        is_new = isinstance(function, type) or (traced is function and isinstance(result, _MUTABLE))
        return self.made(result) if is_new and id(result) not in self.trace.containers else result

    def _set_item(self, target: ast.Subscript, owner: Any, key: object, value: object) -> None:
        if not isinstance(owner, Buffer | Tile | tuple) and not self.may_mutate(owner):
            _, _, maker = self.trace.containers.get(id(owner), (None, None, None))
            holders = [name for name, held in self.variables.items() if held is owner]
            if (
                maker is not self
                or not isinstance(owner, list)
                or holders != [getattr(target.value, "id", None)]
            ):
                raise error(RUN_TIME_MUTATION)
            # Its one name gets a new list, which branches and loops then carry.
            owner = self.variables[holders[0]] = self.made(list(owner))
        owner[key] = value

    def _assign(self, target: ast.expr, value: Any) -> None:
        with self.at(target):
            if isinstance(target, ast.Name):
                self.variables[target.id] = value
            elif isinstance(target, ast.Subscript):
                self._set_item(target, self.evaluate(target.value), self.evaluate(target.slice), value)
            elif isinstance(target, ast.Tuple | ast.List):
                items, names = list(value), len(target.elts)
                star = next(
                    (at for at, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None
                )
                if star is not None and len(items) >= names - 1:
                    end = len(items) - (names - 1 - star)
                    items[star:end] = [self.made(items[star:end])]
                if len(items) != names:
                    raise error(f"{len(items)} values cannot be unpacked into {names} names")
                for part, item in zip(target.elts, items, strict=True):
                    self._assign(part.value if isinstance(part, ast.Starred) else part, item)
            else:
                raise error("a kernel cannot assign to an attribute")
