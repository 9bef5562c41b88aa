import { NOTHING, type Operation, type Value } from "./operation.ts";
import { NoMemoryEffect, RecursiveEffects } from "./traits.ts";

export interface Effect {
  readonly kind: "read" | "write" | "allocate" | "free";
  /** The buffer affected. Without one, the effect may concern any. */
  readonly value?: Value;
  /** The name of the operand that says which part of the buffer. */
  readonly operand?: string;
  /** The access may still be under way when the op ends. */
  readonly async?: boolean;
  /** The path that the access takes, where the hardware has several that are not ordered with each other. */
  readonly proxy?: string;
}

/** The effects of an op and of the ops nested in it, or undefined if any are unknown. */
export function effectsOf(op: Operation): readonly Effect[] | undefined {
  const { definition } = op;
  if (definition.traits.has(NoMemoryEffect)) return NOTHING;
  const own = definition.spec.effects?.(definition.view(op));
  if (!definition.traits.has(RecursiveEffects)) return own;
  const effects = [...(own ?? NOTHING)];
  for (const block of op.regions.flatMap((region) => region.blocks)) {
    for (const nested of block.operations) {
      const nestedEffects = effectsOf(nested);
      if (!nestedEffects) return undefined;
      for (const effect of nestedEffects) effects.push(effect);
    }
  }
  return effects;
}

export function isEffectFree(op: Operation): boolean {
  return effectsOf(op)?.length === 0;
}
