import { Builder } from "./builder.ts";
import type { Operation, Value } from "./operation.ts";
import { flatMapBlock, mapBlocks, mapOperands, substitute } from "./transform.ts";

/**
 * One sweep over the ops below `root`, in program order, children first. `replace` sees each op with
 * earlier replacements applied, and may create ops, which go before it. It returns the values that
 * replace the op's results, which removes the op, or undefined to keep it.
 */
export function replaceOps(
  root: Operation,
  replace: (op: Operation, builder: Builder) => readonly Value[] | undefined,
): Operation {
  const mapping = new Map<Value, Value>();
  const current = (value: Value): Value => mapping.get(value) ?? value;
  const builder = new Builder();
  let mayUseLaterValues = false;

  const sweep = (parent: Operation): Operation => {
    if (parent.regions.length === 0) return parent;
    mayUseLaterValues ||= parent.regions.some((region) => region.blocks.length > 1);
    return mapBlocks(parent, (block) =>
      flatMapBlock(block, (original) => {
        const op = sweep(mapping.size > 0 ? mapOperands(original, current) : original);
        builder.location = op.location;
        const values = replace(op, builder);
        if (!values) return builder.isEmpty ? op : [...builder.take(), op];
        for (const [i, value] of values.entries()) {
          if (value !== op.results[i]) mapping.set(op.results[i], value);
        }
        return builder.take();
      }),
    );
  };

  const swept = sweep(root);
  if (!mayUseLaterValues) return swept;
  for (const [from, to] of mapping) {
    let last = to;
    for (let hops = 0; mapping.has(last) && hops < mapping.size; hops++) last = current(last);
    mapping.set(from, last);
  }
  return substitute(swept, mapping);
}
