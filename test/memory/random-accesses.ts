/** Programs that do nothing but move integers between overlapping regions, with no barrier of their own. */
import fc from "fast-check";

export const ROWS = 4;
const WIDTH = 64;
const ROW = `tensor<${WIDTH}xi32>`;
const BUFFER = `${ROWS}x${WIDTH}xi32`;

interface Scope {
  readonly shared: string[];
  readonly global: readonly string[];
  readonly counters: readonly string[];
  readonly warps: number;
  readonly inRole: boolean;
  readonly depth: number;
}

class Writer {
  #names = 0;
  #draws = 0;

  constructor(readonly dice: readonly number[]) {}

  draw(count: number): number {
    return (this.dice[this.#draws++] ?? 0) % count;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.draw(items.length)];
  }

  name(): string {
    return `%v${this.#names++}`;
  }

  define(lines: string[], text: string): string {
    const name = this.name();
    lines.push(`${name} = ${text}`);
    return name;
  }

  /** A literal, or a ring slot that follows a loop. */
  row(scope: Scope, lines: string[]): string {
    if (scope.counters.length === 0 || this.draw(3) === 0) return `${this.draw(ROWS)}`;
    const turn = this.define(lines, `arith.addi ${this.pick(scope.counters)}, %c${this.draw(4)} : index`);
    return this.define(lines, `arith.remui ${turn}, %c${2 + this.draw(3)} : index`);
  }

  block(scope: Scope): string[] {
    const inner = { ...scope, shared: [...scope.shared], depth: scope.depth + 1 };
    const lines: string[] = [];
    for (let left = 1 + this.draw(scope.depth === 0 ? 8 : 4); left > 0; left--) this.statement(inner, lines);
    return lines;
  }

  statement(scope: Scope, lines: string[]): void {
    const all = [...scope.shared, ...scope.global];
    const [from, to] = [this.pick(all), this.pick(all)];
    const [source, target] = [`${from}[${this.row(scope, lines)}]`, `${to}[${this.row(scope, lines)}]`];
    const staged = scope.shared.length > 0 && `${this.pick(scope.shared)}[${this.row(scope, lines)}]`;
    const remote = `${this.pick(scope.global)}[${this.row(scope, lines)}]`;
    const nested = (changes: Partial<Scope> = {}) =>
      this.block({ ...scope, ...changes }).map((line) => `  ${line}`);
    const choices: (() => unknown)[] = [
      () => lines.push(`tile.copy ${source} to ${target}`),
      () =>
        lines.push(`tile.fill ${to}[${this.draw(ROWS)}, ${this.draw(40)}][1, ${2 + this.draw(20)}] with %x`),
      () => lines.push(`tile.atomic_add ${from === to ? "%x" : source} to ${target}`),
      () => {
        const tensor = this.define(lines, `tile.load ${source} : ${ROW}`);
        const doubled = this.define(lines, `arith.addi ${tensor}, ${tensor} : ${ROW}`);
        lines.push(`tile.store ${doubled} to ${this.pick([source, target])}`);
      },
      () => {
        const tensor = this.define(lines, `tile.load ${from} : tensor<${BUFFER}>`);
        const sums = this.define(lines, `tile.scan add ${tensor} dim(${this.draw(2)}) : tensor<${BUFFER}>`);
        lines.push(`tile.store ${this.pick([tensor, sums])} to ${to}`);
      },
      () => {
        const buffer = this.define(lines, `tile.alloc : !tile.shared<${BUFFER}>`);
        lines.push(`tile.copy ${from} to ${buffer}`);
        scope.shared.push(buffer);
      },
      () => {
        const [thread, body] = [this.name(), [] as string[]];
        const mirror = this.define(body, `arith.subi %last, ${thread} : index`);
        const value = this.define(
          body,
          `tile.get ${this.pick(scope.global)}[${this.draw(ROWS)}, ${mirror}] : i32`,
        );
        body.push(`tile.set ${value} to ${this.pick(scope.global)}[${this.draw(ROWS)}, ${thread}]`);
        lines.push(`tile.per_thread (${thread}) {`, ...body, "}");
      },
    ];
    if (staged) {
      choices.push(
        () =>
          lines.push(
            `nvgpu.cp_async ${remote} to ${staged}`,
            "nvgpu.cp_async_commit",
            "nvgpu.cp_async_wait pending(0)",
          ),
        () =>
          lines.push(
            `nvgpu.tma_store ${staged} to ${remote}`,
            "nvgpu.tma_store_commit",
            "nvgpu.tma_store_wait pending(0)",
          ),
        () => {
          const full = `${this.define(lines, "mbarrier.alloc count(1) : !mbarrier.group<1>")}[0]`;
          lines.push(
            `mbarrier.arrive ${full} expect(${WIDTH * 4})`,
            `nvgpu.tma_load ${remote} to ${staged} signal ${full}`,
          );
          lines.push(`mbarrier.wait ${full} parity(0)`);
        },
      );
    }
    const loop = () => {
      const counter = this.name();
      const header = `scf.for ${counter} = %c0 to ${this.pick(["%n", "%c1", "%c4"])} step %c1 {`;
      lines.push(header, ...nested({ counters: [...scope.counters, counter] }), "}");
    };
    const branch = () =>
      lines.push(
        `scf.if ${this.pick(["%p", "%q"])} {`,
        ...nested(),
        ...(this.draw(2) ? ["} else {", ...nested()] : []),
        "}",
      );
    /** Each role has buffers of its own, which the code around the group uses too. */
    const roles = () => {
      const [split, turn] = [1 + this.draw(scope.warps - 1), this.draw(2)];
      for (const [side, [first, end]] of [
        [0, split],
        [split, scope.warps],
      ].entries()) {
        const own = (buffers: readonly string[]) => buffers.filter((_, i) => (i + turn) % 2 === side);
        const changes = {
          shared: own(scope.shared),
          global: own(scope.global),
          warps: end - first,
          inRole: true,
        };
        lines.push(`tile.role warps(${first} to ${end}) {`, ...nested(changes), "}");
      }
    };
    if (scope.depth < 4) choices.push(loop, loop, branch, ...(scope.inRole ? [] : [roles, roles]));
    this.pick(choices)();
  }
}

export const randomAccesses = fc.array(fc.nat(9999), { maxLength: 400, size: "max" }).map((dice) => {
  const writer = new Writer(dice);
  const warps = 2 + writer.draw(3);
  const body = writer.block({
    shared: ["%s", "%t"],
    global: ["%a", "%b"],
    counters: [],
    warps,
    inRole: false,
    depth: 0,
  });
  return `func.func @moves(%a: memref<${BUFFER}>, %b: memref<${BUFFER}>, %x: i32, %n: index, %p: i1, %q: i1) {
  ${[0, 1, 2, 3, 4].map((value) => `%c${value} = arith.constant ${value} : index`).join("\n  ")}
  %last = arith.constant ${WIDTH - 1} : index
  tile.grid (%block) to (1) step (1) warps(${warps}) {
    %s = tile.alloc : !tile.shared<${BUFFER}>
    %t = tile.alloc : !tile.shared<${BUFFER}>
    tile.copy %a to %s
    tile.copy %b to %t
    ${body.join("\n    ")}
    tile.atomic_add %s to %b
    tile.atomic_add %t to %a
  }
  return
}`;
});
