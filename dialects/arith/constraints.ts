import {
  elementTypeOf,
  FloatType,
  IntegerType,
  i1,
  index,
  MemRefType,
  type Type,
  type TypeConstraint,
  typeConstraint,
  UnrankedMemRefType,
} from "../../ir/index.ts";

/** A scalar, or a tensor or vector of them. */
function like(summary: string, accepts: (element: Type) => boolean): TypeConstraint {
  return typeConstraint(
    summary,
    (type): type is Type =>
      !MemRefType.is(type) && !UnrankedMemRefType.is(type) && accepts(elementTypeOf(type)),
  );
}

const isSignless = (type: Type): boolean => IntegerType.is(type) && type.signedness === "signless";

/** The casts that only rename bits also apply to whole memrefs. */
export function orMemRef(constraint: TypeConstraint): TypeConstraint {
  const summary = `${constraint.summary} or a memref of them`;
  return typeConstraint(summary, (type) => constraint.is(elementTypeOf(type)));
}

export const BoolLike = like("bool-like", (element) => element === i1);
export const FloatLike = like("floating-point-like", (element) => FloatType.is(element));
export const IntegerLike = like(
  "signless-integer-like",
  (element) => element === index || isSignless(element),
);
export const FixedWidthIntegerLike = like("signless-fixed-width-integer-like", isSignless);
export const FixedWidthLike = like(
  "signless-integer-or-float-like",
  (element) => isSignless(element) || FloatType.is(element),
);
