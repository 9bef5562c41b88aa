"""Statements, but for those that open a loop, a grid or a role."""

import ast
import contextlib
from typing import Any

from tile_opt._errors import CompileError
from tile_opt._language.builder import current, emit_effect, error, quoted
from tile_opt._language.promotion import category
from tile_opt._language.tile import Tile
from tile_opt._tracer.control import Step, branch, truth
from tile_opt._tracer.expressions import OPERATORS, RUN_TIME_MUTATION, Closure, Expressions
from tile_opt._tracer.frame import BREAK, FLAGS, RESULT, SKIP
from tile_opt._tracer.source import names_read_outside


class Statements(Expressions):
    def run(self) -> Any:
        tree = self.source.tree
        if isinstance(tree, ast.Lambda):
            return self.evaluate(tree.body)
        self.execute([*tree.body, ast.copy_location(ast.Return(None), tree)])
        return self.lookup(RESULT)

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

    def Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise error("a function inside a kernel takes no decorator")
        self.variables[node.name] = Closure(self, node)

    def Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self._assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self._assign(node.target, self.evaluate(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            new = OPERATORS[type(node.op)](old, self.evaluate(node.value))
            # In place, a tile keeps its type.
            keeps_type = isinstance(old, Tile) and old.shape and category(old.dtype) == category(new.dtype)
            return new.to(old.dtype) if keeps_type else self.made(new) if isinstance(new, list) else new

        target = node.target
        if isinstance(target, ast.Subscript):
            owner, key = self.evaluate(target.value), self.evaluate(target.slice)
            self._set_item(target, owner, key, updated(owner[key]))
            return
        old = self.evaluate(target)
        if isinstance(old, list) and isinstance(node.op, ast.Add):
            if not self.may_mutate(old):
                raise error(RUN_TIME_MUTATION)
            old.extend(self.evaluate(node.value))
        elif (
            isinstance(old, Tile)
            and old.shape
            and isinstance(target, ast.Name)
            and target.id not in names_read_outside(self.source.tree, node)
        ):
            raise error(f"this gives '{target.id}' a new tile, which nothing reads; return or store it")
        else:
            self._assign(target, updated(old))

    def Assert(self, node: ast.Assert) -> None:
        value = self.evaluate(node.test)
        message = f"the assertion '{ast.unparse(node.test)}' fails"
        # A message that needs run-time values cannot be built.
        with contextlib.suppress(CompileError):
            message = str(self.evaluate(node.msg)) if node.msg else message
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
