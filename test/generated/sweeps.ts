/**
 * Programs shaped like real kernels: a grid over the tiles of an output, a loop that sweeps over operands, and
 * an epilogue. These are the ones that get warp roles, persistent grids, clusters and overlapped products.
 */
import {
  bf16,
  type Dice,
  type ElementType,
  e4m3,
  f16,
  f32,
  i8,
  i32,
  type Program,
  type Tensor,
  tensorType,
  typeOf,
} from "./program.ts";
import { runSteps, type Step } from "./steps/step.ts";
import { binary, cast, clamp, INPUT_BOUND } from "./values.ts";

interface Tiling {
  /** The tile's extents, and the problem's. */
  tile: { m: number; n: number; k: number };
  size: { m: number; n: number; k: number };
  input: ElementType;
}

const MAX_SWEEP = 6;

export function pickTiling(dice: Dice, warps: number, hasFp8: boolean): Tiling {
  const input = dice.pick([bf16, f16, bf16, f16, i8, f32, ...(hasFp8 ? [e4m3, e4m3, e4m3] : [])]);
  const m = dice.pick(warps % 4 === 0 ? [16 * warps, 16 * warps, 128, 64] : [32, 48, 64]);
  const n = dice.pick([64, 128, 32, 96, 48, 256].filter((extent) => m * extent <= warps * 32 * 128));
  const tile = { m, n, k: dice.pick([64, 32, 128, 48, 16].filter((extent) => extent * input.bytes <= 256)) };
  const ragged = (extent: number, tiles: number) =>
    Math.max(0, extent * tiles - dice.pick([0, 16, 0, 16, 7]));
  return {
    tile,
    input,
    size: {
      m: ragged(m, dice.pick([2, 1, 3, 5])),
      n: ragged(n, dice.pick([1, 2, 3])),
      k: ragged(tile.k, dice.pick([3, 1, 2, 0, MAX_SWEEP, 4])),
    },
  };
}

/** An operand that moves with the grid and the loop, copied to a shared buffer by the function that is returned. */
function stream(
  p: Program,
  dice: Dice,
  element: ElementType,
  axes: [offset: string, tile: number, size: number][],
) {
  const transposed = dice.oneIn(3);
  const stored = transposed ? axes.toReversed() : axes;
  const { name } = p.global(
    dice,
    stored.map(([, , size]) => Math.max(1, size)),
    element,
    -INPUT_BOUND,
    INPUT_BOUND,
    !dice.oneIn(6),
  );
  const shape = stored.map(([, tile]) => tile);
  const buffer = p.shared(shape, element);
  const copy = () => p.line(`tile.copy ${name}[${stored.map(([offset]) => offset).join(", ")}] to ${buffer}`);
  return { buffer, shape, transposed, copy };
}

function sweep(
  p: Program,
  dice: Dice,
  { tile, size }: Tiling,
  counter: string,
  inits: Tensor[],
  body: (carried: Tensor[]) => Tensor[],
): Tensor[] {
  const whole = dice.oneIn(4) ? p.index(size.k) : p.runTime(size.k);
  // A triangular sweep gives each tile its own trip count.
  const end = dice.oneIn(3)
    ? p.scalar(
        `arith.minsi ${whole}, ${p.scalar(`arith.addi %m, ${p.index(dice.pick([tile.m, 0]))} : index`)} : index`,
      )
    : whole;
  const [start, step] = [p.index(dice.oneIn(6) ? tile.k : 0), p.index(tile.k)];
  const [results, carried] = [0, 1].map(() => inits.map((init) => ({ ...init, name: p.name() })));
  const names = (tensors: Tensor[]) => tensors.map(({ name }) => name).join(", ");
  const types = inits.map(typeOf).join(", ");
  p.line(
    `${names(results)} = scf.for ${counter} = ${start} to ${end} step ${step} iter_args(${carried.map(({ name }, i) => `${name} = ${inits[i].name}`).join(", ")}) -> (${types}) {`,
  );
  p.nested(() => p.line(`scf.yield ${names(body(carried))} : ${types}`));
  p.line(`}${dice.oneIn(4) ? ` {tile.stages = ${dice.pick([2, 1, 3])}}` : ""}`);
  return results;
}

function precisionOf(dice: Dice, input: ElementType): string {
  return input === f32 && !dice.oneIn(4)
    ? " precision(tf32)"
    : input === e4m3 && dice.oneIn(2)
      ? " precision(fast)"
      : "";
}

/** A sum of products over K, with whatever else real main loops do. */
function productSweep(p: Program, dice: Dice, tiling: Tiling): Tensor {
  const { tile, size, input } = tiling;
  const sum = input.isFloat ? f32 : i32;
  const k = p.name("k");
  const extra = dice.pick([
    "none",
    "none",
    "gated",
    "registers",
    "scaled",
    "row sums",
    "conditional",
    "none",
  ]);
  const a = stream(p, dice, input, [
    ["%m", tile.m, size.m],
    [k, tile.k, size.k],
  ]);
  const bs = Array.from({ length: extra === "gated" && tile.m * tile.n <= p.warps * 32 * 64 ? 2 : 1 }, () =>
    stream(p, dice, input, [
      [k, tile.k, size.k],
      ["%n", tile.n, size.n],
    ]),
  );
  const shape = [tile.m, tile.n];
  const bound = 2 * (MAX_SWEEP * tile.k * INPUT_BOUND ** 2 + INPUT_BOUND);
  const precision = precisionOf(dice, input);
  const start = () =>
    dice.oneIn(4)
      ? p.tensor(
          shape,
          sum,
          0,
          `tile.load ${p.global(dice, [size.m, size.n], sum, -INPUT_BOUND, INPUT_BOUND).name}[%m, %n]`,
        )
      : p.constant(shape, sum, 0);
  const inits = [...bs.map(start), ...(extra === "row sums" ? [p.constant([tile.m], sum, 0)] : [])].map(
    (init) => ({ ...init, bound }),
  );
  if (extra === "conditional")
    p.line(`tile.fill ${a.buffer} with ${p.scalar(`arith.constant ${p.literal(1, input)} : ${input.name}`)}`);

  const results = sweep(p, dice, tiling, k, inits, (carried) => {
    if (extra !== "conditional") a.copy();
    else {
      p.line(`scf.if ${p.scalar(`arith.cmpi ne, ${k}, ${p.index(tile.k)} : index`)} {`);
      p.nested(a.copy);
      p.line("}");
    }
    for (const b of bs) b.copy();
    const loaded = () => p.tensor(a.shape, input, INPUT_BOUND, `tile.load ${a.buffer}`);
    const left = extra === "registers" ? clamp(p, loaded(), 2).name : a.buffer;
    const products = bs.map((b, i) => {
      const multiply = (c: Tensor) =>
        p.tensor(
          shape,
          sum,
          bound,
          `tile.gemm ${left}, ${b.buffer}, ${c.name}${a.transposed ? " transpose_a" : ""}${b.transposed ? " transpose_b" : ""}${precision}`,
        );
      if (extra !== "scaled") return multiply(carried[i]);
      const suffix = sum.isFloat ? "f" : "i";
      const scaled = p.tensor(
        shape,
        sum,
        bound,
        `arith.mul${suffix} ${multiply(p.constant(shape, sum, 0)).name}, ${p.constant(shape, sum, 2).name}`,
      );
      return p.tensor(shape, sum, bound, `arith.add${suffix} ${carried[i].name}, ${scaled.name}`);
    });
    if (extra !== "row sums") return products;
    const part = p.tensor(
      [tile.m],
      sum,
      bound,
      `tile.reduce add ${cast(p, loaded(), sum).name} dim(${a.transposed ? 0 : 1})`,
    );
    return [
      ...products,
      p.tensor(
        [tile.m],
        sum,
        bound,
        `arith.${sum.isFloat ? "addf" : "addi"} ${carried[1].name}, ${part.name}${sum.isFloat ? " fastmath<reassoc>" : ""}`,
      ),
    ];
  });
  const [first, second] = results;
  if (!second) return first;
  return binary(
    p,
    dice,
    first,
    second.shape.length === 2 ? second : p.tensor(shape, sum, bound, `tile.broadcast ${second.name} dim(1)`),
  );
}

/** Attention's loop, with a ramp in place of the exponential so that every value stays an integer. */
function attentionSweep(p: Program, dice: Dice, given: Tiling): Tensor {
  const tiling = { ...given, input: given.input.isFloat ? given.input : bf16 };
  const { tile, size, input } = tiling;
  const [k, depth] = [p.name("k"), dice.pick([64, 32, 48])];
  const q = stream(p, dice, input, [
    ["%m", tile.m, size.m],
    ["0", depth, depth],
  ]);
  const keys = stream(p, dice, input, [
    ["0", depth, depth],
    [k, tile.k, size.k],
  ]);
  const values = stream(p, dice, input, [
    [k, tile.k, size.k],
    ["%n", tile.n, size.n],
  ]);
  const [scores, outputs, column] = [[tile.m, tile.k], [tile.m, tile.n], [tile.m]];
  const precision = precisionOf(dice, input);
  const integer = p.scalar(`arith.index_cast ${p.runTime(dice.pick([2, 1, -1, 0]))} : index to i32`);
  const scale = p.scalar(`arith.sitofp ${integer} : i32 to f32`);
  const bound = MAX_SWEEP * tile.k * INPUT_BOUND ** 2;
  const op = (shape: number[], text: string) => p.tensor(shape, f32, bound, text).name;
  const constant = (shape: number[], value: number) => p.constant(shape, f32, value).name;
  q.copy();

  const inits = [p.constant(outputs, f32, 0), p.constant(column, f32, -2000), p.constant(column, f32, 0)].map(
    (init) => ({ ...init, bound: Math.max(bound, 2000) }),
  );
  const [total, , norm] = sweep(p, dice, tiling, k, inits, ([kept, peak, sum]) => {
    keys.copy();
    values.copy();
    const raw = op(
      scores,
      `tile.gemm ${q.buffer}, ${keys.buffer}, ${constant(scores, 0)}${q.transposed ? " transpose_a" : ""}${keys.transposed ? " transpose_b" : ""}${precision}`,
    );
    let shown = dice.oneIn(5)
      ? raw
      : op(scores, `arith.mulf ${raw}, ${op(scores, `tile.splat ${scale}`)} fastmath<contract>`);
    if (!dice.oneIn(4)) {
      const positions = p.tensor(scores, i32, 0, `tile.iota dim(1) from ${k}`);
      const limit = dice.oneIn(3)
        ? `tile.splat ${p.scalar(`arith.index_cast ${p.runTime(size.k - dice.pick([0, 5, 70]))} : index to i32`)}`
        : "tile.iota dim(0) from %m";
      const test = p.scalar(
        `arith.cmpi ${dice.pick(["sle", "slt", "sge", "ule"])}, ${positions.name}, ${p.tensor(scores, i32, 0, limit).name} : ${typeOf(positions)}`,
      );
      const hidden = op(scores, "arith.constant dense<0xFF800000>");
      const sides = dice.oneIn(4) ? [hidden, shown] : [shown, hidden];
      shown = p.tensor(
        scores,
        f32,
        0,
        (type) =>
          `arith.select ${test}, ${sides.join(", ")} : ${tensorType(scores, { name: "i1" })}, ${type}`,
      ).name;
    }
    const newPeak = op(
      column,
      `arith.maxnumf ${peak.name}, ${op(column, `tile.reduce max ${shown} dim(1)`)}`,
    );
    const ramp = (shape: number[], below: string, height: number) =>
      op(
        shape,
        `arith.maxnumf ${op(shape, `arith.addf ${below}, ${constant(shape, height)}`)}, ${constant(shape, 0)}`,
      );
    const centred = op(
      scores,
      `arith.subf ${shown}, ${op(scores, `tile.broadcast ${newPeak} dim(1)`)} fastmath<contract>`,
    );
    const weights = op(
      scores,
      `arith.minnumf ${ramp(scores, centred, 40)}, ${constant(scores, INPUT_BOUND)}`,
    );
    const decay = op(
      column,
      `arith.minnumf ${ramp(column, op(column, `arith.subf ${peak.name}, ${newPeak}`), 30)}, ${constant(column, 1)}`,
    );
    const newSum = op(
      column,
      `math.fma ${sum.name}, ${decay}, ${op(column, `tile.reduce add ${weights} dim(1)`)} fastmath<reassoc,contract>`,
    );
    const decayed = op(outputs, `arith.mulf ${kept.name}, ${op(outputs, `tile.broadcast ${decay} dim(1)`)}`);
    const narrow = cast(p, { name: weights, shape: scores, element: f32, bound: INPUT_BOUND }, input);
    const next = op(
      outputs,
      `tile.gemm ${narrow.name}, ${values.buffer}, ${decayed}${values.transposed ? " transpose_b" : ""}${precision}`,
    );
    return [next, newPeak, newSum].map((name, i) => ({ ...inits[i], name }));
  });
  return p.tensor(
    outputs,
    f32,
    2 * total.bound,
    `arith.addf ${total.name}, ${op(outputs, `tile.broadcast ${norm.name} dim(1)`)}`,
  );
}

export function buildKernel(p: Program, dice: Dice, tiling: Tiling, epilogue: Step[]): void {
  const { tile, size } = tiling;
  const [rows, columns] = [size.m, size.n].map((extent) => (dice.oneIn(3) ? extent : p.runTime(extent)));
  const rowsFirst = dice.oneIn(2);
  const axes = [
    ["%m", rows, tile.m],
    ["%n", columns, tile.n],
  ];
  const list = (position: number) =>
    (rowsFirst ? axes : axes.toReversed()).map((axis) => axis[position]).join(", ");
  p.grid = `(${list(0)}) to (${list(1)}) step (${list(2)})`;
  const [row, column] = [
    p.scalar(`arith.divui %m, ${p.index(tile.m)} : index`),
    p.scalar(`arith.divui %n, ${p.index(tile.n)} : index`),
  ];
  p.line(
    `%block = arith.addi ${p.scalar(`arith.muli ${row}, ${p.index(Math.ceil(size.n / tile.n))} : index`)}, ${column} : index`,
  );

  let result = dice.oneIn(3) ? attentionSweep(p, dice, tiling) : productSweep(p, dice, tiling);
  if (dice.oneIn(6)) result = binary(p, dice, result, productSweep(p, dice, tiling));
  if (dice.oneIn(3)) {
    const bias = p.tensor(
      [tile.n],
      result.element,
      INPUT_BOUND,
      `tile.load ${p.global(dice, [size.n], result.element, -INPUT_BOUND, INPUT_BOUND).name}[%n]`,
    );
    result = binary(
      p,
      dice,
      result,
      p.tensor(result.shape, bias.element, bias.bound, `tile.broadcast ${bias.name} dim(0)`),
    );
  }
  // Rounding an exact sum has one right answer, so the result need not fit the narrower type.
  const element = result.element === f32 ? dice.pick([bf16, f32]) : result.element;
  const stored =
    element === result.element
      ? result
      : p.tensor(
          result.shape,
          element,
          result.bound,
          (type) => `arith.truncf ${result.name} : ${typeOf(result)} to ${type}`,
        );
  const { name } = p.global(dice, [size.m, size.n], element, 7, 7, !dice.oneIn(6));
  p.line(`tile.${dice.oneIn(8) ? "atomic_add" : "store"} ${stored.name} to ${name}[%m, %n]`);
  if (!p.fits(result.shape) || !dice.oneIn(3)) return;
  p.tensors.push(result);
  runSteps(p, epilogue.slice(0, 2));
}
