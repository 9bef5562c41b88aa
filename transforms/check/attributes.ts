/** A hint that is misspelt, or stands on the wrong op, would otherwise be ignored in silence. */

import { ALIGN_ATTRIBUTE } from "../../analysis/alignment.ts";
import { MulFOp } from "../../dialects/arith/index.ts";
import { Exp2Op, ExpOp } from "../../dialects/math/index.ts";
import { MbarrierAllocOp } from "../../dialects/mbarrier/index.ts";
import { ForOp } from "../../dialects/scf/index.ts";
import { WhileOp } from "../../dialects/scf/loops.ts";
import { AllocOp, AtomicAddOp, GridOp, StoreOp } from "../../dialects/tile/index.ts";
import {
  ArrayAttr,
  DictionaryAttr,
  didYouMean,
  emitWarning,
  type Location,
  type Operation,
  walk,
} from "../../ir/index.ts";
import { budgetPin } from "../schedule/budgets.ts";
import {
  dotProductPin,
  gridPins,
  pointsPin,
  polynomialPin,
  skipOnesPin,
  slackPin,
  slotsPin,
  stagesPin,
  stagingPin,
} from "../schedule/loops/pins.ts";

const ARGUMENT = "an argument";
const quoted = ({ name }: { readonly name: string }): string => `'${name}'`;

/** Where each attribute has a meaning. */
const places = new Map<string, string>([
  [ALIGN_ATTRIBUTE, ARGUMENT],
  ...Object.values(gridPins).map(({ name }) => [name, quoted(GridOp)] as const),
  [budgetPin.name, quoted(GridOp)],
  [stagesPin.name, quoted(ForOp)],
  [pointsPin.name, `${quoted(ForOp)} or ${quoted(WhileOp)}`],
  [polynomialPin.name, `${quoted(Exp2Op)} or ${quoted(ExpOp)}`],
  [skipOnesPin.name, quoted(MulFOp)],
  [dotProductPin.name, quoted(MulFOp)],
  [slotsPin.name, quoted(AllocOp)],
  [stagingPin.name, `${quoted(StoreOp)} or ${quoted(AtomicAddOp)}`],
  [slackPin.name, quoted(MbarrierAllocOp)],
]);

function checkNames(attributes: object, place: string, location: Location): void {
  for (const name of Object.keys(attributes)) {
    const proper = places.get(name);
    if (!name.startsWith("tile.") || proper?.split(" or ").includes(place)) continue;
    const reason = proper ? `it belongs on ${proper}` : `it is unknown${didYouMean(name, places.keys())}`;
    emitWarning(location, `attribute '${name}' is ignored: ${reason}`);
  }
}

export function warnOfIgnoredAttributes(func: Operation): void {
  const all = func.attributes.arg_attrs;
  for (const [position, attributes] of (ArrayAttr.is(all) ? all.elements : []).entries()) {
    const location = func.regions[0].blocks[0]?.arguments[position].location ?? func.location;
    if (DictionaryAttr.is(attributes)) checkNames(attributes.entries, ARGUMENT, location);
  }
  walk(func, (op) => checkNames(op.attributes, quoted(op), op.location));
}
