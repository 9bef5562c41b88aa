/** Finds the uses of wgmma's registers that no wait covers. ptxas assembles these without a word. */

import { WgmmaOp, WgmmaWaitOp } from "../../dialects/nvgpu/index.ts";
import { isValueOperand } from "../../dialects/tile/index.ts";
import {
  collect,
  findOp,
  LoopLike,
  type Operation,
  opError,
  TensorType,
  UseIndex,
  type ViewOf,
} from "../../ir/index.ts";

function siblingsOf(op: Operation, uses: UseIndex): readonly Operation[] {
  return uses.placeOf(op)?.block.operations ?? [];
}

/** Whether a group is complete after `later` has run. Nested MMAs and waits get the benefit of the doubt. */
function isRetiredBy(later: readonly Operation[]): boolean {
  let newer = 0;
  for (const op of later) {
    if (WgmmaOp.is(op)) newer++;
    else if (findOp(op, (nested) => WgmmaOp.is(nested))) newer = Infinity;
    const waits = WgmmaWaitOp.is(op) ? [WgmmaWaitOp.view(op)] : collect(op, WgmmaWaitOp);
    if (waits.some(({ pending }) => pending <= newer)) return true;
  }
  return false;
}

function checkWait({ op, accumulators, pending }: ViewOf<typeof WgmmaWaitOp>, uses: UseIndex): void {
  const siblings = siblingsOf(op, uses);
  for (const accumulator of accumulators) {
    const product = uses.producer(accumulator, WgmmaOp)?.op;
    const position = product ? siblings.indexOf(product) : -1;
    if (!product || position < 0 || isRetiredBy(siblings.slice(position + 1, siblings.indexOf(op) + 1)))
      continue;
    throw opError(op, `gives the result of an MMA that pending(${pending}) leaves running`, [
      { location: product.location, message: "started here" },
    ]);
  }
}

function mayWriteRegisters(op: Operation): boolean {
  if (WgmmaWaitOp.is(op)) return false;
  return WgmmaOp.is(op) || op.regions.length > 0 || op.results.some(({ type }) => TensorType.is(type));
}

/** An A that each iteration makes anew reuses its registers, so the MMA must be over by then. */
function checkRegisterOperand({ op, a }: ViewOf<typeof WgmmaOp>, uses: UseIndex): void {
  const path = [op, ...uses.ancestors(op)];
  const depth = path.findIndex((outer) => outer.hasTrait(LoopLike));
  if (!isValueOperand(a) || depth < 0 || !uses.ancestors(a.buffer).includes(path[depth])) return;
  const rest = path
    .slice(0, depth)
    .flatMap((inner) => siblingsOf(inner, uses).slice(siblingsOf(inner, uses).indexOf(inner) + 1));
  const body = siblingsOf(path[depth - 1], uses);
  const firstWriter = body.findIndex(mayWriteRegisters);
  if (isRetiredBy([...rest, ...body.slice(0, firstWriter)])) return;
  throw opError(
    op,
    "may still be reading A from registers when the next iteration replaces it; wait for it first",
  );
}

export function checkPendingGroups(func: Operation): void {
  const products = collect(func, WgmmaOp);
  if (products.length === 0) return;
  const uses = UseIndex.of(func);
  for (const wait of collect(func, WgmmaWaitOp)) checkWait(wait, uses);
  for (const product of products) checkRegisterOperand(product, uses);
}
