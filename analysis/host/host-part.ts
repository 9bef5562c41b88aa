/** What the host part of a function may hold. */

import { ConstantOp } from "../../dialects/arith/index.ts";
import { AssertOp } from "../../dialects/cf/index.ts";
import { entryBlock, FuncOp, ReturnOp } from "../../dialects/func/index.ts";
import { launchDialect } from "../../dialects/launch/index.ts";
import { AllocOp, DeallocOp } from "../../dialects/memref/index.ts";
import { ForOp, IfOp, YieldOp } from "../../dialects/scf/index.ts";
import { MultiprocessorsOp } from "../../dialects/tile/index.ts";
import {
  type Block,
  DiagnosticError,
  findOp,
  MemRefType,
  type Operation,
  opError,
  stridesOf,
  type Type,
} from "../../ir/index.ts";
import { elementNameOf, hostOperationOf } from "./host-operations.ts";

const WORKSPACE_ALIGNMENT = 256;

function whyNotOnHost(op: Operation): string | undefined {
  const alloc = AllocOp.match(op);
  if (alloc) {
    const { type } = alloc.result;
    const fits = !type.layout && isTensorType(type) && (alloc.alignment ?? 1) <= WORKSPACE_ALIGNMENT;
    return fits
      ? undefined
      : `makes a workspace, which must be row-major and aligned to at most ${WORKSPACE_ALIGNMENT} bytes`;
  }
  if (ForOp.match(op)?.unsignedCmp) return "cannot compare unsigned bounds in a function's host part";
  if ([ConstantOp, ForOp, IfOp].some((definition) => definition.is(op))) {
    const wrong = op.results.find(({ type }) => !elementNameOf(type));
    return wrong && `gives ${wrong.type}, but a function's host part computes only scalars`;
  }
  const plain = [ReturnOp, YieldOp, DeallocOp, AssertOp, MultiprocessorsOp, ...launchDialect.operations];
  if (plain.some((definition) => definition.is(op)) || hostOperationOf(op)) return undefined;
  return "cannot run in a function's host part; move it into a 'tile.grid'";
}

function isTensorType(type: Type): boolean {
  return MemRefType.is(type) && !type.memorySpace && !!elementNameOf(type.element) && !!stridesOf(type);
}

/** Why launchers could not call a function with this signature. */
export function signatureProblem(func: Operation): DiagnosticError | undefined {
  const { function_type, body } = FuncOp.view(func);
  if (function_type.results.length > 0) {
    return opError(func, "cannot return values from the device; write them to a memref argument");
  }
  if (body.blocks.length !== 1)
    return opError(func, "needs a body of one block to be launched; use 'scf' for control flow");
  const wrong = entryBlock(func).arguments.find(({ type }) => !elementNameOf(type) && !isTensorType(type));
  const problem = `a caller passes scalars and strided memrefs in global memory, not ${wrong?.type}`;
  return wrong && new DiagnosticError(wrong.location ?? func.location, problem);
}

/** Why launchers could not run a body whose grids have become launches. */
export function hostPartProblem(body: Block): DiagnosticError | undefined {
  const op = findOp(body, (candidate) => whyNotOnHost(candidate) !== undefined);
  return op && opError(op, whyNotOnHost(op) ?? "");
}
