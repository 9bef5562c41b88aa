/** Steps on whole tiles: loads, arithmetic, rearrangements, MMAs, loops and branches. */
import { defaultMultiprocessors } from "../../../interpreter/index.ts";
import {
  bf16,
  count,
  type Dice,
  type ElementType,
  e4m3,
  e5m2,
  f16,
  f32,
  i8,
  i32,
  type Program,
  type Tensor,
  typeOf,
} from "../program.ts";
import {
  anyTensor,
  arithmeticType,
  binary,
  cast,
  clamp,
  copyIn,
  existing,
  INPUT_BOUND,
  load,
  MAX_TRIPS,
  output,
  pickShape,
  tensorLike,
} from "../values.ts";
import { runSteps, type Step } from "./step.ts";

/** What a loop or branch hands on is kept this small, so that its bound holds in every iteration. */
const CARRIED_BOUND = 8;

function carried(p: Program, dice: Dice): Tensor {
  return { ...clamp(p, anyTensor(p, dice), CARRIED_BOUND), bound: CARRIED_BOUND };
}

/** Runs `body` with `value` in scope, and yields something of its type that depends on both. */
function yieldAfter(p: Program, dice: Dice, body: Step[], value: Tensor, extra = (): string[] => []): void {
  p.nested(() => {
    p.tensors.push(value);
    const first = p.tensors.length;
    runSteps(p, body);
    const mixed = binary(p, dice, value, tensorLike(p, dice, value.shape, value.element, value));
    for (const tensor of p.tensors.slice(first)) if (!p.used.has(tensor)) output(p, dice, tensor);
    const next = cast(p, clamp(p, mixed, CARRIED_BOUND), value.element);
    const counters = extra();
    p.line(
      `scf.yield ${[next.name, ...counters].join(", ")} : ${[typeOf(next), ...counters.map(() => "index")].join(", ")}`,
    );
  });
}

export function forLoop(p: Program, dice: Dice, init: Tensor, body: (value: Tensor) => void): Tensor {
  const trips = dice.pick([3, 1, 0, 2, MAX_TRIPS, 4]);
  const bounds = [p.index(0), dice.oneIn(4) ? p.index(trips) : p.runTime(trips), p.index(1)];
  const [result, counter, argument] = [p.name(), p.name("i"), p.name()];
  p.line(
    `${result} = scf.for ${counter} = ${bounds[0]} to ${bounds[1]} step ${bounds[2]} iter_args(${argument} = ${init.name}) -> (${typeOf(init)}) {`,
  );
  p.counters.push(counter);
  body({ ...init, name: argument });
  p.counters.pop();
  p.line(`}${dice.oneIn(2) ? ` {tile.stages = ${dice.pick([2, 1, 3, 4])}}` : ""}`);
  return { ...init, name: result };
}

interface Product {
  m: number;
  n: number;
  k: number;
  input: ElementType;
  sum: ElementType;
  precision: string;
}

function pickProduct(p: Program, dice: Dice, rows?: number[]): Product {
  const input = dice.pick([f16, bf16, f16, bf16, f32, f32, i8, ...(p.hasFp8 ? [e4m3, e5m2] : [])]);
  // Half the products have the shapes that the fastest instructions take.
  const friendly = dice.oneIn(2);
  const [m, n] = friendly ? [dice.pick([64, 128]), dice.pick([64, 32, 48, 16])] : pickShape(p, dice, 2);
  const shape = {
    m: rows?.[0] ?? m,
    n,
    k: rows?.[1] ?? (friendly ? dice.pick([32, 64]) : Math.min(96, dice.pick(p.extents))),
  };
  while (!p.fits([shape.m, shape.n]) || !p.fits([shape.k, shape.n])) shape.n = Math.ceil(shape.n / 2);
  while (!rows && !p.fits([shape.m, shape.k])) shape.k = Math.ceil(shape.k / 2);
  const precision =
    input === f32 && dice.oneIn(2)
      ? " precision(tf32)"
      : input.isFloat && input.bytes === 1 && dice.oneIn(2)
        ? " precision(fast)"
        : "";
  return { ...shape, input, sum: input.isFloat ? f32 : i32, precision };
}

/** Prepares an operand, and gives a function that emits whatever each product needs and names it. */
function operand(
  p: Program,
  dice: Dice,
  shape: number[],
  input: ElementType,
  given?: Tensor,
): { transposed: boolean; use: () => string } {
  const transposed = !given && dice.oneIn(2);
  const stored = transposed ? shape.toReversed() : shape;
  const source = given ? "given" : dice.pick(["shared", "shared", "shared", "tensor", "slot"]);
  if (given) return { transposed, use: () => cast(p, clamp(p, given, INPUT_BOUND), input).name };
  if (source === "tensor")
    return { transposed, use: () => clamp(p, tensorLike(p, dice, stored, input), INPUT_BOUND).name };
  const buffer =
    source === "slot" ? `${p.shared([2, ...stored], input)}[${dice.below(2)}]` : p.shared(stored, input);
  return {
    transposed,
    use: () => {
      copyIn(p, dice, buffer, stored, input);
      return buffer;
    },
  };
}

function product(
  p: Program,
  dice: Dice,
  { m, n, k, input, sum, precision }: Product,
  given?: Tensor,
): (c: Tensor) => Tensor {
  const [a, b] = [operand(p, dice, [m, k], input, given), operand(p, dice, [k, n], input)];
  const flags = `${a.transposed ? " transpose_a" : ""}${b.transposed ? " transpose_b" : ""}${precision}`;
  return (c) =>
    p.tensor(
      [m, n],
      sum,
      c.bound + k * INPUT_BOUND ** 2,
      `tile.gemm ${a.use()}, ${b.use()}, ${c.name}${flags}`,
    );
}

function accumulator(p: Program, dice: Dice, { m, n, sum }: Product): Tensor {
  return dice.oneIn(3) ? clamp(p, tensorLike(p, dice, [m, n], sum), 100) : p.constant([m, n], sum, 0);
}

/** A region of `buffer` inside its bounds, with the sizes given. */
function part(p: Program, dice: Dice, buffer: string, shape: number[], sizes: number[]): string {
  const offsets = shape.map((extent, axis) => dice.below(extent - sizes[axis] + 1));
  return `${buffer}[${offsets.map((offset) => (dice.oneIn(3) ? p.runTime(offset) : offset)).join(", ")}][${sizes.join(", ")}]`;
}

const reduce = (p: Program, dice: Dice, given: Tensor, dim: number): Tensor => {
  const kind = dice.pick(["add", "max", "min", "add", "argmax", "argmin"]);
  const extent = given.shape[dim];
  const wide = cast(
    p,
    given,
    given.element.exact < extent ? (given.element.isFloat ? f32 : i32) : arithmeticType(given.element),
  );
  const source = kind === "add" ? clamp(p, wide, wide.element.exact / extent) : wide;
  const [element, bound] = kind.startsWith("arg")
    ? [i32, extent]
    : [source.element, source.bound * (kind === "add" ? extent : 1)];
  return p.tensor(
    source.shape.toSpliced(dim, 1),
    element,
    bound,
    `tile.reduce ${kind} ${source.name} dim(${dim})`,
  );
};

export const portableSteps = {
  load: (p: Program, dice: Dice) => load(p, dice, pickShape(p, dice), dice.pick(p.elementTypes)),

  elementwise(p: Program, dice: Dice) {
    const left = anyTensor(p, dice);
    return binary(p, dice, left, tensorLike(p, dice, left.shape, left.element, left));
  },

  cast: (p: Program, dice: Dice) => cast(p, anyTensor(p, dice), dice.pick(p.elementTypes)),

  math(p: Program, dice: Dice) {
    const source = cast(p, anyTensor(p, dice), f32);
    const make = (text: string) => p.tensor(source.shape, f32, source.bound, text);
    const quotient = make(
      `arith.divf ${make(`math.absf ${source.name}`).name}, ${p.constant(source.shape, f32, 3).name}`,
    );
    return make(`math.${dice.pick(["floor", "ceil", "roundeven"])} ${quotient.name}`);
  },

  reduce(p: Program, dice: Dice) {
    const source = anyTensor(p, dice);
    return reduce(p, dice, source, dice.below(source.shape.length));
  },

  normalise(p: Program, dice: Dice) {
    const source = anyTensor(p, dice);
    const dim = source.shape.length - 1 - dice.below(source.shape.length);
    const line = dice.oneIn(3)
      ? tensorLike(p, dice, source.shape.toSpliced(dim, 1), source.element)
      : reduce(p, dice, source, dim);
    return binary(
      p,
      dice,
      source,
      p.tensor(source.shape, line.element, line.bound, `tile.broadcast ${line.name} dim(${dim})`),
    );
  },

  scan(p: Program, dice: Dice) {
    const given = anyTensor(p, dice);
    const dim = dice.below(given.shape.length);
    const source = clamp(p, cast(p, given, given.element.isFloat ? f32 : i32), 1000);
    return p.tensor(
      source.shape,
      source.element,
      source.bound * source.shape[dim],
      `tile.scan ${dice.pick(["add", "max", "min"])} ${source.name} dim(${dim})${dice.oneIn(2) ? " reverse" : ""}`,
    );
  },

  permute(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice, dice.pick([2, 2, 3]));
    const order =
      shape.length === 2
        ? [1, 0]
        : dice.pick([
            [0, 2, 1],
            [1, 2, 0],
            [2, 0, 1],
          ]);
    return p.tensor(
      order.map((axis) => shape[axis]),
      element,
      bound,
      `tile.permute ${name} by [${order.join(", ")}]`,
    );
  },

  reshape(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice);
    const total = count(shape);
    const inner = dice.pick([total, 2, 3, 8, 16, 64, ...p.extents].filter((size) => total % size === 0));
    return p.tensor(
      inner === total && dice.oneIn(2) ? [total] : [total / inner, inner],
      element,
      bound,
      `tile.reshape ${name}`,
    );
  },

  slice(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice);
    const sizes = shape.map((extent) => dice.pick([extent, Math.ceil(extent / 2), Math.ceil(extent / 3)]));
    const offsets = shape.map((extent, axis) => dice.pick([extent - sizes[axis], 0]));
    return p.tensor(
      sizes,
      element,
      bound,
      `tile.slice ${name}[${offsets.map((offset) => (dice.oneIn(5) ? p.runTime(offset) : offset)).join(", ")}]`,
    );
  },

  concat(p: Program, dice: Dice) {
    const left = anyTensor(p, dice);
    const dim = dice.below(left.shape.length);
    const added = [1, 2]
      .slice(dice.below(2))
      .map(() => dice.pick([left.shape[dim], left.shape[dim], 1, 5, ...p.extents]));
    const shape = left.shape.with(
      dim,
      added.reduce((sum, extent) => sum + extent, left.shape[dim]),
    );
    if (!p.fits(shape)) return { ...left };
    const others = added.map((extent) =>
      tensorLike(p, dice, left.shape.with(dim, extent), left.element, left),
    );
    const parts = others.toSpliced(dice.below(others.length + 1), 0, left);
    const bound = Math.max(...parts.map((part) => part.bound));
    return p.tensor(
      shape,
      left.element,
      bound,
      `tile.concat ${parts.map(({ name }) => name).join(", ")} dim(${dim})`,
    );
  },

  bits(p: Program, dice: Dice) {
    const bytes = cast(p, anyTensor(p, dice), i8);
    const last = bytes.shape.at(-1);
    if (last % 4 === 0 && dice.oneIn(2)) {
      const words = p.tensor(bytes.shape.with(-1, last / 4), i32, 2 ** 31, `tile.bitcast ${bytes.name}`);
      const shifted = p.tensor(
        words.shape,
        i32,
        2 ** 28,
        `arith.shrsi ${words.name}, ${p.constant(words.shape, i32, 3).name}`,
      );
      return dice.oneIn(2) ? shifted : p.tensor(bytes.shape, i8, 128, `tile.bitcast ${shifted.name}`);
    }
    const shape = bytes.shape.with(-1, 2 * last);
    return p.fits(shape)
      ? p.tensor(shape, i8, 15, `tile.unpack ${dice.pick(["signed", "unsigned"])} ${bytes.name}`)
      : { ...bytes };
  },

  gather(p: Program, dice: Dice) {
    const shape = pickShape(p, dice, 2);
    const element = dice.pick(p.elementTypes);
    const table = p.global(dice, [20, shape[1]], element, -INPUT_BOUND, INPUT_BOUND);
    const rows = p.tensor(
      [shape[0]],
      i32,
      22,
      `tile.load ${p.global(dice, [shape[0]], i32, -2, 22).name}[0]`,
    );
    return p.tensor(shape, element, INPUT_BOUND, `tile.gather ${table.name}[%block, 0] rows(${rows.name})`);
  },

  /** Changes parts of a shared buffer in several ways, each of which must be ordered after the last. */
  edit(p: Program, dice: Dice) {
    const given = anyTensor(p, dice);
    const source = clamp(p, given, given.element.exact / 8);
    const { shape, element } = source;
    const buffer = p.shared(shape, element);
    p.line(`tile.store ${source.name} to ${buffer}`);
    let bound = Math.max(source.bound, INPUT_BOUND);
    for (let edits = 1 + dice.below(3); edits > 0; edits--) {
      const sizes = shape.map((extent) => dice.pick([Math.ceil(extent / 2), extent, Math.min(extent, 3)]));
      const region = part(p, dice, buffer, shape, sizes);
      const edit = dice.pick(["fill", "copy", "self", "atomic"]);
      if (edit === "copy") copyIn(p, dice, region, sizes, element);
      else if (edit === "self") p.line(`tile.copy ${part(p, dice, buffer, shape, sizes)} to ${region}`);
      else if (edit === "atomic" && element.bytes > 1) {
        p.line(`tile.atomic_add ${load(p, dice, sizes, element).name} to ${region}`);
        bound += INPUT_BOUND;
      } else
        p.line(
          `tile.fill ${region} with ${p.scalar(`arith.constant ${p.literal(-1, element)} : ${element.name}`)}`,
        );
    }
    return p.tensor(shape, element, bound, `tile.load ${buffer}`);
  },

  gemm(p: Program, dice: Dice) {
    const given = dice.oneIn(2)
      ? existing(p, dice, ({ shape }) => shape.length === 2 && shape[1] <= 256)
      : undefined;
    const shape = pickProduct(p, dice, given?.shape);
    return product(p, dice, shape, given)(accumulator(p, dice, shape));
  },

  batchedGemm(p: Program, dice: Dice) {
    const { m, n, k, input, sum, precision } = pickProduct(p, dice);
    const batch = [
      [m, n],
      [m, k],
      [k, n],
    ].every((shape) => p.fits([3, ...shape]))
      ? dice.pick([2, 3])
      : 1;
    const [a, b] = [
      [m, k],
      [k, n],
    ].map((shape) => {
      const transposed = dice.oneIn(2);
      const stored = [batch, ...(transposed ? shape.toReversed() : shape)];
      const { name } = load(p, dice, stored, input);
      const buffer = dice.oneIn(2) && p.shared(stored, input);
      if (buffer) p.line(`tile.store ${name} to ${buffer}`);
      return { transposed, name: buffer || name };
    });
    const c = clamp(p, tensorLike(p, dice, [batch, m, n], sum), 100);
    const flags = `${a.transposed ? " transpose_a" : ""}${b.transposed ? " transpose_b" : ""}${precision}`;
    return p.tensor(
      c.shape,
      sum,
      c.bound + k * INPUT_BOUND ** 2,
      `tile.gemm ${a.name}, ${b.name}, ${c.name}${flags}`,
    );
  },

  /** Each CTA reads what the next one wrote. */
  gridSync(p: Program, dice: Dice) {
    const given = anyTensor(p, dice);
    if (p.firstWarp !== undefined || p.branches > 0 || p.blocks > defaultMultiprocessors) return { ...given };
    const { name, shape, element, bound } = given;
    const zeros = shape.map(() => 0).join(", ");
    const exchange = p.global(dice, [p.blocks, ...shape], element, 0, 0).name;
    p.line(`tile.store ${name} to ${exchange}[%block, ${zeros}]`);
    p.line("tile.grid_sync");
    const next = p.scalar(
      `arith.remui ${p.scalar(`arith.addi %block, ${p.index(1)} : index`)}, ${p.index(p.blocks)} : index`,
    );
    const taken = p.tensor(shape, element, bound, `tile.load ${exchange}[${next}, ${zeros}]`);
    if (p.counters.length > 0) p.line("tile.grid_sync");
    return taken;
  },

  /** A product summed over a loop, with other steps beside it. */
  gemmLoop(p: Program, dice: Dice, body: Step[]) {
    const shape = pickProduct(p, dice);
    const multiply = product(p, dice, shape);
    const init = accumulator(p, dice, shape);
    const bound = init.bound + MAX_TRIPS * shape.k * INPUT_BOUND ** 2;
    return forLoop(p, dice, { ...init, bound }, (sum) =>
      p.nested(() => {
        const next = multiply(sum);
        const first = p.tensors.push(next);
        runSteps(p, body.slice(0, dice.below(3)));
        for (const tensor of p.tensors.slice(first)) if (!p.used.has(tensor)) output(p, dice, tensor);
        p.line(`scf.yield ${next.name} : ${typeOf(next)}`);
      }),
    );
  },

  loop: (p: Program, dice: Dice, body: Step[]) =>
    forLoop(p, dice, carried(p, dice), (value) => yieldAfter(p, dice, body, value)),

  branch(p: Program, dice: Dice, body: Step[]) {
    const value = carried(p, dice);
    const condition = p.scalar(
      `arith.cmpi slt, ${p.counters.at(-1) ?? "%block"}, ${p.runTime(dice.pick([1, 0, 2]))} : index`,
    );
    const result = p.name();
    p.line(`${result} = scf.if ${condition} -> (${typeOf(value)}) {`);
    p.branches++;
    yieldAfter(p, dice, body.slice(0, 2), value);
    p.line("} else {");
    yieldAfter(p, dice, body.slice(2), value);
    p.branches--;
    p.line("}");
    return { ...value, name: result };
  },

  while(p: Program, dice: Dice, body: Step[]) {
    const value = carried(p, dice);
    const [zero, end] = [p.index(0), p.runTime(dice.pick([2, 0, 3]))];
    const [result, tested, testedCounter, argument, counter] = [
      p.name(),
      p.name(),
      p.name("i"),
      p.name(),
      p.name("i"),
    ];
    const types = `${typeOf(value)}, index`;
    p.line(
      `${result}, ${p.name()} = scf.while (${tested} = ${value.name}, ${testedCounter} = ${zero}) : (${types}) -> (${types}) {`,
    );
    p.nested(() =>
      p.line(
        `scf.condition(${p.scalar(`arith.cmpi slt, ${testedCounter}, ${end} : index`)}) ${tested}, ${testedCounter} : ${types}`,
      ),
    );
    p.line("} do {");
    p.line(`^bb0(${argument}: ${typeOf(value)}, ${counter}: index):`);
    p.counters.push(counter);
    yieldAfter(p, dice, body, { ...value, name: argument }, () => [
      p.scalar(`arith.addi ${counter}, ${p.index(1)} : index`),
    ]);
    p.counters.pop();
    p.line("}");
    return { ...value, name: result };
  },

  output(p: Program, dice: Dice): undefined {
    output(p, dice, anyTensor(p, dice));
  },
};
