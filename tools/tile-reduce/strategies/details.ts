/** Strategies that keep every op, and make each simpler. */
import { mapBlocks, mapShared, type Operation } from "../../../ir/index.ts";
import { printOp } from "../../../syntax/index.ts";
import type { Strategy } from "../strategy.ts";
import { opsOf } from "./ops.ts";

function isOptional({ definition: { layout }, attributes }: Operation, name: string): boolean {
  const slot = layout.attributes.find((it) => it.name === name);
  return slot ? slot.spec.omittable && attributes[name] !== slot.preset : !layout.properties.has(name);
}

export const dropAttributes: Strategy<{ readonly op: Operation; readonly name: string }> = {
  doing: "dropping attributes",
  inBulk: true,
  sites: (module) =>
    opsOf(module, () => true).flatMap((op) =>
      Object.keys(op.attributes).flatMap((name) => (isOptional(op, name) ? [{ op, name }] : [])),
    ),
  edit(module, sites) {
    const names = new Map<Operation, string[]>();
    for (const { op, name } of sites) names.set(op, [...(names.get(op) ?? []), name]);
    const strip = (op: Operation): Operation =>
      (names.get(op) ?? []).reduce(
        (plainer, name) => plainer.withAttribute(name, op.definition.layout.presets[name]),
        mapBlocks(op, (block) => block.withOperations(mapShared(block.operations, strip))),
      );
    return strip(module);
  },
};

/**
 * An extent or an integer literal, outside strings. Numbers are changed in the
 * printed text, which reaches the shapes of every dialect's types, and the steps and offsets that go with them.
 */
const NUMBER = /"(?:[^"\\]|\\.)*"|(?<=<|[\d?]x)(\d+)(?=x)|(?<![\w%^#!@$.+-]|%[\w$.-]+:)(\d+)(?![\w.])/g;
const SIGNATURE = /^\s*func\.func /;
const SHAPE = /^[\d?x]+/;

interface Occurrence {
  readonly index: number;
  readonly value: bigint;
  readonly length: number;
  /** Of an extent: the shape that it is in, and where. Of a literal: its own place. */
  readonly group: string;
  /** `argument`: in a function's signature, which a test that passes arguments may pin. */
  readonly kind: "extent" | "literal" | "argument";
}

function numbersIn(text: string): Occurrence[] {
  return [...text.matchAll(NUMBER)].flatMap(({ 1: extent, 2: literal, index }) => {
    const digits = extent ?? literal;
    if (!digits || BigInt(digits) <= 1n) return [];
    const open = extent ? text.lastIndexOf("<", index) + 1 : index;
    const group = extent ? `${SHAPE.exec(text.slice(open, open + 200))} ${index - open}` : `${index}`;
    const inSignature = SIGNATURE.test(text.slice(text.lastIndexOf("\n", index) + 1, index));
    const kind = inSignature ? "argument" : extent ? "extent" : "literal";
    return [{ index, value: BigInt(digits), length: digits.length, group, kind }];
  });
}

interface Shrinking {
  readonly text: string;
  readonly numbers: readonly Occurrence[];
  readonly to: bigint;
}

function grouped<Key>(numbers: readonly Occurrence[], keyOf: (number: Occurrence) => Key): Occurrence[][] {
  const groups = new Map<Key, Occurrence[]>();
  for (const number of numbers) {
    const group = groups.get(keyOf(number)) ?? [];
    group.push(number);
    groups.set(keyOf(number), group);
  }
  return [...groups.values()];
}

export const shrinkNumbers: Strategy<Shrinking> = {
  doing: "shrinking shapes",
  sites(module) {
    const text = printOp(module, { localScope: true });
    const numbers = numbersIn(text).sort((a, b) => Number(b.value - a.value));
    const alike = (...kinds: readonly Occurrence["kind"][]): Occurrence[][] =>
      grouped(
        numbers.filter(({ kind }) => kinds.includes(kind)),
        ({ value }) => value,
      );
    const groups = [
      ...alike("extent", "literal", "argument"),
      ...alike("extent", "literal"),
      ...alike("extent", "argument"),
      ...alike("extent"),
      ...grouped(numbers, ({ group }) => group),
    ];
    return groups.flatMap((group) => [1n, group[0].value / 2n].map((to) => ({ text, numbers: group, to })));
  },
  edit: (_, [{ text, numbers, to }]) =>
    numbers
      .toSorted((a, b) => b.index - a.index)
      .reduce(
        (edited, { index, length }) => edited.slice(0, index) + to + edited.slice(index + length),
        text,
      ),
};
