/** The function that a caller wants from a module. */
import { FuncOp } from "../dialects/func/index.ts";
import { isKernel } from "../dialects/ptx/index.ts";
import {
  collect,
  didYouMean,
  flatMapBlock,
  mapBlocks,
  type Operation,
  SymbolRefAttr,
  UsageError,
  walk,
} from "../ir/index.ts";
import { InputError } from "../pass-manager/errors.ts";

function referencedSymbols(module: Operation): Set<string> {
  const names = new Set<string>();
  walk(module, (op) => {
    for (const attribute of Object.values(op.attributes))
      if (SymbolRefAttr.is(attribute)) names.add(attribute.root);
  });
  return names;
}

/** Without a name, the one public function that no other calls. */
export function findEntry(module: Operation, name?: string): Operation {
  const functions = collect(module, FuncOp).filter(({ op, body }) => body.blocks.length > 0 && !isKernel(op));
  const names = functions.map(({ sym_name }) => sym_name);
  if (functions.length === 0) throw new InputError("the input holds no function to run");
  if (name !== undefined) {
    const named = functions.find(({ sym_name }) => sym_name === name.replace(/^@/, ""));
    if (named) return named.op;
    throw new UsageError(
      `there is no function '${name}'${didYouMean(name, names) || `; there are ${names.join(", ")}`}`,
    );
  }
  const called = referencedSymbols(module);
  const roots = functions.filter((func) => func.sym_visibility !== "private" && !called.has(func.sym_name));
  if (roots.length === 1 || functions.length === 1) return (roots[0] ?? functions[0]).op;
  throw new UsageError(`name the entry function, one of ${names.join(", ")}`);
}

/** The module with `replacement` for its entry, and without the other entries, which need not be compiled. */
export function onlyEntry(module: Operation, entry: Operation, replacement: Operation = entry): Operation {
  const called = referencedSymbols(module);
  const prune = (parent: Operation): Operation =>
    mapBlocks(parent, (block) =>
      flatMapBlock(block, (op) => {
        if (op === entry) return replacement;
        const func = FuncOp.match(op);
        return func ? (called.has(func.sym_name) ? op : []) : prune(op);
      }),
    );
  return prune(module);
}
