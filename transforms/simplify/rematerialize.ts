/** A tensor lives in the registers of the warps that made it, so a grid or role rebuilds those it is given. */

import { FuncOp } from "../../dialects/func/index.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import {
  cloneOp,
  DiagnosticError,
  flatMapBlock,
  freeValues,
  isEffectFree,
  mapBlocks,
  mapOps,
  type Operation,
  substitute,
  TensorType,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { eliminateDeadCode } from "../../rewrites/index.ts";

const isTensor = (value: Value): boolean => TensorType.is(value.type);

/** The ops that make a tensor, in order, without those that `copies` already covers. */
function recipeOf(tensor: Value, copies: ReadonlyMap<Value, Value>, uses: UseIndex): Operation[] | Value {
  const recipe = new Set<Operation>();
  const stack = [tensor];
  while (stack.length > 0) {
    const value = stack[stack.length - 1];
    const op = uses.definingOp(value);
    if (!op || op.regions.length > 0 || !isEffectFree(op)) return value;
    const isMade = (operand: Value): boolean =>
      copies.has(operand) || recipe.has(uses.definingOp(operand) ?? op);
    const missing = op.operands.find((operand) => isTensor(operand) && !isMade(operand));
    if (missing) stack.push(missing);
    else if (stack.pop()) recipe.add(op);
  }
  return [...recipe];
}

function cannotEnter(border: Operation, user: Operation, source: Value, uses: UseIndex): DiagnosticError {
  const origin = uses.definingOp(source) ?? uses.parent(source) ?? border;
  return new DiagnosticError(
    user.location,
    `a tensor from outside cannot enter a '${border.name}', unless it is computed from constants, splats and ` +
      "iotas; pass it through memory",
    [{ location: origin.location, message: `this ${source.type} comes from '${origin.name}'` }],
  );
}

function firstUser(op: Operation, value: Value): Operation {
  return UseIndex.of(op).users(value)[0] ?? op;
}

function rebuildInside(border: Operation, uses: UseIndex): Operation {
  const local = new Set<Value>();
  const copies = new Map<Value, Value>();
  return mapBlocks(border, (block) =>
    flatMapBlock(block, (op) => {
      const rebuilt: Operation[] = [];
      const outside = (op.regions.length > 0 ? freeValues(op) : op.operands).filter(
        (v) => isTensor(v) && !local.has(v),
      );
      for (const tensor of outside) {
        const recipe = copies.has(tensor) ? [] : recipeOf(tensor, copies, uses);
        if (!Array.isArray(recipe)) throw cannotEnter(border, firstUser(op, tensor), recipe, uses);
        for (const step of recipe) rebuilt.push(cloneOp(step, copies));
      }
      for (const result of op.results) local.add(result);
      return outside.length === 0 ? op : [...rebuilt, substitute(op, copies)];
    }),
  );
}

export const rematerializePass = definePass({
  name: "tile-rematerialize",
  summary:
    "Rebuilds constants, splats, iotas and tensors computed from them in the grid or role that uses them.",
  anchor: FuncOp,
  options: {},
  run(func) {
    const uses = UseIndex.of(func);
    const rebuilt = mapOps(func, (op) =>
      GridOp.is(op) || RoleOp.is(op) ? rebuildInside(op, uses) : undefined,
    );
    return rebuilt === func ? func : eliminateDeadCode(rebuilt);
  },
});
