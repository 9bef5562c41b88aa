import { bitWidth, elementTypeOf, type ProducerLookup, type Value } from "../../../ir/index.ts";
import { uniformConstant } from "../constant.ts";

export const CYCLE = "the chain is a cycle, as a graph region allows";

export function integerOf(value: Value, lookup: ProducerLookup): bigint | undefined {
  const known = uniformConstant(value, lookup);
  return typeof known === "bigint" ? known : undefined;
}

export function widthOf({ type }: Value): number {
  return bitWidth(elementTypeOf(type));
}
