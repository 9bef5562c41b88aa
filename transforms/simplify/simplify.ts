/**
 * The generic simplifications, for the tile levels only. Thread-level code is left as its lowering wrote it,
 * so that the standard pipeline gives the same PTX from any of its own dumps.
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { hostAttribute } from "../../dialects/launch/index.ts";
import { isKernel } from "../../dialects/ptx/index.ts";
import { findOp, type Operation } from "../../ir/index.ts";
import { canonicalizePass, csePass, definePass, type Pass } from "../../pass-manager/index.ts";
import { SHARED_BYTES } from "../memory/place-shared.ts";

function isPlaced(func: Operation): boolean {
  return (
    isKernel(func) ||
    !!findOp(func, ({ attributes }) => hostAttribute in attributes || SHARED_BYTES in attributes)
  );
}

function untilPlaced(pass: Pass): Pass {
  return definePass({
    name: `tile-${pass.name}`,
    summary: `Runs ${pass.name} on the functions whose shared memory is not yet placed.`,
    anchor: FuncOp,
    options: pass.options,
    run: (func, options, context) => (isPlaced(func) ? func : pass.run(func, options, context)),
  });
}

export const tileCanonicalizePass = untilPlaced(canonicalizePass);
export const tileCsePass = untilPlaced(csePass);
