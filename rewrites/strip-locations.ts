import { Block, mapBlocks, mapOps, type Operation, substitute, unknownLocation, Value } from "../ir/index.ts";

/** Makes the location of every op and block argument unknown. */
export function stripLocations(root: Operation): Operation {
  // A block argument holds its location, so it gives way to a new value.
  const replaced = new Map<Value, Value>();
  const isLocated = ({ location = unknownLocation }: Value): boolean => location.kind !== "unknown";
  const stripArguments = (block: Block): Block => {
    if (!block.arguments.some(isLocated)) return block;
    const args = block.arguments.map(({ type, name }) => new Value(type, name));
    for (const [position, value] of block.arguments.entries()) replaced.set(value, args[position]);
    return new Block(args, block.operations, block.label);
  };
  const strip = (op: Operation): Operation =>
    mapBlocks(op.location.kind === "unknown" ? op : op.with({ location: unknownLocation }), stripArguments);
  const stripped = strip(mapOps(root, strip));
  return substitute(stripped, replaced);
}
