/** Steps that combine or order the elements of each line: combiners, full reductions, sorting and top-k. */
import { count, type Dice, f32, i8, i32, i64, type Program, type Tensor, tensorType } from "../program.ts";
import {
  anyTensor,
  arithmeticType,
  cast,
  clamp,
  load,
  output,
  pickShape,
  withoutNegativeZero,
} from "../values.ts";

interface Combiner {
  /** Each has the bound of its result. */
  sources: Tensor[];
  combine(earlier: string[], later: string[]): string[];
}

const suffix = ({ element }: Tensor) => (element.isFloat ? "f" : "i");

/** Associative, and exact in any grouping. Most do not commute, so that a wrong order shows. */
const combiners: ((p: Program, dice: Dice, x: Tensor, extent: number) => Combiner)[] = [
  // The last element that is not zero.
  (p, _, x) => ({
    sources: [x],
    combine([a], [b]) {
      const { name, isFloat } = x.element;
      const zero = p.scalar(`arith.constant ${p.literal(0, x.element)} : ${name}`);
      const isZero = p.scalar(`arith.cmp${isFloat ? "f oeq" : "i eq"}, ${b}, ${zero} : ${name}`);
      return [p.scalar(`arith.select ${isZero}, ${a}, ${b} : ${name}`)];
    },
  }),
  // h = a * h + b in integers that wrap, with an odd a, so that nothing is forgotten.
  (p, dice, x) => {
    const [b, { shape }] = [cast(p, x, dice.pick([i32, i8])), x];
    const { element } = b;
    const a = p.tensor(
      shape,
      element,
      0,
      `arith.ori ${load(p, dice, shape, element).name}, ${p.constant(shape, element, 1).name}`,
    );
    const op = (name: string, x: string, y: string) => p.scalar(`arith.${name} ${x}, ${y} : ${element.name}`);
    return {
      sources: [a, b].map((tensor) => ({ ...tensor, bound: 2 ** (8 * element.bytes - 1) })),
      combine: ([a0, b0], [a1, b1]) => [op("muli", a0, a1), op("addi", op("muli", b0, a1), b1)],
    };
  },
  // The last maximum, and a value of another type that goes with it.
  (p, dice, x) => {
    const sources = [x, load(p, dice, x.shape, dice.pick(p.elementTypes))];
    return {
      sources,
      combine(earlier, later) {
        const wins = p.scalar(
          `arith.cmp${x.element.isFloat ? "f oge" : "i sge"}, ${later[0]}, ${earlier[0]} : ${x.element.name}`,
        );
        return sources.map(({ element }, i) =>
          p.scalar(`arith.select ${wins}, ${later[i]}, ${earlier[i]} : ${element.name}`),
        );
      },
    };
  },
  // A sum, a product of signs and a count that stops at a value from outside the combiner.
  (p, dice, x, extent) => {
    const terms = clamp(p, cast(p, x, x.element.isFloat ? f32 : i64), 100);
    const signs = clamp(p, x, 1);
    const cap = p.scalar(`arith.index_cast ${p.runTime(dice.pick([20, 3]))} : index to i32`);
    const op = (name: string, a: string, b: string, type: string) =>
      p.scalar(`arith.${name} ${a}, ${b} : ${type}`);
    return {
      sources: [
        { ...terms, bound: terms.bound * extent },
        signs,
        { ...p.constant(x.shape, i32, 1), bound: 20 },
      ],
      combine: (a, b) => [
        op(`add${suffix(terms)}`, a[0], b[0], terms.element.name),
        op(`mul${suffix(signs)}`, a[1], b[1], signs.element.name),
        op("minsi", op("addi", a[2], b[2], "i32"), cap, "i32"),
      ],
    };
  },
];

/** Gives the last result, and writes out all of them, since a later clamp would hide large values. */
function lastOf(p: Program, dice: Dice, results: Tensor[]): Tensor {
  for (const result of results) output(p, dice, result);
  return { ...results[results.length - 1] };
}

function several(
  p: Program,
  parts: Omit<Tensor, "name">[],
): { results: Tensor[]; names: string; types: string } {
  const results = parts.map((part) => ({ ...part, name: p.name() }));
  const types = results.map(({ shape, element }) => tensorType(shape, element)).join(", ");
  return { results, names: results.map(({ name }) => name).join(", "), types };
}

/** Sorting a long line takes many instructions, so the tensor is cut down first. */
function sortable(p: Program, dice: Dice): Tensor {
  const given = anyTensor(p, dice);
  const shape = [...given.shape];
  while (count(shape) > 1024) shape[shape.indexOf(Math.max(...shape))] = Math.ceil(Math.max(...shape) / 2);
  const part = p.tensor(
    shape,
    given.element,
    given.bound,
    `tile.slice ${given.name}[${shape.map(() => 0).join(", ")}]`,
  );
  return withoutNegativeZero(p, part);
}

export const lineSteps = {
  combine(p: Program, dice: Dice) {
    const given = anyTensor(p, dice);
    const dim = dice.below(given.shape.length);
    const { sources, combine } = dice.pick(combiners)(
      p,
      dice,
      cast(p, given, arithmeticType(given.element)),
      given.shape[dim],
    );
    const isScan = dice.oneIn(2);
    const { results, names, types } = several(
      p,
      sources.map((source) => ({ ...source, shape: isScan ? source.shape : source.shape.toSpliced(dim, 1) })),
    );
    const [earlier, later] = ["a", "b"].map((stem) => sources.map(() => p.name(stem)));
    const operands = `${sources.map(({ name }) => name).join(", ")} dim(${dim})`;
    const op = isScan ? `custom_scan ${operands}${dice.maybe(" reverse")}` : `custom_reduce ${operands}`;
    p.region(`${names} = tile.${op} : ${types} (${earlier.join(", ")}), (${later.join(", ")})`, () =>
      p.line(`tile.yield ${combine(earlier, later).join(", ")}`),
    );
    return lastOf(p, dice, results);
  },

  reduceAll(p: Program, dice: Dice) {
    const given = withoutNegativeZero(p, anyTensor(p, dice));
    const kind = dice.pick(["add", "max", "min", "argmax", "argmin"]);
    const total = count(given.shape);
    const source =
      kind === "add"
        ? clamp(p, cast(p, given, given.element.isFloat ? f32 : i32), 100)
        : cast(p, given, arithmeticType(given.element));
    const [element, bound] = kind.startsWith("arg")
      ? [i32, total]
      : [source.element, source.bound * (kind === "add" ? total : 1)];
    const scalar = p.scalar(`tile.reduce_all ${kind} ${source.name} : ${element.name}`);
    return p.tensor(pickShape(p, dice), element, bound, `tile.splat ${scalar}`);
  },

  sort(p: Program, dice: Dice) {
    const { name, shape, element, bound } = sortable(p, dice);
    const dim = dice.below(shape.length);
    const operands = `${name} dim(${dim})${dice.maybe(" descending")}`;
    return dice.oneIn(2)
      ? p.tensor(shape, i32, shape[dim], `tile.argsort ${operands}`)
      : p.tensor(shape, element, bound, `tile.sort ${operands}`);
  },

  topk(p: Program, dice: Dice) {
    const source = sortable(p, dice);
    const dim = dice.below(source.shape.length);
    const extent = source.shape[dim];
    const shape = source.shape.with(dim, Math.min(extent, dice.pick([8, 1, 2, 5, 33, extent])));
    const { results, names, types } = several(p, [
      { ...source, shape },
      { shape, element: i32, bound: extent },
    ]);
    p.line(`${names} = tile.topk ${source.name} dim(${dim})${dice.maybe(" smallest")} : ${types}`);
    // Either result may go unused.
    return dice.oneIn(2) ? dice.pick(results) : lastOf(p, dice, results);
  },
};
