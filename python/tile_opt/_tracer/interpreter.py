"""Gives Python's expressions and statements their meaning in a kernel."""

import ast
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from tile_opt._errors import CompileError
from tile_opt._language.buffers import Buffer
from tile_opt._language.builder import current, emit_effect, error, quoted
from tile_opt._language.promotion import category
from tile_opt._language.regions import Grid, Range, Scope
from tile_opt._language.tile import Tile
from tile_opt._runtime.guards import MISSING
from tile_opt._tracer.builtin_functions import replacement_for
from tile_opt._tracer.control import INDEX, Carried, Step, branch, counted_loop, truth, while_loop
from tile_opt._tracer.frame import BREAK, FLAGS, RESULT, RETURN, SKIP, Frame, Trace
from tile_opt._tracer.merging import Unbound
from tile_opt._tracer.source import (
    Function,
    Source,
    assigned_names,
    can_leave,
    is_library_code,
    names_read_outside,
    source_of,
)

_OPERATORS: dict[type, Callable[..., Any]] = {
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
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not},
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
    "append extend insert pop remove clear sort reverse update add discard setdefault popitem".split()
)
_MOST_UNROLLED = 1024
_DEEPEST_CALL = 24
_RUN_TIME_MUTATION = "a list, dict or set from outside a run-time branch or loop cannot be changed inside it"


def _negation(value: object) -> object:
    condition = truth(value)
    return ~condition if isinstance(condition, Tile) else not condition


def _contains(item: object, values: Any) -> object:
    if not isinstance(item, Tile):
        return item in values
    found: Any = False
    for value in values:
        found = found | (item == value)
    return found


class Helper:
    """A function that is inlined where a kernel calls it."""

    def __init__(self, function: FunctionType, source: Source, fast_math: bool = False) -> None:
        self.function, self.source, self.fast_math = function, source, fast_math


class Closure:
    """A function or lambda that a kernel defines."""

    def __init__(self, owner: "Interpreter", tree: Function) -> None:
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
        return inline(owner.trace, source, owner, self._signature.bind(*arguments, **keywords))


def inline(trace: Trace, source: Source, outer: Frame | FunctionType, bound: inspect.BoundArguments) -> Any:
    places = current().places
    if len(places) > _DEEPEST_CALL:
        raise error(
            f"calls nest more than {_DEEPEST_CALL} deep; a recursion must end on a constant condition"
        )
    bound.apply_defaults()
    places.append(source.place_of(source.tree))
    try:
        return Interpreter(trace, source, outer, dict(bound.arguments)).run()
    finally:
        places.pop()


class Interpreter(Frame):
    """Each kind of node has a method of its name."""

    def run(self) -> Any:
        tree = self.source.tree
        if isinstance(tree, ast.Lambda):
            return self.evaluate(tree.body)
        self.execute([*tree.body, ast.copy_location(ast.Return(None), tree)])
        return self.lookup(RESULT)

    def evaluate(self, node: ast.expr | ast.stmt) -> Any:
        with self.at(node):
            kind = type(node).__name__
            method = getattr(self, kind, None)
            if not method:
                raise error(f"a kernel cannot hold '{_KEYWORDS.get(kind, kind.lower())}'")
            return method(node)

    def execute(self, statements: list[ast.stmt]) -> None:
        for position, statement in enumerate(statements):
            if self.variables[SKIP] is not False:
                with self.at(statement):
                    self._unless(SKIP, lambda: self.execute(statements[position:]))  # noqa: B023
                return
            self.evaluate(statement)

    def _unless(self, flag: str, step: Step) -> None:
        def proceed() -> None:
            self.variables |= dict.fromkeys(FLAGS[FLAGS.index(flag) :], False)
            step()

        branch(self, self.variables[flag], lambda: self.variables.update({flag: True}), proceed)

    # Expressions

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
        return self.evaluate(node.value)[self.evaluate(node.slice)]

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
            list(Interpreter(self.trace, self.source, self, {})._generate(node.generators, node.elt))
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
        result = _OPERATORS[type(node.op)](self.evaluate(node.left), self.evaluate(node.right))
        return self.made(result) if isinstance(result, list) else result

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        return _OPERATORS.get(type(node.op), _negation)(self.evaluate(node.operand))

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
        compare: Callable[[Any, Any], Any] = _OPERATORS.get(type(op), _contains)
        result = compare(left, right)
        if isinstance(op, ast.NotIn):
            result = _negation(result)
        if position == len(node.ops) - 1:
            return result
        return self._short_circuit(True, result, lambda: self.Compare(node, position + 1, right))

    def IfExp(self, node: ast.IfExp) -> Any:
        sides = (functools.partial(self.evaluate, side) for side in (node.body, node.orelse))
        return branch(self, self.evaluate(node.test), *sides)

    def _inlined(self, function: Any) -> Any:
        """The user's own functions are traced too, so that they can branch on run-time values."""
        if (
            isinstance(function, MethodType)
            and (unbound := self._inlined(function.__func__)) is not function.__func__
        ):
            return lambda *arguments, **keywords: unbound(function.__self__, *arguments, **keywords)
        if isinstance(function, Helper):
            plain, source, fast_math = function.function, function.source, function.fast_math
        elif (
            isinstance(function, FunctionType)
            and not is_library_code(function)
            and (found := source_of(function))
        ):
            plain, source, fast_math = function, found, False
        else:
            return function

        def call(*arguments: object, **keywords: object) -> Any:
            builder = current()
            outer, builder.fast_math = builder.fast_math, builder.fast_math or fast_math
            try:
                bound = inspect.signature(plain, follow_wrapped=False).bind(*arguments, **keywords)
                return inline(self.trace, source, plain, bound)
            finally:
                builder.fast_math = outer

        return call

    def Call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self._items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        owner = getattr(function, "__self__", None)
        if (
            isinstance(owner, list | dict | set)
            and function.__name__ in _MUTATORS
            and not self.may_mutate(owner)
        ):
            raise error(_RUN_TIME_MUTATION)
        arguments = [
            self._inlined(argument) if isinstance(argument, Helper | FunctionType) else argument
            for argument in arguments
        ]
        result = self._inlined(replacement_for(function, arguments))(*arguments, **keywords)
        return self.made(result) if function in (list, dict, set, sorted) else result

    # Statements

    def Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise error("a function inside a kernel takes no decorator")
        self.variables[node.name] = Closure(self, node)

    def _set_item(self, target: ast.Subscript, owner: Any, key: object, value: object) -> None:
        if isinstance(owner, list | dict) and not self.may_mutate(owner):
            _, _, maker = self.trace.containers.get(id(owner), (None, None, None))
            holders = [name for name, held in self.variables.items() if held is owner]
            if (
                maker is not self
                or not isinstance(owner, list)
                or holders != [getattr(target.value, "id", None)]
            ):
                raise error(_RUN_TIME_MUTATION)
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

    def Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self._assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self.evaluate(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            new = _OPERATORS[type(node.op)](old, self.evaluate(node.value))
            # In place, a tile keeps its type.
            keeps_type = isinstance(old, Tile) and old.shape and category(old.dtype) == category(new.dtype)
            return new.to(old.dtype) if keeps_type else self.made(new) if isinstance(new, list) else new

        target = node.target
        if isinstance(target, ast.Subscript):
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self._set_item(target, owner, key, updated(owner[key]))
        else:
            self._assign(target, updated(self.evaluate(target)))

    def Assert(self, node: ast.Assert) -> None:
        value = self.evaluate(node.test)
        message = (
            str(self.evaluate(node.msg)) if node.msg else f"the assertion '{ast.unparse(node.test)}' fails"
        )
        condition = truth(value)
        if isinstance(condition, Tile):
            emit_effect(f"cf.assert {condition.name}, {quoted(message)}")
        elif not condition:
            raise error(message)

    def Raise(self, node: ast.Raise) -> None:
        cause = self.evaluate(node.exc) if node.exc else RuntimeError()
        advice = "" if current().block is current().entry else " (a run-time condition needs 'assert')"
        raise error(f"the kernel raises {cause!r}{advice}")

    def If(self, node: ast.If) -> None:
        branch(
            self, self.evaluate(node.test), lambda: self.execute(node.body), lambda: self.execute(node.orelse)
        )

    def Continue(self, node: ast.Continue) -> None:
        self.variables[SKIP] = True

    def Break(self, node: ast.Break) -> None:
        self.variables |= {SKIP: True, BREAK: True}

    def Return(self, node: ast.Return) -> None:
        result = self.evaluate(node.value) if node.value else None
        self.variables |= dict.fromkeys(FLAGS, True) | {RESULT: result}

    def _isolated(
        self, what: str, body: list[ast.stmt], target: ast.expr | None, value: Callable[[], object]
    ) -> str:
        """Traces a block that hands no value on."""
        if can_leave(body):
            raise error(f"'break' and 'return' cannot leave {what}")
        before = self.variables
        self.variables = dict(before)
        with current().inside() as block:
            if target:
                self._assign(target, value())
            self.execute(body)
        changed = [name for name, held in self.variables.items() if held is not before.get(name, MISSING)]
        lost = Unbound(f"is assigned inside {what}, which hands no value on; store it instead")
        self.variables = before | {name: lost for name in changed if name[0] != "$"}
        return str(block)

    def With(self, node: ast.With) -> None:
        scope = self.evaluate(node.items[0].context_expr)
        if len(node.items) > 1 or not isinstance(scope, Scope):
            raise error("a kernel's 'with' takes one t.role or t.per_thread")
        thread = current().fresh_name()
        block = self._isolated(
            "a 'with'",
            node.body,
            node.items[0].optional_vars,
            lambda: Tile(thread, INDEX) if scope.numbers_threads else None,
        )
        emit_effect(f"{scope.header}{f' ({thread})' * scope.numbers_threads} {block}")

    def _launch(self, node: ast.For, grid: Grid) -> None:
        builder = current()
        if builder.in_grid:
            raise error("a grid cannot stand inside another")
        names = [builder.fresh_name() for _ in grid.bounds]

        def origins() -> object:
            tiles = tuple(Tile(name, INDEX) for name in names)
            is_single = grid.is_flat or (len(tiles) == 1 and isinstance(node.target, ast.Name))
            return tiles[0] if is_single else tiles

        header = grid.header(names)
        builder.in_grid = True
        try:
            emit_effect(f"{header} {self._isolated('a grid', node.body, node.target, origins)}")
        finally:
            builder.in_grid = False
        self.execute(node.orelse)

    def _iteration(self, node: ast.For | ast.While, item: object = None) -> None:
        if isinstance(node, ast.For):
            self._assign(node.target, item)
        self.execute(node.body)
        self.variables[SKIP] = False

    def _carried(self, node: ast.For | ast.While, runs: bool, *more: str) -> Carried:
        names = assigned_names(
            [node.target, *node.body] if isinstance(node, ast.For) else [node.test, *node.body]
        )
        flags = [BREAK, RETURN, RESULT] if can_leave(node.body) else []
        names = [name for name in names if not isinstance(self.variables.get(name), Buffer)]
        return Carried(
            self, [*names, *flags, *more], names_read_outside(self.source.tree, node) if runs else ()
        )

    def _run_time_while(
        self, node: ast.For | ast.While, test: Step, body: Step, runs: bool, *more: str
    ) -> None:
        def iteration() -> None:
            self.variables |= dict.fromkeys(FLAGS, False)
            body()

        while_loop(
            self._carried(node, runs, *more),
            lambda: branch(self, self.variables[BREAK], lambda: False, lambda: truth(test())),
            iteration,
        )

    def _run_time_for(self, node: ast.For, bounds: Range, runs: bool) -> None:
        if not can_leave(node.body):
            counted_loop(bounds, self._carried(node, runs), lambda counter: self._iteration(node, counter))
            return
        done = f"$done{node.lineno}"
        self.variables[done] = 0
        count = -((bounds.start - bounds.stop) // bounds.step)

        def body() -> None:
            self.variables[done] += 1
            self._iteration(node, bounds.start + (self.variables[done] - 1) * bounds.step)

        self._run_time_while(node, lambda: self.variables[done] < count, body, runs, done)

    def _constant_loop(self, iterations: Callable[[], Iterator[bool]], at_run_time: Step) -> None:
        """A loop that only computes constants is run here. Any other stays a loop if it can, or is unrolled.

        `iterations` runs it here, and yields before each later iteration whether it is known to run.
        """
        lines, before, mutations = current().block.lines, dict(self.variables), self.trace.mutations
        length = len(lines)

        def restart() -> None:
            self.variables = dict(before)
            del lines[length:]

        refusal = None
        for count, is_known in enumerate(iterations()):
            if (
                not is_known
                or count > _MOST_UNROLLED**2
                or (len(lines) > length and self.trace.mutations == mutations)
            ):
                break
        else:
            return
        restart()
        try:
            at_run_time()
            return
        except CompileError as cause:
            refusal = cause
        restart()
        if any(not is_known or count == _MOST_UNROLLED for count, is_known in enumerate(iterations())):
            raise refusal

    def _unroll(self, node: ast.For, items: Iterable[object]) -> Iterator[bool]:
        for count, item in enumerate(items):
            if count:
                yield True
            self._unless(BREAK, lambda: self._iteration(node, item))  # noqa: B023
            if self.variables[BREAK] is True:
                return

    def _end_loop(self, node: ast.For | ast.While) -> None:
        broke = self.variables[BREAK]
        self.variables |= dict.fromkeys((SKIP, BREAK), self.variables[RETURN])
        if node.orelse:
            branch(self, broke, lambda: None, lambda: self._unless(SKIP, lambda: self.execute(node.orelse)))

    def For(self, node: ast.For) -> None:
        items = self.evaluate(node.iter)
        if isinstance(items, Grid):
            return self._launch(node, items)
        bounds = Range(items.start, items.stop, items.step) if isinstance(items, range) else items
        if not isinstance(bounds, Range):
            for count, _ in enumerate(self._unroll(node, items)):
                if count == _MOST_UNROLLED:
                    raise error(
                        f"this loop would be unrolled more than {_MOST_UNROLLED} times; loop over a range"
                    )
        elif (known := bounds.known()) is None or bounds.stages:
            self._run_time_for(node, bounds, runs=bool(known))
        else:
            self._constant_loop(
                lambda: self._unroll(node, known), lambda: self._run_time_for(node, bounds, runs=True)
            )
        self._end_loop(node)

    def While(self, node: ast.While) -> None:
        runs = False

        def iterations() -> Iterator[bool]:
            nonlocal runs
            for count in itertools.count():
                broke = self.variables[BREAK]
                goes_on = broke if isinstance(broke, Tile) else not broke and truth(self.evaluate(node.test))
                if goes_on is False:
                    return
                if count or goes_on is not True:
                    yield goes_on is True
                runs = True
                self._iteration(node)

        def at_run_time() -> None:
            self._run_time_while(node, lambda: self.evaluate(node.test), lambda: self._iteration(node), runs)

        self._constant_loop(iterations, at_run_time)
        self._end_loop(node)
