/** `tile.per_thread` code without a barrier of its own, whose threads read what others wrote. */
import { count, type Dice, i32, type Program } from "../program.ts";
import { anyTensor, cast } from "../values.ts";

/** Values are kept below this, so that their bound holds whatever the statements do. */
const MODULUS = 1021;

/** Writes the statements of one `tile.per_thread`. In none of them do two threads write one element. */
class ThreadCode {
  /** The i32 values in scope. */
  private values: string[] = [];
  private readonly threads: number;

  constructor(
    private readonly p: Program,
    private readonly dice: Dice,
    private readonly thread: string,
    /** Each gives the element at an index below twice the count of threads. */
    private readonly arrays: ((index: string) => string)[],
    /** An element that no array holds. */
    private readonly countdown: string,
  ) {
    this.threads = 32 * p.warps;
    this.values.push(p.scalar(`arith.index_cast ${thread} : index to i32`));
  }

  private index(op: string, left: string, right: number | string): string {
    return this.p.scalar(
      `arith.${op} ${left}, ${typeof right === "number" ? this.p.index(right) : right} : index`,
    );
  }

  private integer(op: string, left: string, right: number | string): string {
    const other = typeof right === "number" ? this.p.scalar(`arith.constant ${right} : i32`) : right;
    return this.p.scalar(`arith.${op} ${left}, ${other} : i32`);
  }

  /** It depends on the latest value, and on another. */
  private mixed(): string {
    const sum = this.integer(
      "addi",
      this.integer("muli", this.values.at(-1), 3),
      this.dice.pick(this.values),
    );
    return this.integer("remui", sum, MODULUS);
  }

  /** Different in every thread. */
  private distinct(): string {
    const { thread, threads, dice, p } = this;
    return dice.pick([
      () => thread,
      () => this.index("xori", thread, dice.pick([1, 16, 31])),
      () => this.index("subi", p.index(threads - 1), thread),
      () => this.index("addi", thread, dice.pick([1, 32, threads])),
      () => this.index("addi", this.index("muli", thread, 2), dice.below(2)),
      () => this.index("remui", this.index("addi", thread, p.counters.at(-1) ?? p.runTime(33)), threads),
    ])();
  }

  private anywhere(): string {
    const { thread, threads, dice, p } = this;
    const fromData = () => p.scalar(`arith.index_castui ${this.mixed()} : i32 to index`);
    return dice.pick([
      () => this.distinct(),
      () => this.distinct(),
      () => p.index(dice.below(threads)),
      () => this.index(dice.pick(["divui", "remui"]), thread, dice.pick([32, 2, 5])),
      () => this.index("remui", fromData(), threads),
    ])();
  }

  private condition(): string {
    const { thread, dice, p } = this;
    return dice.pick([
      () => this.index("cmpi ult,", thread, dice.pick([40, 32, 7])),
      () => this.index("cmpi eq,", this.index("remui", thread, dice.pick([2, 32])), 0),
      () => this.integer("cmpi ult,", this.mixed(), MODULUS >> 1),
      () => this.index("cmpi ne,", "%block", p.runTime(dice.below(2))),
    ])();
  }

  private get(place: string): string {
    this.values.push(this.p.scalar(`tile.get ${place} : i32`));
    return this.values.at(-1);
  }

  private set(place: string, value = this.mixed()): void {
    this.p.line(`tile.set ${value} to ${place}`);
  }

  /** The rest of a region, which yields a value. */
  private yielding(body: () => void, ...more: string[]): void {
    const outer = this.values;
    this.values = [...outer, ...more];
    body();
    this.p.line(`scf.yield ${this.mixed()} : i32`);
    this.values = outer;
  }

  private loop(end: string, body: (counter: string) => void): void {
    const { p } = this;
    const [result, counter, carried] = [p.name(), p.name("i"), p.name()];
    const bounds = `${p.index(0)} to ${end} step ${p.index(1)}`;
    p.region(
      `${result} = scf.for ${counter} = ${bounds} iter_args(${carried} = ${this.mixed()}) -> (i32)`,
      () => this.yielding(() => body(counter), carried),
    );
    this.values.push(result);
  }

  private branch(depth: number): void {
    const { p } = this;
    const result = p.name();
    const side = () => this.yielding(() => this.statements(depth + 1, true));
    p.region(`${result} = scf.if ${this.condition()} -> (i32)`, side, "} else {");
    p.nested(side);
    p.line("}");
    this.values.push(result);
  }

  private switch(depth: number): void {
    const { p } = this;
    const result = p.name();
    const side = () => this.yielding(() => this.statements(depth + 1, true));
    p.line(`${result} = scf.index_switch ${this.index("remui", this.anywhere(), 3)} -> i32`);
    for (const label of ["case 2", "case 0", "default"]) p.region(label, side);
    this.values.push(result);
  }

  /** One thread counts down in memory, and all of them watch. */
  private countedInMemory(depth: number): void {
    const { p, countdown } = this;
    const byOne = (value: () => string) =>
      p.region(`scf.if ${this.index("cmpi eq,", this.thread, this.dice.below(this.threads))}`, () =>
        this.set(countdown, value()),
      );
    const left = () => p.scalar(`tile.get ${countdown} : i32`);
    byOne(() => p.scalar(`arith.constant ${this.dice.pick([2, 0, 3])} : i32`));
    const [result, tested, carried] = [p.name(), p.name(), p.name()];
    p.region(
      `${result} = scf.while (${tested} = ${this.mixed()}) : (i32) -> i32`,
      () => p.line(`scf.condition(${this.integer("cmpi sgt,", left(), 0)}) ${tested} : i32`),
      `} do { ^bb0(${carried}: i32):`,
    );
    p.nested(() =>
      this.yielding(() => {
        this.statements(depth + 1, true);
        byOne(() => this.integer("subi", left(), 1));
      }, carried),
    );
    p.line("}");
    this.values.push(result);
  }

  /** A loop that only some threads run can hold no barrier, so under a branch each keeps to its own element. */
  statements(depth: number, isNested = false): void {
    const { p, dice } = this;
    const array = () => dice.pick(this.arrays);
    const plain = [
      () => this.get(array()(this.anywhere())),
      () => this.set(array()(this.distinct())),
      () => this.set(array()(this.distinct()), this.get(array()(this.anywhere()))),
      () =>
        p.line(
          `tile.atomic ${dice.pick(["xor", "max", "and"])} ${this.mixed()} to ${array()(this.anywhere())}`,
        ),
      () =>
        this.values.push(
          p.scalar(`tile.atomic exchange ${this.mixed()} to ${array()(this.distinct())} : i32`),
        ),
      () => {
        const own = array()(this.distinct());
        this.loop(this.index("remui", this.thread, 3), () =>
          this.set(own, this.integer("xori", this.get(own), 5)),
        );
      },
    ];
    const uniformLoop = () =>
      this.loop(dice.oneIn(2) ? p.runTime(dice.pick([2, 0, 3])) : p.index(2), (counter) => {
        p.counters.push(counter);
        this.statements(depth + 1);
        p.counters.pop();
      });
    const loops = isNested ? [] : [uniformLoop, () => this.countedInMemory(depth)];
    const branches = [
      () => this.branch(depth),
      () => (dice.oneIn(2) ? this.switch(depth) : this.branch(depth)),
    ];
    const kinds = depth < 2 ? [...plain, ...branches, ...loops] : plain;
    for (let left = 1 + dice.below(depth === 0 ? 5 : 3); left > 0; left--) dice.pick(kinds)();
  }

  finish(): void {
    this.set(this.arrays[0](this.distinct()));
  }
}

export const threadSteps = {
  perThread(p: Program, dice: Dice) {
    const given = cast(p, anyTensor(p, dice), i32);
    const { shape } = given;
    const size = Math.max(count(shape), 64 * p.warps);
    const small = p.tensor(
      shape,
      i32,
      MODULUS,
      `arith.remui ${given.name}, ${p.constant(shape, i32, MODULUS).name}`,
    );
    const [buffer, countdown] = [p.shared([size], i32), p.shared([1], i32)];
    const scratch = p.staticGlobal([p.blocks, size], i32, 0, MODULUS);
    p.line(`tile.copy ${scratch}[%block] to ${buffer}`);
    p.line(
      `tile.store ${p.tensor([count(shape)], i32, MODULUS, `tile.reshape ${small.name}`).name} to ${buffer}[0]`,
    );
    const thread = p.name("t");
    p.region(`tile.per_thread (${thread})`, () => {
      const arrays = [(at: string) => `${buffer}[${at}]`, (at: string) => `${scratch}[%block, ${at}]`];
      const code = new ThreadCode(
        p,
        dice,
        thread,
        dice.oneIn(2) ? arrays : arrays.slice(0, 1),
        `${countdown}[0]`,
      );
      code.statements(0);
      code.finish();
    });
    p.line(`tile.copy ${buffer} to ${p.staticGlobal([p.blocks, size], i32, 7, 7)}[%block]`);
    const flat = p.tensor([count(shape)], i32, 1024, `tile.load ${buffer}[0]`);
    return p.tensor(shape, i32, 1024, `tile.reshape ${flat.name}`);
  },
};
