/** The type of an MMA that is still being computed, and the rule that only one op may take it. */
import {
  CarriesValues,
  defineType,
  LoopLike,
  type Operation,
  shapeText,
  Terminator,
  type Type,
  type TypeOf,
  UnrealizedConversionCastOp,
  UseIndex,
  type Value,
  type VerifyContext,
} from "../../ir/index.ts";

export const AccumulatorType = defineType<{ shape: readonly number[]; element: Type }>({
  name: "nvgpu.accumulator",
  summary: "Registers that wgmma may still be writing. Only a wait gives their contents back.",
  parse(parser) {
    parser.expect("<");
    const shape = parser.shape();
    const element = parser.type();
    parser.expect(">");
    return { shape, element };
  },
  print: ({ shape, element }) => `<${shapeText(shape)}${element}>`,
  verify: ({ shape, element }) =>
    shape.length === 2 && shape.every((extent) => extent > 0)
      ? undefined
      : `an accumulator has two static, positive extents, but got ${shapeText(shape)}${element}`,
});
export type AccumulatorType = TypeOf<typeof AccumulatorType>;

export function accumulatorOf({
  shape,
  element,
}: {
  shape: readonly number[];
  element: Type;
}): AccumulatorType {
  return AccumulatorType.get({ shape, element });
}

function mayTake(user: Operation): boolean {
  const { definition } = user;
  const passesItOn = user.hasTrait(Terminator) || CarriesValues.has(definition);
  return passesItOn || definition.dialect === "nvgpu" || UnrealizedConversionCastOp.is(user);
}

/** Whether the two ops stand in different regions of one branch. */
function areExclusive(a: Operation, b: Operation, uses: UseIndex): boolean {
  const placesOf = (op: Operation) => [op, ...uses.ancestors(op)].flatMap((item) => uses.placeOf(item) ?? []);
  const others = placesOf(b);
  const apart = placesOf(a).flatMap(({ parent, block }) =>
    others.some((other) => other.parent === parent && other.block !== block) ? [parent] : [],
  );
  return apart.some((parent) => !parent.hasTrait(LoopLike));
}

/** The registers are updated in place, so on each path a value has one taker at most. */
export function verifySingleUse(value: Value, context: VerifyContext): void {
  const root = context.ancestors.at(-1);
  if (!root || !AccumulatorType.is(value.type)) return;
  const uses = UseIndex.of(root);
  const users = uses.users(value);
  const outerOps = uses.ancestors(value);
  const refuse = (problem: string, user: Operation): never =>
    context.error(`has an accumulator in flight that ${problem}`, [
      { location: user.location, message: "used here" },
    ]);
  for (const [position, user] of users.entries()) {
    if (!mayTake(user)) refuse(`'${user.name}' takes before a wait`, user);
    if (uses.ancestors(user).some((op) => op.hasTrait(LoopLike) && !outerOps.includes(op))) {
      refuse("every iteration of a loop would take; carry it in iter_args", user);
    }
    if (users.slice(0, position).some((earlier) => !areExclusive(earlier, user, uses))) {
      refuse("is used twice", user);
    }
  }
}
