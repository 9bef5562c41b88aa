"""Loops, grids and roles, which complete the interpreter of a kernel's Python."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator

from tile_opt._errors import CompileError
from tile_opt._language.builder import current, emit_effect, error
from tile_opt._language.regions import Grid, Range, Scope
from tile_opt._language.tile import Tile
from tile_opt._runtime.guards import MISSING
from tile_opt._tracer.control import INDEX, Carried, Step, branch, counted_loop, truth, while_loop
from tile_opt._tracer.frame import BREAK, FLAGS, RESULT, RETURN, SKIP
from tile_opt._tracer.merging import Unbound
from tile_opt._tracer.source import (
    assigned_names,
    can_leave,
    names_read_outside,
)
from tile_opt._tracer.statements import Statements

_MOST_UNROLLED = 1024
# Past these, a loop is taken not to end while it is traced.
_MOST_CONSTANT_ITERATIONS, _MOST_UNROLLED_OPS = 2**15, 2**14


class Interpreter(Statements):
    def _isolated(
        self, what: str, body: list[ast.stmt], target: ast.expr | None, value: Callable[[], object]
    ) -> str:
        """Traces a block that hands no value on."""
        if can_leave(body):
            raise error(f"'break' and 'return' cannot leave {what}; 'continue' ends a grid's tile")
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
        head = node.target if isinstance(node, ast.For) else node.test
        flags = [BREAK, RETURN, RESULT] if can_leave(node.body) else []
        first_set_inside = names_read_outside(self.source.tree, node) if runs else set()
        if isinstance(node, ast.While):
            # The test always runs, and hands what its `:=` assigns to the body and to what follows.
            first_set_inside.update(assigned_names([head]))
        return Carried(self, [*assigned_names([head, *node.body]), *flags, *more], first_set_inside)

    def _run_time_while(
        self, node: ast.For | ast.While, test: Step, body: Step, runs: bool, *more: str
    ) -> None:
        if not current().in_grid:
            raise error("outside a grid, a 'while', or a loop that can end early, needs constant conditions")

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
        length, most_ops = len(lines), current().op_count + _MOST_UNROLLED_OPS

        def restart() -> None:
            self.variables = dict(before)
            del lines[length:]

        refusal = None
        for count, is_known in enumerate(iterations()):
            if (
                not is_known
                or count > _MOST_CONSTANT_ITERATIONS
                or current().op_count > most_ops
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
            most_ops = current().op_count + _MOST_UNROLLED_OPS
            for count in itertools.count():
                broke = self.variables[BREAK]
                goes_on = broke if isinstance(broke, Tile) else not broke and truth(self.evaluate(node.test))
                if goes_on is False:
                    return
                if count or goes_on is not True:
                    yield goes_on is True and current().op_count <= most_ops
                runs = True
                self._iteration(node)

        def at_run_time() -> None:
            self._run_time_while(node, lambda: self.evaluate(node.test), lambda: self._iteration(node), runs)

        self._constant_loop(iterations, at_run_time)
        self._end_loop(node)
