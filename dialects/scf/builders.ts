/** Structured control flow, written with callbacks that return what their region yields. */
import { type Block, type Builder, type CreateOptions, typesOf, type Value } from "../../ir/index.ts";
import { IfOp } from "./branches.ts";
import { ForOp } from "./loops.ts";
import { YieldOp, yieldedBy } from "./yield.ts";

type Yielded = readonly Value[] | undefined;

export interface LoopBounds {
  readonly lowerBound: Value;
  readonly upperBound: Value;
  readonly step: Value;
  readonly unsignedCmp?: boolean;
}

export function buildFor(
  builder: Builder,
  { lowerBound, upperBound, step, unsignedCmp }: LoopBounds,
  inits: readonly Value[],
  build: (induction: Value, carried: readonly Value[]) => Yielded,
  options?: CreateOptions,
): readonly Value[] {
  const body = builder.block([step.type, ...typesOf(inits)], ([induction, ...carried]) => {
    builder.create(YieldOp, { values: build(induction, carried) });
  });
  return builder.create(ForOp, { lowerBound, upperBound, step, unsignedCmp, inits, body }, options).results;
}

export function buildIf(
  builder: Builder,
  condition: Value,
  onTrue: () => Yielded,
  onFalse?: () => Yielded,
): readonly Value[] {
  const arm = (build: () => Yielded): Block =>
    builder.block([], () => builder.create(YieldOp, { values: build() }));
  const thenBlock = arm(onTrue);
  const results = typesOf(yieldedBy(thenBlock));
  return builder.create(IfOp, { condition, results, thenBlock, elseBlock: onFalse && arm(onFalse) }).results;
}

/** An scf.if with no results and no else. */
export function buildWhen(builder: Builder, condition: Value, build: () => void): void {
  builder.create(IfOp, { condition, thenBlock: builder.block([], build) });
}
