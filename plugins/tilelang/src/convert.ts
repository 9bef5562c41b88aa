/** The pass, and the walk that looks up the rule for each node. */
import { type Block, definePass, findOp, type Operation, Region, type Value } from "tile-opt";
import { func } from "tile-opt/dialects";
import { callRules } from "./calls/index.ts";
import { awaitWgmmas } from "./calls/mmas.ts";
import { Context } from "./context.ts";
import { when } from "./control/branches.ts";
import { emitRoles, runOfRoles } from "./control/roles.ts";
import { statementRules } from "./control/statements.ts";
import { digitForm, dimensionOf, threadDigit } from "./control/threads.ts";
import { BindOp, ConstantOp, ExprOp, ForOp, LoadOp } from "./dialect.ts";
import { evaluateExpr } from "./expressions.ts";
import { read } from "./memory/access.ts";
import { literalOf } from "./memory/buffers.ts";
import { elementAt } from "./memory/regions.ts";
import { callOf, statementsOf, Tree } from "./tree.ts";
import { datumOf, FALSE, not } from "./values/arithmetic.ts";
import type { Datum } from "./values/emitter.ts";
import { integerDatum } from "./values/integers.ts";
import { scalarOf } from "./values/types.ts";

class Converter extends Context {
  /** A role cannot use the tensors of the code around it, so it computes such a name again. */
  #recompute(value: Value, op: Operation | undefined): Datum {
    const thread = op ? undefined : ForOp.match(this.tree.uses.parent(value))?.thread;
    if (thread)
      return integerDatum(digitForm(this, threadDigit(this.kernel, dimensionOf(thread))), value.type);
    if (!op) return this.once(`argument ${value.id}`, () => datumOf(value, [], value.type));
    if (!BindOp.is(op)) return this.refuse(`'${op.name}' cannot stand in an expression`);
    if (this.tree.contains(op.operands[0], (_, node) => LoadOp.is(node), false))
      this.refuse(
        `'${value.name}' is loaded on one side of a branch on the thread number, and used on the other`,
      );
    return this.evaluate(op.operands[0]);
  }

  override evaluate(value: Value): Datum {
    const known = this.names.get(value);
    if (known) return known;
    const op = this.tree.uses.definingOp(value);
    const [constant, expr, load, call] = [
      ConstantOp.match(op),
      ExprOp.match(op),
      LoadOp.match(op),
      callOf(op),
    ];
    if (constant)
      return (
        literalOf(this, constant.literal, scalarOf(value.type)) ??
        this.refuse("a number is needed here, but this is a string")
      );
    if (expr) return evaluateExpr(this, expr);
    if (load) return read(this, elementAt(this, load));
    if (!call) return this.#recompute(value, op);
    const rule = callRules.get(call.name) ?? this.refuse(`T.${call.name} has no counterpart in tile-opt`);
    return rule(this, call) ?? FALSE;
  }

  override execute(block: Block | readonly Operation[] | undefined): void {
    const statements: readonly Operation[] = Array.isArray(block)
      ? block
      : statementsOf(block as Block | undefined);
    for (let at = 0; at < statements.length; ) {
      const statement = statements[at];
      this.at(statement.location, () => {
        const run = runOfRoles(this, statements.slice(at));
        const rule =
          statementRules.get(statement.name) ??
          this.refuse(`'${statement.name}' cannot stand among TileLang's statements`);
        if (run) emitRoles(this, run);
        else rule(this, statement);
        at += run?.statements.length ?? 1;
      });
      const skip = this.position.jumps?.skip;
      const skipped = skip && this.content(skip);
      if (!skip || !skipped || skipped.constant === 0) continue;
      when(this, not(this, skipped), () => {
        this.assign(skip, FALSE);
        this.execute(statements.slice(at));
      });
      return;
    }
  }

  override awaitMmas(pending = 0): void {
    awaitWgmmas(this, pending);
  }
}

function convertFunction(source: Operation): Operation {
  if (!findOp(source, (op) => op.definition.dialect === "tilelang")) return source;
  const [entry] = func.FuncOp.view(source).body.blocks;
  const c = new Converter(new Tree(source), "tilelang.fast_math" in source.attributes);
  const body = c.block(entry.arguments, () => {
    c.execute(statementsOf(entry).filter((op) => !func.ReturnOp.is(op)));
    c.at(source.location, () => c.emit(func.ReturnOp, {}));
  });
  return source.with({ regions: [new Region([body])] }).withAttribute("tilelang.fast_math", undefined);
}

export const tilelangToTile = definePass({
  name: "tilelang-to-tile",
  summary:
    "Converts TileLang's tree to the tile language: fragments become values, and threads and parallel loops tensors.",
  anchor: func.FuncOp,
  run: convertFunction,
});
