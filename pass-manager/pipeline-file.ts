/**
 * Pipelines in YAML. A step is a name; a name with a mapping of options; or an op with a list of steps.
 *
 *     version: 1
 *     passes:
 *       - inline
 *       - func.func: [canonicalize, cse]
 *       - tile-to-llvm: { target: sm_90a }
 */
import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { fileLocation } from "../ir/index.ts";
import { LocatedUsageError } from "./errors.ts";
import type { Complain, WrittenOption, WrittenStep } from "./pipeline-syntax.ts";

const FORMAT_VERSION = "1";
const MAX_STEPS = 10_000;

export function parsePipelineFile(text: string, file: string): WrittenStep[] {
  const lineCounter = new LineCounter();
  // Every scalar stays text: the option that receives it decides what it means.
  const document = parseDocument(text, { lineCounter, schema: "failsafe", prettyErrors: false });
  const atOffset =
    (offset: number): Complain =>
    (message) => {
      const { line, col } = lineCounter.linePos(offset);
      throw new LocatedUsageError(fileLocation(file, line, col), message);
    };
  const at = (node: unknown): Complain => atOffset((isNode(node) && node.range?.[0]) || 0);
  const follow = (node: unknown): unknown =>
    isAlias(node) ? (node.resolve(document) ?? at(node)(`unknown anchor '${node.source}'`)) : node;
  const word = (given: unknown, expected: string): string => {
    const node = follow(given);
    return isScalar(node) ? String(node.value ?? "") : at(given)(`expected ${expected}`);
  };

  // A quoted "" is a value.
  const isEmpty = (node: unknown): boolean =>
    node === null ||
    (isScalar(node) && node.type === "PLAIN" && /^(~|null|Null|NULL)?$/.test(`${node.value ?? ""}`));
  const isSet = ({ value }: { readonly value: unknown }): boolean => !isEmpty(follow(value));

  const option = (key: unknown, given: unknown): WrittenOption => {
    const value = follow(given);
    const items = isSeq(value) ? value.items : [value];
    const words = items.map((item) => word(item, "a value or a list of values"));
    return { name: word(key, "the name of an option"), value: words.join(","), complain: at(key) };
  };

  let stepCount = 0;
  const open = new Set<unknown>();
  const step = (given: unknown): WrittenStep => {
    const node = follow(given);
    if (++stepCount > MAX_STEPS) at(given)(`the pipeline has more than ${MAX_STEPS} steps`);
    if (!isMap(node)) return { name: word(node, "the name of a pass"), options: [], complain: at(node) };
    if (node.items.length !== 1)
      at(node.items[1]?.key ?? node)("a step has one name; indent its options under it");
    const [{ key, value }] = node.items;
    const head = { name: word(key, "the name of a pass or an op"), options: [], complain: at(key) };
    const body = follow(value);
    if (isSeq(body)) return { ...head, nested: steps(body) };
    if (isMap(body))
      return { ...head, options: body.items.filter(isSet).map((pair) => option(pair.key, pair.value)) };
    return isEmpty(body) ? head : at(value)("expected a mapping of options or a list of steps");
  };
  const steps = (given: unknown): WrittenStep[] => {
    const node = follow(given);
    if (!isSeq(node)) return at(given)("expected a list of steps");
    if (open.has(node)) at(node)("this list contains itself");
    open.add(node);
    const written = node.items.map(step);
    open.delete(node);
    return written;
  };

  for (const error of document.errors) atOffset(error.pos[0])(error.message);
  const { contents } = document;
  if (!isMap(contents)) return steps(contents);
  for (const { key, value } of contents.items) {
    const name = word(key, "'version' or 'passes'");
    if (name !== "version" && name !== "passes")
      at(key)(`unknown key '${name}'; expected 'version' or 'passes'`);
    if (name === "version" && isSet({ value }) && word(value, "a version") !== FORMAT_VERSION) {
      at(value)(`this release reads version ${FORMAT_VERSION} of pipeline files`);
    }
  }
  return steps(contents.get("passes", true) ?? at(contents)("expected the key 'passes'"));
}
