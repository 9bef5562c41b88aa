/** Patterns and passes that lower tile-level ops to one thread's program, in place inside their grid. */

import { memrefAlignment } from "../../analysis/alignment.ts";
import { indexFacts } from "../../analysis/index-facts.ts";
import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import { readOnlyAttribute } from "../../dialects/launch/index.ts";
import { PerThreadOp } from "../../dialects/tile/index.ts";
import { warpsOf } from "../../dialects/tile/scope.ts";
import { checkFeatures } from "../../interfaces/features.ts";
import { distributedTypesIn } from "../../interfaces/layout-needs.ts";
import type { Registry } from "../../ir/index.ts";
import {
  type Builder,
  erase,
  findOp,
  noMatch,
  type OpDefinition,
  type Operation,
  type OpView,
  type ProducerLookup,
  replaceWith,
  TensorType,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { applyConversion, defineConversion } from "../../rewrites/index.ts";
import { type Target, targets } from "../../targets/index.ts";
import { targetOption } from "../../transforms/target-option.ts";
import type { ThreadScope } from "./thread-builder.ts";
import { ThreadBuilder } from "./thread-builder.ts";

type Replacement = Value | readonly Value[] | Readonly<Record<string, Value | readonly Value[] | undefined>>;

export interface ThreadPattern {
  readonly name: string;
  /** The kind of op that the pattern lowers, or a test for a family of them. */
  readonly root: OpDefinition | ((op: Operation) => boolean);
  /** Emits the op's code, and gives the values that replace its results. */
  lower(op: Operation, t: ThreadBuilder): Replacement | undefined;
}

export function threadPattern<V extends OpView, F extends object>(
  root: OpDefinition<V, F>,
  // biome-ignore lint/suspicious/noConfusingVoidType: the lowering of an op without results returns nothing
  lower: (view: V, t: ThreadBuilder) => Replacement | void,
): ThreadPattern {
  return { name: `lower-${root.name}`, root, lower: (op, t) => lower(root.view(op), t) ?? undefined };
}

/** A builder for code that stands below `ancestors`, which are in `func`; none outside a grid. */
function threadBuilder(
  builder: Builder & ProducerLookup,
  func: Operation,
  ancestors: readonly Operation[],
  { target, distributed }: Pick<ThreadScope, "target" | "distributed">,
): ThreadBuilder | undefined {
  const warps = warpsOf(ancestors);
  if (!warps) return undefined;
  return new ThreadBuilder(builder, {
    target,
    distributed,
    firstWarp: warps.first,
    warps: warps.count,
    blockWarps: warps.blockWarps,
    perThread: ancestors.some((op) => PerThreadOp.is(op)),
    get facts() {
      return indexFacts(func);
    },
    alignmentOf: (memref) => memrefAlignment(func, memref),
    isReadOnly: (memref) =>
      FuncOp.view(func).arg_attrs?.[entryBlock(func)?.arguments.indexOf(memref) ?? -1]?.[
        readOnlyAttribute
      ] !== undefined,
  });
}

function lacksLayout({ type }: Value): boolean {
  return TensorType.is(type) && !type.encoding;
}

/** Applies `patterns` to every op inside the function's grids. */
export function lowerToThreads(
  func: Operation,
  patterns: readonly ThreadPattern[],
  target: Target,
  registry: Registry,
): Operation {
  const roots = new Set(patterns.map(({ root }) => root));
  const tests = patterns.flatMap(({ root }) => (typeof root === "function" ? [root] : []));
  const isLowered = (op: Operation): boolean => roots.has(op.definition) || tests.some((test) => test(op));
  if (!findOp(func, isLowered)) return func;
  const distributed = distributedTypesIn(registry);
  const conversions = patterns.map(({ name, root, lower }) =>
    defineConversion({
      name,
      root: typeof root === "function" ? undefined : root,
      rewrite({ op }, rewriter) {
        if (typeof root === "function" && !root(op)) return noMatch("it is of another family");
        const t = threadBuilder(rewriter, func, rewriter.ancestors, { target, distributed });
        if (!t) return noMatch("it stands outside a grid");
        const undistributed = op.results.find(lacksLayout) ?? op.operands.find(lacksLayout);
        if (undistributed) t.fail(`${undistributed.type} has no layout; run tile-infer-layouts first`);
        checkFeatures(op, target);
        const values = lower(op, t);
        return values ? replaceWith(values) : erase();
      },
    }),
  );
  return applyConversion(func, {
    patterns: conversions,
    legal: (op) => !isLowered(op),
    illegal: () => false,
  });
}

export function threadPass({
  name,
  summary,
  patterns,
}: {
  name: string;
  summary: string;
  patterns: readonly ThreadPattern[];
}) {
  return definePass({
    name,
    summary,
    anchor: FuncOp,
    options: { target: targetOption },
    run: (func, { target }, { registry }) => lowerToThreads(func, patterns, targets[target], registry),
  });
}
