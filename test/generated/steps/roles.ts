/** Groups of roles: side by side, or as a producer and a consumer with a ring of buffers between them. */
import type { Dice, Program, Tensor } from "../program.ts";
import { anyTensor, copyIn, INPUT_BOUND, load, MAX_TRIPS, pickShape } from "../values.ts";
import { asyncCopy, bytesOf, pickCopyShape } from "./explicit.ts";
import { finishWith, type Step } from "./step.ts";

type Warps = [first: number, end: number];

/** Two disjoint ranges, in either order, which may leave warps idle. */
function splitWarps(p: Program, dice: Dice): [Warps, Warps] {
  const border = dice.pick([4, 4, 1, 2, p.warps - 1, 8].filter((warp) => warp < p.warps));
  const low: Warps = [dice.oneIn(4) ? border - 1 : 0, border];
  const high: Warps = [border, dice.oneIn(4) ? border + 1 : p.warps];
  return dice.oneIn(2) ? [high, low] : [low, high];
}

/** Each end calls its part with the step's number. `fill` and `drain` get the slot. */
interface Ring {
  produce(step: string, fill: (slot: string, copy: (source: string, to: string) => void) => void): void;
  consume(step: string, drain: (slot: string) => void): void;
}

type RingKind = (
  p: Program,
  dice: Dice,
  ends: [Warps, Warps],
  slots: number,
  bytes: number | undefined,
) => Ring | undefined;

const size = ([first, end]: Warps) => end - first;

const pipeRing: RingKind = (p, dice, _, slots) => {
  const pipe = p.scalar(`pipe.create : !pipe.ring<${slots}>`);
  return {
    produce(_, fill) {
      fill(p.scalar(`pipe.acquire ${pipe}`), (source, to) =>
        p.line(`pipe.copy ${source} to ${to} via ${pipe}${dice.maybe(" threads", 3)}`),
      );
      p.line(`pipe.commit ${pipe}`);
    },
    consume(_, drain) {
      const slot = p.scalar(`pipe.wait ${pipe}`);
      drain(slot);
      p.line(`pipe.release ${pipe}[${slot}]`);
    },
  };
};

const mbarrierRing: RingKind = (p, dice, [producer, consumer], slots, bytes) => {
  const copies =
    bytes === undefined ? undefined : p.features.has("tma") && !dice.oneIn(4) ? "tma" : "cp.async";
  const [fillsPerWarp, drainsPerWarp] = [!copies && dice.oneIn(2), dice.oneIn(2)];
  const fills = copies === "cp.async" ? 32 * size(producer) : fillsPerWarp ? size(producer) : 1;
  const [full, empty] = [fills, drainsPerWarp ? size(consumer) : 1].map((count) =>
    p.scalar(`mbarrier.alloc count(${count}) : !mbarrier.group<${slots}>`),
  );
  const index = (op: string, value: string, constant: number) =>
    p.scalar(`arith.${op} ${value}, ${p.index(constant)} : index`);
  return {
    produce(step, fill) {
      const slot = index("remui", step, slots);
      p.line(`mbarrier.wait ${empty}[${slot}] parity(${index("addi", index("divui", step, slots), 1)})`);
      if (copies === "tma") p.line(`mbarrier.arrive ${full}[${slot}] expect(${bytes})`);
      fill(slot, (source, to) =>
        p.line(
          copies === "tma"
            ? `nvgpu.tma_load ${source} to ${to} signal ${full}[${slot}]`
            : `nvgpu.cp_async ${source} to ${to}`,
        ),
      );
      if (copies === "cp.async") p.line(`nvgpu.cp_async_arrive ${full}[${slot}]`);
      if (!copies) p.line(`mbarrier.arrive ${full}[${slot}]${fillsPerWarp ? " per(warp)" : ""}`);
    },
    consume(step, drain) {
      const slot = index("remui", step, slots);
      p.line(`mbarrier.wait ${full}[${slot}] parity(${index("divui", step, slots)})`);
      drain(slot);
      p.line(`mbarrier.arrive ${empty}[${slot}]${drainsPerWarp ? " per(warp)" : ""}`);
    },
  };
};

/** The producer waits for each slot to be taken, so it uses only the first. */
const namedBarrierRing: RingKind = (p, _, [producer, consumer]) => {
  const [ready, taken] = p.namedBarriers() ?? [];
  if (!ready) return undefined;
  const threads = `threads(${p.scalar(`arith.constant ${32 * (size(producer) + size(consumer))} : i32`)})`;
  return {
    produce(_, fill) {
      fill("0", (source, to) => asyncCopy(p, source, to));
      p.line(`named_barrier.arrive ${ready} ${threads}`);
      p.line(`named_barrier.sync ${taken} ${threads}`);
    },
    consume(_, drain) {
      p.line(`named_barrier.sync ${ready} ${threads}`);
      drain("0");
      p.line(`named_barrier.arrive ${taken} ${threads}`);
    },
  };
};

/** Chooses something that suits a role of so many warps, before the role is written. */
function asIfIn<T>(p: Program, warps: number, choose: () => T): T {
  const outer = p.warps;
  p.warps = warps;
  const chosen = choose();
  p.warps = outer;
  return chosen;
}

const canSplit = (p: Program) => p.firstWarp === undefined && p.warps > 1;

export const roleSteps = {
  /** Each role has steps of its own, and leaves a tile in shared memory for the code after the group. */
  roles(p: Program, dice: Dice, body: Step[]): Tensor {
    if (!canSplit(p)) return anyTensor(p, dice);
    const split = splitWarps(p, dice);
    const [shape, element] = [
      asIfIn(p, Math.min(...split.map(size)), () => pickShape(p, dice)),
      dice.pick(p.elementTypes),
    ];
    const [before, after] = [p.shared(shape, element), p.shared([2, ...shape], element)];
    copyIn(p, dice, before, shape, element);
    const movesRegisters = p.warps === 8 && split.every((warps) => size(warps) === 4) && dice.oneIn(2);
    for (const [i, warps] of split.entries()) {
      const steps = () => {
        const given = p.tensor(shape, element, INPUT_BOUND, `tile.load ${before}`);
        p.tensors.push(given);
        finishWith(
          p,
          dice,
          body.filter((_, at) => at % 2 === i),
        );
        p.line(`tile.store ${given.name} to ${after}[${i}]`);
      };
      p.role(...warps, steps, movesRegisters ? ` registers(${[232, 168][i]})` : "");
    }
    return p.tensor(shape, element, INPUT_BOUND, `tile.load ${after}[${dice.below(2)}]`);
  },

  handOver(p: Program, dice: Dice, body: Step[]): Tensor | undefined {
    if (!canSplit(p)) return anyTensor(p, dice);
    const ends = splitWarps(p, dice);
    const [element, isCopied, slots] = [dice.pick(p.elementTypes), dice.oneIn(2), dice.pick([2, 1, 3])];
    const shape = asIfIn(p, Math.min(...ends.map(size)), () =>
      isCopied ? pickCopyShape(p, dice, element) : pickShape(p, dice),
    );
    const buffer = p.shared([slots, ...shape], element);
    const given = [p, dice, ends, slots, isCopied ? bytesOf(shape, element) : undefined] as const;
    const ring = dice.pick([mbarrierRing, pipeRing, namedBarrierRing])(...given) ?? mbarrierRing(...given);
    const trips = dice.pick([3, 1, 0, MAX_TRIPS]);
    const bounds = `${p.index(0)} to ${dice.oneIn(3) ? p.index(trips) : p.runTime(trips)} step ${p.index(1)}`;
    const loop = (warps: Warps, iteration: (step: string) => void) =>
      p.role(...warps, () => {
        const step = p.name("i");
        p.counters.push(step);
        p.region(`scf.for ${step} = ${bounds}`, () => iteration(step));
        p.counters.pop();
      });
    loop(ends[0], (step) =>
      ring.produce(step, (slot, copy) => {
        if (!isCopied)
          return p.line(`tile.store ${load(p, dice, shape, element).name} to ${buffer}[${slot}]`);
        const source = p.staticGlobal([MAX_TRIPS - 1, ...shape], element, -INPUT_BOUND, INPUT_BOUND);
        copy(`${source}[${[step, ...shape.map(() => 0)].join(", ")}]`, `${buffer}[${slot}]`);
      }),
    );
    loop(ends[1], (step) => {
      ring.consume(step, (slot) => {
        const tile = p.tensor(shape, element, INPUT_BOUND, `tile.load ${buffer}[${slot}]`);
        p.tensors.push(tile);
        const kept = p.staticGlobal([p.blocks, MAX_TRIPS, ...shape], element, 7, 7);
        p.line(`tile.store ${tile.name} to ${kept}[%block, ${step}]`);
        p.used.add(tile);
      });
      finishWith(p, dice, body);
    });
    return undefined;
  },
};
