/** Ways for a generated program to get a tensor, to change its type, and to write it out. */
import {
  count,
  type Dice,
  type ElementType,
  f32,
  i32,
  type Program,
  sameShape,
  type Tensor,
  tensorType,
  typeOf,
} from "./program.ts";

export const INPUT_BOUND = 3;
export const MAX_TRIPS = 5;

export function pickShape(p: Program, dice: Dice, rank = dice.pick([2, 2, 1, 2, 3])): number[] {
  const shape = Array.from({ length: rank }, (_, axis) =>
    rank === 3 && axis === 0 ? dice.pick([2, 3]) : dice.pick(p.extents),
  );
  while (!p.fits(shape)) {
    const longest = shape.indexOf(Math.max(...shape));
    shape[longest] = Math.ceil(shape[longest] / 2);
  }
  return shape;
}

/** The corner of a tile in a fresh input. It moves with the block, and with the innermost loop. */
function inputCorner(
  p: Program,
  dice: Dice,
  shape: number[],
  element: ElementType,
): { name: string; corner: string } {
  const counter = p.counters.at(-1);
  const moving = counter ? dice.below(shape.length) : -1;
  const leading = dice.oneIn(2) ? [p.blocks] : [];
  const extents = shape.map((extent, axis) => (axis === moving ? extent * (MAX_TRIPS - 1) : extent));
  const { name } = p.global(dice, [...leading, ...extents], element, -INPUT_BOUND, INPUT_BOUND);
  const offsets = shape.map((extent, axis) => {
    if (axis === moving) return p.scalar(`arith.muli ${counter}, ${p.index(extent)} : index`);
    const offset = dice.pick([0, 0, 0, 0, 0, 8, 1, -2]);
    return offset !== 0 && dice.oneIn(2) ? p.runTime(offset) : String(offset);
  });
  return { name, corner: `${name}[${[...leading.map(() => "%block"), ...offsets].join(", ")}]` };
}

/** Fills a shared buffer from a fresh input, directly or through its transpose. */
export function copyIn(p: Program, dice: Dice, buffer: string, shape: number[], element: ElementType): void {
  const turned = shape.length > 1 && !shape.includes(1) && dice.oneIn(8);
  const stored = turned ? [...shape.slice(0, -2), ...shape.slice(-2).reverse()] : shape;
  const source = element.isFloat && dice.oneIn(8) ? f32 : element;
  const { corner } = inputCorner(p, dice, stored, source);
  if (turned && dice.oneIn(2)) {
    const first = p.shared(stored, element);
    p.line(`tile.copy ${corner} to ${first}`);
    p.line(`tile.transpose ${first} to ${buffer}`);
  } else p.line(`tile.${turned ? "transpose" : "copy"} ${corner} to ${buffer}`);
}

export function load(p: Program, dice: Dice, shape: number[], element: ElementType): Tensor {
  if (shape.length === 0) return p.constant(shape, element, 2);
  if (dice.oneIn(2)) {
    const buffer = p.shared(shape, element);
    copyIn(p, dice, buffer, shape, element);
    return p.tensor(shape, element, INPUT_BOUND, `tile.load ${buffer}`);
  }
  const { corner } = inputCorner(p, dice, shape, element);
  if (shape.includes(1) || !dice.oneIn(4))
    return p.tensor(shape, element, INPUT_BOUND, `tile.load ${corner}`);
  const sizes = shape.map((extent) =>
    dice.oneIn(2) ? p.runTime(dice.pick([extent - 1, extent + 3, 8, 0, -1])) : extent,
  );
  return p.tensor(
    shape,
    element,
    INPUT_BOUND,
    `tile.load ${corner}[${[...(corner.includes("%block") ? [1] : []), ...sizes].join(", ")}]`,
  );
}

/** A tensor in scope that passes `test`, most often a recent one. */
export function existing(p: Program, dice: Dice, test: (tensor: Tensor) => boolean): Tensor | undefined {
  const candidates = p.tensors.filter(test).reverse();
  const tensor = candidates[dice.oneIn(3) ? dice.below(candidates.length || 1) : 0];
  if (tensor) p.used.add(tensor);
  return tensor;
}

export function anyTensor(p: Program, dice: Dice, rank?: number): Tensor {
  const found = existing(p, dice, ({ shape }) => (rank ? shape.length === rank : shape.length > 0));
  return found ?? load(p, dice, pickShape(p, dice, rank), dice.pick(p.elementTypes));
}

export function tensorLike(
  p: Program,
  dice: Dice,
  shape: number[],
  element: ElementType,
  other?: Tensor,
): Tensor {
  const source = dice.pick(["existing", "load", "existing", "constant", "iota", "splat", "dense"]);
  const found =
    source === "existing" &&
    existing(p, dice, (tensor) => tensor !== other && sameShape(tensor.shape, shape));
  if (found) return cast(p, found, element);
  if (source === "constant") return p.constant(shape, element, dice.pick([2, -1, 0]));
  if (source === "iota" && shape.length > 0) {
    const dim = dice.below(shape.length);
    return cast(
      p,
      p.tensor(
        shape,
        i32,
        shape[dim] + p.blocks,
        `tile.iota dim(${dim})${dice.oneIn(2) ? " from %block" : ""}`,
      ),
      element,
    );
  }
  if (source === "splat") {
    const { name, type } = p.global(dice, [1], element, -INPUT_BOUND, INPUT_BOUND);
    return p.tensor(
      shape,
      element,
      INPUT_BOUND,
      `tile.splat ${p.scalar(`memref.load ${name}[${p.index(0)}] : ${type}`)}`,
    );
  }
  if (source === "dense" && shape.length === 1 && shape[0] <= 64) {
    const elements = Array.from({ length: shape[0] }, (_, i) => p.literal(((i * 5) % 7) - 3, element));
    return p.tensor(shape, element, 3, `arith.constant dense<[${elements.join(", ")}]>`);
  }
  return load(p, dice, shape, element);
}

/** The type that arithmetic on an element is done in: fp8 is only stored and multiplied. */
export function arithmeticType(element: ElementType): ElementType {
  return element.isFloat && element.bytes === 1 ? f32 : element;
}

export function clamp(p: Program, tensor: Tensor, limit: number): Tensor {
  if (tensor.bound <= limit) return tensor;
  const { shape, element } = tensor;
  const wide = cast(p, tensor, arithmeticType(element));
  const most = Math.floor(limit);
  const [min, max] = element.isFloat ? ["minnumf", "maxnumf"] : ["minsi", "maxsi"];
  const below = p.tensor(
    shape,
    wide.element,
    most,
    `arith.${min} ${wide.name}, ${p.constant(shape, wide.element, most).name}`,
  );
  return cast(
    p,
    p.tensor(
      shape,
      wide.element,
      most,
      `arith.${max} ${below.name}, ${p.constant(shape, wide.element, -most).name}`,
    ),
    element,
  );
}

export function cast(p: Program, tensor: Tensor, to: ElementType): Tensor {
  const from = tensor.element;
  if (from === to) return tensor;
  const direct =
    from === f32 ||
    to === f32 ||
    (!from.isFloat && !to.isFloat) ||
    (from.bytes > 1 && to.bytes > 1 && from.isFloat !== to.isFloat);
  if (!direct) return cast(p, cast(p, tensor, f32), to);
  const source = clamp(p, tensor, to.exact);
  const resize = `${to.bytes > from.bytes ? "ext" : "trunc"}${from.isFloat ? "f" : to.bytes > from.bytes ? "si" : "i"}`;
  const name = from.isFloat === to.isFloat ? resize : from.isFloat ? "fptosi" : "sitofp";
  return p.tensor(
    source.shape,
    to,
    source.bound,
    (type) => `arith.${name} ${source.name} : ${typeOf(source)} to ${type}`,
  );
}

export function binary(p: Program, dice: Dice, left: Tensor, right: Tensor): Tensor {
  const element = arithmeticType(left.element);
  const kind = dice.pick(["add", "mul", "sub", "max", "min", "select", "fma"]);
  const limit = kind === "mul" || kind === "fma" ? Math.sqrt(element.exact / 2) : element.exact / 2;
  const [a, b] = [left, right].map((tensor) => clamp(p, cast(p, tensor, element), limit));
  const make = (bound: number, text: string) => p.tensor(a.shape, element, bound, text);
  const operands = `${a.name}, ${b.name}`;
  const suffix = element.isFloat ? "f" : "i";
  if (kind === "fma" && element.isFloat)
    return make(a.bound * b.bound + a.bound, `math.fma ${operands}, ${a.name}`);
  if (kind === "mul" || kind === "fma") return make(a.bound * b.bound, `arith.mul${suffix} ${operands}`);
  if (kind === "add" || kind === "sub") return make(a.bound + b.bound, `arith.${kind}${suffix} ${operands}`);
  const bound = Math.max(a.bound, b.bound);
  if (kind !== "select") return make(bound, `arith.${kind}${element.isFloat ? "numf" : "si"} ${operands}`);
  const test = p.scalar(`arith.cmp${suffix} ${element.isFloat ? "olt" : "slt"}, ${operands} : ${typeOf(a)}`);
  const other = p.constant(a.shape, element, 1);
  return p.tensor(
    a.shape,
    element,
    Math.max(bound, 1),
    (type) =>
      `arith.select ${test}, ${a.name}, ${other.name} : ${tensorType(a.shape, { name: "i1" })}, ${type}`,
  );
}

/** The sign of a zero depends on the order of a sum, and sorting and compare-and-swap can tell. */
export function withoutNegativeZero(p: Program, tensor: Tensor): Tensor {
  if (!tensor.element.isFloat) return tensor;
  const { name, shape, element, bound } = cast(p, tensor, arithmeticType(tensor.element));
  const sum = p.tensor(shape, element, bound, `arith.addf ${name}, ${p.constant(shape, element, 0).name}`);
  return cast(p, sum, tensor.element);
}

/** Writes a tensor to a fresh output, each block to its own part. */
export function store(p: Program, dice: Dice, tensor: Tensor): void {
  const { shape, element } = tensor;
  const extents = shape.length > 0 ? shape : [1];
  const { name } = p.global(dice, [p.blocks, ...extents], element, 7, 7);
  const corner = `${name}[${["%block", ...extents.map(() => 0)].join(", ")}]`;
  if (!dice.oneIn(3) || count(shape) === 1) p.line(`tile.store ${tensor.name} to ${corner}`);
  else {
    const buffer = p.shared(shape, element);
    p.line(`tile.store ${tensor.name} to ${buffer}`);
    p.line(`tile.copy ${buffer} to ${corner}`);
  }
}

/** Stores a tensor, or adds it to an output that the blocks share. */
export function output(p: Program, dice: Dice, tensor: Tensor): void {
  p.used.add(tensor);
  const { shape, element } = tensor;
  const limit = element.exact / (p.blocks * MAX_TRIPS ** p.counters.length + 1);
  if (!dice.oneIn(4) || shape.length === 0 || element.bytes === 1 || limit < 1) store(p, dice, tensor);
  else {
    const { name } = p.global(dice, shape, element, 0, 1);
    p.line(`tile.atomic_add ${clamp(p, tensor, limit).name} to ${name}[${shape.map(() => 0).join(", ")}]`);
  }
}
