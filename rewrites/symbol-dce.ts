import {
  ArrayAttr,
  type Attribute,
  blocksOf,
  DictionaryAttr,
  flatMapBlock,
  mapBlocks,
  NOTHING,
  type Operation,
  StringAttr,
  SymbolRefAttr,
  SymbolTable,
  symbolNameOf,
  symbolsOf,
  walk,
} from "../ir/index.ts";
import { countStatistic } from "./statistics.ts";

function addReferences(attribute: Attribute, names: Set<string>): void {
  if (SymbolRefAttr.is(attribute)) for (const name of [attribute.root, ...attribute.nested]) names.add(name);
  else if (ArrayAttr.is(attribute)) for (const element of attribute.elements) addReferences(element, names);
  else if (DictionaryAttr.is(attribute))
    for (const entry of Object.values(attribute.entries)) addReferences(entry, names);
}

function isPrivateSymbol(op: Operation): boolean {
  const visibility = op.attributes.sym_visibility;
  const isPrivate = StringAttr.is(visibility) && visibility.value === "private";
  return isPrivate && op.results.length === 0 && symbolNameOf(op) !== undefined;
}

/** Removes the private symbols of `table`, and of the tables in it, that no other op leads to. */
export function eliminateDeadSymbols(table: Operation): Operation {
  const used = new Set<string>();
  const scan = (op: Operation): void => {
    for (const name in op.attributes) addReferences(op.attributes[name], used);
  };
  const members = blocksOf(table).flatMap((block) => block.operations);
  if (members.some(isPrivateSymbol)) {
    scan(table);
    for (const op of members) if (!isPrivateSymbol(op)) walk(op, scan);
    // A set's iterator also visits what is added meanwhile.
    for (const name of used) {
      const symbol = symbolsOf(table).get(name);
      if (symbol && isPrivateSymbol(symbol)) walk(symbol, scan);
    }
  }
  return mapBlocks(table, (block) =>
    flatMapBlock(block, (op) => {
      if (isPrivateSymbol(op) && !used.has(symbolNameOf(op) ?? "")) {
        countStatistic("dead symbols");
        return NOTHING;
      }
      return op.hasTrait(SymbolTable) ? eliminateDeadSymbols(op) : op;
    }),
  );
}
