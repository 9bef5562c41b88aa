/** Gathers, scatters and atomics, in global and shared memory. */
import {
  count,
  type Dice,
  type ElementType,
  f32,
  i8,
  i16,
  i32,
  i64,
  type Program,
  type Tensor,
  tensorType,
  typeOf,
} from "../program.ts";
import {
  anyTensor,
  cast,
  clamp,
  INPUT_BOUND,
  load,
  MAX_TRIPS,
  output,
  pickShape,
  withoutNegativeZero,
} from "../values.ts";

/** Positions run from this far before a buffer to as far beyond it. */
const OVERHANG = 2;
/** It divides no count of positions, so its multiples reach each once. */
const STRIDE = 10007;

/** A tensor of integers that the compiler can compute anywhere, or that it knows nothing of. */
function asIndices(p: Program, dice: Dice, positions: Tensor): string {
  const { shape, bound } = positions;
  let hidden = positions;
  if (dice.oneIn(2)) {
    const buffer = p.shared(shape, i32);
    p.line(`tile.store ${positions.name} to ${buffer}`);
    hidden = p.tensor(shape, i32, bound, `tile.load ${buffer}`);
  }
  if (!dice.oneIn(5))
    return cast(p, hidden, dice.pick([i32, i64, i32, i16, i8].filter(({ exact }) => exact >= bound))).name;
  return p.scalar(
    `arith.index_cast ${hidden.name} : ${typeOf(hidden)} to ${tensorType(shape, { name: "index" })}`,
  );
}

/** Indices for axes of these extents. No two name one place, unless there are more of them than places. */
function indicesInto(p: Program, dice: Dice, shape: number[], [rows, columns]: number[]): string[] {
  const [total, places] = [count(shape), (rows + 2 * OVERHANG) * (columns ?? 1)];
  const by = (op: string, { name }: Tensor, value: number, bound = places) =>
    p.tensor(shape, i32, bound, `arith.${op} ${name}, ${p.constant(shape, i32, value).name}`);
  const flat = p.tensor([total], i32, total, `tile.iota dim(0)${dice.maybe(" from %block")}`);
  const numbered = p.tensor(shape, i32, total, `tile.reshape ${flat.name}`);
  const place = by("remui", by("muli", numbered, dice.pick([STRIDE, STRIDE, 1])), places);
  const row = by("subi", columns ? by("divui", place, columns) : place, OVERHANG, rows + OVERHANG);
  return [row, ...(columns ? [by("remui", place, columns, columns)] : [])].map((indices) =>
    asIndices(p, dice, indices),
  );
}

function pickMask(p: Program, dice: Dice, shape: number[]): string {
  if (!dice.oneIn(2)) return "";
  const rank = shape.length - dice.below(shape.length + 1);
  if (rank === 0)
    return ` mask(${p.scalar(`arith.cmpi ne, %block, ${p.runTime(dice.pick([1, 0]))} : index`)})`;
  const values = load(p, dice, shape.slice(0, rank), i32);
  return ` mask(${p.scalar(`arith.cmpi slt, ${values.name}, ${p.constant(values.shape, i32, 2).name} : ${typeOf(values)}`)})`;
}

interface Table {
  /** The operand of an indexed op. */
  operand: string;
  /** No other CTA reaches it. */
  isOwn: boolean;
  /** Its mask, order and scope. */
  clauses(orders?: string[]): string;
  /** Writes out what only a shared buffer holds. */
  publish(): void;
}

/** A buffer, and places in it for a tile of `shape`. Unless `isCrowded`, each element of each CTA has its own. */
function pickTable(p: Program, dice: Dice, shape: number[], element: ElementType, isCrowded: boolean): Table {
  const indexedRank = dice.pick([1, shape.length, 1, shape.length, 0, Math.min(2, shape.length)]);
  const [indexed, running] = [shape.slice(0, indexedRank), shape.slice(indexedRank)];
  const columns = dice.oneIn(3) ? [dice.pick([3, 8])] : [];
  const rows = isCrowded
    ? dice.pick([5, 20, 1])
    : Math.max(1, Math.ceil(count(indexed) / count(columns)) - OVERHANG);
  const leading = indexedRank > 0 ? [rows, ...columns] : [];
  const extents = [...leading, ...running];
  const isShared = dice.oneIn(2) && p.fits(extents);
  const indices = indexedRank > 0 ? indicesInto(p, dice, indexed, leading) : [];
  const mask = pickMask(p, dice, shape);
  const scopes = ["", "", " scope(sys)", ...(isCrowded && !isShared ? [] : [" scope(cta)"])];
  const clauses = (orders?: string[]) =>
    orders ? `${mask}${dice.maybe(` order(${dice.pick(orders)})`, 3)}${dice.pick(scopes)}` : mask;
  if (isShared) {
    const buffer = p.shared(extents, element);
    p.line(`tile.copy ${p.staticGlobal(extents, element, -INPUT_BOUND, INPUT_BOUND)} to ${buffer}`);
    const publish = () =>
      p.line(`tile.copy ${buffer} to ${p.staticGlobal([p.blocks, ...extents], element, 7, 7)}[%block]`);
    return {
      operand: `${buffer}[${[...indices, ...running.map(() => 0)].join(", ")}]`,
      clauses,
      publish,
      isOwn: true,
    };
  }
  const own = isCrowded ? [] : [p.blocks];
  const { name } = p.global(dice, [...own, ...extents], element, -INPUT_BOUND, INPUT_BOUND);
  const starts = running
    .map(() => dice.pick([0, 0, 0, 8, 1, -2]))
    .map((start) => (dice.oneIn(4) ? p.runTime(start) : start));
  return {
    operand: `${name}[${[...own.map(() => "%block"), ...indices, ...starts].join(", ")}]`,
    clauses,
    publish() {},
    isOwn: !isCrowded || p.blocks === 1,
  };
}

/** What atomics can update, small enough that the sum of `updates` of them is exact. */
function addend(p: Program, dice: Dice, given: Tensor, updates: number): Tensor {
  const room = ({ exact }: ElementType) => Math.floor((exact - INPUT_BOUND) / updates);
  const { element } = given;
  const wide =
    element.bytes > 1 && room(element) > 0
      ? element
      : element.isFloat && room(f32) > 0
        ? f32
        : dice.pick([i64, i32]);
  return withoutNegativeZero(p, clamp(p, cast(p, given, wide), Math.max(1, Math.min(room(wide), 100))));
}

/** Those that give the same in any order. */
const commuting = ({ isFloat }: ElementType) => [
  "add",
  "min",
  "max",
  ...(isFloat ? [] : ["umin", "umax", "and", "or", "xor"]),
];
const ORDERS = ["acq_rel", "acquire", "release"];

export const indexedSteps = {
  gatherIndexed(p: Program, dice: Dice) {
    const [shape, element] = [pickShape(p, dice), dice.pick(p.elementTypes)];
    const { operand, clauses } = pickTable(p, dice, shape, element, true);
    const op = dice.oneIn(4)
      ? `atomic_load ${operand}${clauses(["acquire"])}`
      : `gather_nd ${operand}${clauses()}`;
    return p.tensor(shape, element, INPUT_BOUND, `tile.${op}`);
  },

  scatter(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice);
    const { operand, clauses, publish } = pickTable(p, dice, shape, element, false);
    if (dice.oneIn(4)) p.line(`tile.atomic_store ${name} to ${operand}${clauses(["release"])}`);
    else p.line(`tile.scatter ${name} to ${operand}${clauses()}`);
    const back = dice.oneIn(2)
      ? p.tensor(shape, element, Math.max(bound, INPUT_BOUND), `tile.gather_nd ${operand}`)
      : undefined;
    publish();
    return back;
  },

  /** Each element is updated once, so its old value is known. */
  exchange(p: Program, dice: Dice) {
    const trips = MAX_TRIPS ** p.counters.length;
    const { name, shape, element, bound } = addend(p, dice, anyTensor(p, dice), 2 * trips);
    const { operand, clauses, publish } = pickTable(p, dice, shape, element, false);
    const kind = dice.pick(["exchange", "cas", ...commuting(element)]);
    const compare = kind === "cas" ? ` compare(${load(p, dice, shape, element).name})` : "";
    const text = `tile.atomic ${kind} ${name} to ${operand}${compare}${clauses(ORDERS)}`;
    const old = p.tensor(shape, element, 2 * (trips * bound + INPUT_BOUND), text);
    publish();
    return old;
  },

  /** Many threads and CTAs update the same few elements. */
  histogram(p: Program, dice: Dice): undefined {
    const given = anyTensor(p, dice);
    const { name, shape, element } = addend(
      p,
      dice,
      given,
      count(given.shape) * p.blocks * MAX_TRIPS ** p.counters.length,
    );
    const { operand, clauses, publish, isOwn } = pickTable(p, dice, shape, element, true);
    p.line(`tile.atomic ${dice.pick(commuting(element))} ${name} to ${operand}${clauses(ORDERS)}`);
    // Within one CTA, an atomic of another kind must come after it.
    if (isOwn && dice.oneIn(2))
      p.line(
        `tile.atomic ${dice.pick(commuting(element).slice(1))} ${load(p, dice, shape, element).name} to ${operand}`,
      );
    publish();
  },

  /** One scalar for the whole role: the atomic must happen once, and every thread must learn its result. */
  ticket(p: Program, dice: Dice) {
    const element = dice.pick(p.elementTypes.filter(({ bytes }) => bytes > 1));
    const counter = `${p.staticGlobal([p.blocks], element, 0, INPUT_BOUND)}[%block]`;
    const constant = (value: number) =>
      p.scalar(`arith.constant ${p.literal(value, element)} : ${element.name}`);
    const kind = dice.pick([...commuting(element), "exchange", "cas"]);
    const clauses = `${kind === "cas" ? ` compare(${constant(2)})` : ""}${pickMask(p, dice, [])}${dice.maybe(` order(${dice.pick(ORDERS)})`)}`;
    const old = p.scalar(`tile.atomic ${kind} ${constant(1)} to ${counter}${clauses} : ${element.name}`);
    const splat = (scalar: string) =>
      p.tensor(
        pickShape(p, dice),
        element,
        INPUT_BOUND + MAX_TRIPS ** p.counters.length,
        `tile.splat ${scalar}`,
      );
    if (dice.oneIn(2))
      output(
        p,
        dice,
        splat(p.scalar(`tile.${dice.pick(["get", "atomic_load"])} ${counter} : ${element.name}`)),
      );
    return splat(old);
  },

  take(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice);
    const dim = dice.below(shape.length);
    const other = shape.with(dim, dice.pick([shape[dim], 1, 5, ...p.extents]));
    const taken = p.fits(other) ? other : shape;
    const [indices] = indicesInto(p, dice, taken, [shape[dim]]);
    return p.tensor(taken, element, bound, `tile.take ${name}[${indices}] dim(${dim})`);
  },

  extract(p: Program, dice: Dice) {
    const { name, shape, element, bound } = anyTensor(p, dice);
    const at = shape
      .map((extent) => dice.below(extent))
      .map((offset) => (dice.oneIn(3) ? p.runTime(offset) : offset));
    const scalar = p.scalar(`tile.extract ${name}[${at.join(", ")}] : ${element.name}`);
    return p.tensor(pickShape(p, dice), element, bound, `tile.splat ${scalar}`);
  },
};
