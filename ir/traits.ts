import type { OpDefinition } from "./op-definition.ts";
import { type Block, type Operation, sliceOf } from "./operation.ts";
import { ShapedType, sameShape } from "./types.ts";
import type { VerifyContext } from "./verify-op.ts";

/** A property that passes ask about by identity, with the check that keeps it true. */
export interface Trait {
  readonly name: string;
  readonly implies?: readonly Trait[];
  verify?(op: Operation, context: VerifyContext): void;
  /** `verify` looks only at the op's types and attributes, so it need not run again for an op like an earlier one. */
  readonly local?: boolean;
}

export function defineTrait(trait: Trait): Trait {
  return Object.freeze(trait);
}

/** Touches no memory, but may be undefined for some operands, so it cannot run speculatively. */
export const NoMemoryEffect = defineTrait({ name: "NoMemoryEffect" });

/** Touches no memory and may run anywhere that its operands are available. */
export const Pure = defineTrait({ name: "Pure", implies: [NoMemoryEffect] });

/** Has the effects of the ops nested in it, besides any that it declares. */
export const RecursiveEffects = defineTrait({ name: "RecursiveEffects" });

export const Commutative = defineTrait({ name: "Commutative" });

/** Has no operands and one result, which its `value` attribute gives. */
export const ConstantLike = defineTrait({ name: "ConstantLike", implies: [Pure, NoMemoryEffect] });

/** Ends a block. */
export const Terminator = defineTrait({ name: "Terminator" });

/** Its blocks need no terminator. */
export const NoTerminator = defineTrait({ name: "NoTerminator" });

/** Its regions use no value from outside. */
export const IsolatedFromAbove = defineTrait({ name: "IsolatedFromAbove" });

/** In its regions, a value may be used before it is defined. */
export const GraphRegions = defineTrait({ name: "GraphRegions" });

/** The ops directly inside have distinct `sym_name`s, by which others refer to them. */
export const SymbolTable = defineTrait({ name: "SymbolTable" });

export const SameOperandsAndResultType = defineTrait({
  name: "SameOperandsAndResultType",
  local: true,
  verify({ operands, results }, context) {
    const { type } = results[0] ?? operands[0];
    const other =
      operands.find((value) => value.type !== type) ?? results.find((value) => value.type !== type);
    if (other)
      context.error(`requires the same type for all operands and results, but has ${other.type} and ${type}`);
  },
});

/** Applies to each element on its own. Scalar operands stand for every element. */
export const Elementwise = defineTrait({
  name: "Elementwise",
  local: true,
  verify({ operands, results }, context) {
    const shaped = operands.find(({ type }) => "element" in type)?.type;
    for (const { type } of results) {
      if ("element" in type !== (shaped !== undefined)) {
        context.error(`is element-wise, so it cannot make ${type} from ${shaped ?? "scalars"}`);
      }
    }
    if (!ShapedType.is(shaped)) return;
    for (const { type } of [...operands, ...results]) {
      if (ShapedType.is(type) && (type.kind !== shaped.kind || !sameShape(type.shape, shaped.shape))) {
        context.error(`requires the same shape for all operands and results, but has ${shaped} and ${type}`);
      }
    }
  },
});

/** Parents are named, since they often refer to this op in turn. */
export function hasParent(...names: readonly string[]): Trait {
  const expected = names.length === 1 ? `'${names[0]}'` : `to be one of '${names.join(", ")}'`;
  return defineTrait({
    name: `HasParent<${names.join(", ")}>`,
    verify(op, context) {
      // An op of the same dialect that we do not define may well be a legal parent.
      const parent = context.parent?.definition;
      if (parent && !parent.registered && parent.dialect === op.definition.dialect) return;
      if (!names.includes(context.parent?.name ?? "")) context.error(`expects parent op ${expected}`);
    },
  });
}

export function terminatorOf(block: Block): Operation | undefined {
  const last = block.operations.at(-1);
  return last?.hasTrait(Terminator) ? last : undefined;
}

/** The ops of a block without its terminator. */
export function bodyOf(block: Block): readonly Operation[] {
  return terminatorOf(block) ? sliceOf(block.operations, 0, block.operations.length - 1) : block.operations;
}

export function hasGraphRegions(definition: OpDefinition): boolean {
  return !definition.registered || definition.traits.has(GraphRegions);
}
