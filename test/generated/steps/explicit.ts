/** TMA, cp.async, wgmma, TMEM and tcgen05, written by hand. A chip that lacks one gets the nearest thing that it has. */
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
} from "../program.ts";
import { clamp, copyIn, INPUT_BOUND, load, MAX_TRIPS, tensorLike } from "../values.ts";
import { portableSteps } from "./portable.ts";
import { finishWith, type Step } from "./step.ts";

export const bytesOf = (shape: number[], element: ElementType) => count(shape) * element.bytes;

/** Rows are whole units of 16 bytes, and a slot of a ring starts where TMA can write. */
export function pickCopyShape(p: Program, dice: Dice, element: ElementType): number[] {
  const shape = [dice.pick([8, 16, 64, 24]), dice.pick([128, 16, 32, 64, 48, 256]) / element.bytes];
  return p.fits(shape) ? shape : shape.with(0, 8);
}

/** Starts a copy by threads, and waits for it. `meanwhile` may not touch its destination. */
export function asyncCopy(p: Program, source: string, to: string, meanwhile = () => {}): void {
  p.line(`nvgpu.cp_async ${source} to ${to}`);
  p.line("nvgpu.cp_async_commit");
  meanwhile();
  p.line("nvgpu.cp_async_wait pending(0)");
}

/** A barrier for one use at a time. Each `wait` is for its next phase. */
function barrier(p: Program): { name: string; wait(): void } {
  const name = `${p.scalar("mbarrier.alloc count(1) : !mbarrier.group<1>")}[0]`;
  let phase = 0;
  return { name, wait: () => p.line(`mbarrier.wait ${name} parity(${phase++ % 2})`) };
}

/** Fills a shared buffer from a fresh input, in any of the ways that the chip has. */
function fetch(
  p: Program,
  dice: Dice,
  buffer: string,
  shape: number[],
  element: ElementType,
  meanwhile = () => {},
): void {
  const { name } = p.global(dice, [p.blocks, ...shape], element, -INPUT_BOUND, INPUT_BOUND, true);
  const source = `${name}[%block, ${p.counters.at(-1) ?? dice.pick([0, 3, -2])}, ${dice.pick([0, 0, 16, -16]) / element.bytes}]`;
  if (!p.features.has("tma") || dice.oneIn(4)) {
    asyncCopy(p, source, buffer, meanwhile);
    return;
  }
  const full = barrier(p);
  p.line(`mbarrier.arrive ${full.name} expect(${bytesOf(shape, element)})`);
  p.line(`nvgpu.tma_load ${source} to ${buffer} signal ${full.name}`);
  meanwhile();
  full.wait();
}

/** Steps that run while something is in flight. What they make stays among them. */
function beside(p: Program, dice: Dice, body: Step[]): () => void {
  return () =>
    p.nested(() => {
      p.tensors = [];
      finishWith(p, dice, body.slice(0, dice.below(3)));
    });
}

interface Mma {
  m: number;
  n: number;
  k: number;
  input: ElementType;
  sum: ElementType;
}

function pickMma(p: Program, dice: Dice, m: number, hasInt8: boolean): Mma {
  const input = dice.pick([bf16, f16, f32, ...(hasInt8 ? [i8] : []), ...(p.hasFp8 ? [e4m3, e5m2] : [])]);
  const [n, k] = [dice.pick([32, 64, 16, 48]), dice.pick([64, 32, 128]) / input.bytes];
  return { m, n, k, input, sum: input.isFloat ? f32 : i32 };
}

/** A shared buffer, and a function that gives it new contents: by threads, by TMA or from registers. */
function sharedOperand(
  p: Program,
  dice: Dice,
  shape: number[],
  element: ElementType,
  suitsTma = true,
): () => string {
  const buffer = p.shared(shape, element);
  const ways = [
    () => copyIn(p, dice, buffer, shape, element),
    () => (suitsTma ? fetch : copyIn)(p, dice, buffer, shape, element),
    () =>
      p.line(`tile.store ${clamp(p, tensorLike(p, dice, shape, element), INPUT_BOUND).name} to ${buffer}`),
  ];
  return () => {
    dice.pick(ways)();
    return buffer;
  };
}

const productBound = (k: number) => k * INPUT_BOUND ** 2;

export const explicitSteps = {
  /** The buffer is read and then overwritten, which needs a barrier and a fence each way. */
  asyncLoad(p: Program, dice: Dice, body: Step[]) {
    const element = dice.pick(p.elementTypes);
    const shape = pickCopyShape(p, dice, element);
    const buffer = p.shared(shape, element);
    if (dice.oneIn(2)) {
      copyIn(p, dice, buffer, shape, element);
      p.tensors.push(p.tensor(shape, element, INPUT_BOUND, `tile.load ${buffer}`));
    }
    fetch(p, dice, buffer, shape, element, beside(p, dice, body));
    return p.tensor(shape, element, INPUT_BOUND, `tile.load ${buffer}`);
  },

  tmaStore(p: Program, dice: Dice, body: Step[]): Tensor | undefined {
    if (!p.features.has("tma")) return portableSteps.edit(p, dice);
    const reduce = dice.pick(["", "", "add", "min", "max"]);
    const element = dice.pick(reduce ? [i32, f16, ...(reduce === "add" ? [f32] : [bf16])] : p.elementTypes);
    const shape = pickCopyShape(p, dice, element);
    const value = clamp(p, tensorLike(p, dice, shape, element), INPUT_BOUND);
    const buffer = p.shared(shape, element);
    const corner = `${p.staticGlobal([p.blocks, shape[0] - dice.pick([0, 3]), shape[1]], element, 0, 1)}[%block, ${dice.pick([0, 1])}, 0]`;
    p.line(`tile.store ${value.name} to ${buffer}`);
    p.line(`nvgpu.tma_store ${buffer} to ${corner}${reduce && ` reduce(${reduce})`}`);
    p.line("nvgpu.tma_store_commit");
    beside(p, dice, body)();
    // In a loop, the next iteration writes the same elements.
    const isReadBack = p.counters.length > 0 || dice.oneIn(2);
    p.line(`nvgpu.tma_store_wait pending(0)${isReadBack ? "" : " read"}`);
    if (isReadBack)
      return p.tensor(
        shape,
        element,
        1 + INPUT_BOUND * MAX_TRIPS ** p.counters.length,
        `tile.load ${corner}`,
      );
    copyIn(p, dice, buffer, shape, element);
    return p.tensor(shape, element, INPUT_BOUND, `tile.load ${buffer}`);
  },

  wgmma(p: Program, dice: Dice, body: Step[]) {
    if (!p.features.has("wgmma") || !p.hasWarpgroups) return portableSteps.gemm(p, dice);
    const { m, n, k, input, sum } = pickMma(p, dice, 16 * p.warps * dice.pick([1, 1, 2]), true);
    const [turnsA, turnsB] = [0, 1].map(() => input.bytes === 2 && dice.oneIn(2));
    const flags = `${turnsA ? " transpose_a" : ""}${turnsB ? "" : " transpose_b"}`;
    const operands = () => [
      !turnsA && dice.oneIn(3)
        ? () => clamp(p, tensorLike(p, dice, [m, k], input), INPUT_BOUND).name
        : sharedOperand(p, dice, turnsA ? [k, m] : [m, k], input),
      sharedOperand(p, dice, turnsB ? [k, n] : [n, k], input),
    ];
    const [a, b] = operands();
    const multiply = (c: string, [x, y] = [a, b]) =>
      p.scalar(`nvgpu.wgmma ${x()}, ${y()}, ${c}${flags} : !nvgpu.accumulator<${m}x${n}x${sum.name}>`);
    const wait = (flying: string) =>
      p.tensor([m, n], sum, 100 + 3 * productBound(k), `nvgpu.wgmma_wait pending(0) ${flying}`);
    const first = multiply(
      (dice.oneIn(2) ? clamp(p, tensorLike(p, dice, [m, n], sum), 100) : p.constant([m, n], sum, 0)).name,
    );
    const last = dice.oneIn(2) ? multiply(first, operands()) : first;
    beside(p, dice, body)();
    return dice.oneIn(3) ? wait(multiply(wait(last).name)) : wait(last);
  },

  tcgen05(p: Program, dice: Dice, body: Step[]) {
    if (!p.features.has("tcgen05") || !p.hasWarpgroups) return portableSteps.gemm(p, dice);
    const { m, n, k, input, sum } = pickMma(p, dice, dice.pick([128, 64]), p.features.has("tcgen05Int8"));
    const source = dice.pick(["shared", "shared", "stored", ...(m === 128 ? ["copied"] : [])]);
    const [turnsA, turnsB] = [source === "shared" && dice.oneIn(3), dice.oneIn(3)];
    const tmem = (columns: number, { name }: ElementType) =>
      p.scalar(`tmem.alloc : !tmem.buffer<${m}x${columns}x${name}>`);
    const [d, held, done] = [tmem(n, sum), source !== "shared" && tmem(k, input), barrier(p)];
    const a = sharedOperand(p, dice, turnsA ? [k, m] : [m, k], input);
    // TMA writes a turned f32 operand in whole slabs of 32 columns.
    const b = sharedOperand(
      p,
      dice,
      turnsB ? [k, n] : [n, k],
      input,
      !turnsB || input !== f32 || n % 32 === 0,
    );
    const isPrimed = dice.oneIn(2);
    if (isPrimed) p.line(`tmem.store ${clamp(p, tensorLike(p, dice, [m, n], sum), 100).name} to ${d}`);
    for (let round = 0, rounds = dice.pick([1, 2]); round < rounds; round++) {
      if (source === "stored") p.line(`tmem.store ${load(p, dice, [m, k], input).name} to ${held}`);
      if (source === "copied") p.line(`tcgen05.cp ${a()} to ${held}`);
      const flags = `${turnsA ? " transpose_a" : ""}${turnsB ? "" : " transpose_b"}`;
      p.line(
        `tcgen05.mma ${held || a()}, ${b()}, ${d}${flags} accumulate(${p.scalar(`arith.constant ${isPrimed || round > 0}`)})`,
      );
      p.line(`tcgen05.commit ${done.name}`);
      if (round === 0) beside(p, dice, body)();
      done.wait();
    }
    const columns = dice.pick([n, n, 8]);
    const result = p.tensor(
      [m, columns],
      sum,
      100 + 2 * productBound(k),
      `tmem.load ${d}[0, ${n - columns}]`,
    );
    if (dice.oneIn(3)) p.line(`tmem.dealloc ${d}`);
    return result;
  },
};
