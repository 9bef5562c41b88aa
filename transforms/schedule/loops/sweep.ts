/** One pass over a grid's ops that can also add to the scope around them. */

import { RoleOp } from "../../../dialects/tile/index.ts";
import type { Grid, Warps } from "../../../dialects/tile/scope.ts";
import {
  Builder,
  mapBlocks,
  type Operation,
  substitute,
  type Value,
  withOperationsShared,
} from "../../../ir/index.ts";
import { promoteVariables } from "./variables.ts";

/** A role's body, or the grid's. */
interface Scope {
  readonly warps: Warps;
  readonly start: Operation[];
  readonly end: Operation[];
  /** The start of the block that holds the role, or of the grid's body. */
  readonly outside: Operation[];
}

/** Sees each op as it stands in the input. Unless it returns true, the op is kept. */
export type Visitor = (op: Operation, sweep: Sweep) => boolean | undefined;

export class Sweep {
  readonly builder = new Builder();
  readonly #replacements = new Map<Value, Value>();
  #scope: Scope;
  #blockStart: Operation[] = [];

  private constructor(
    grid: Grid,
    private readonly visit: Visitor,
  ) {
    const start: Operation[] = [];
    this.#scope = {
      warps: { first: 0, count: grid.warps, blockWarps: grid.warps },
      start,
      end: [],
      outside: start,
    };
  }

  /** The grid after the visitor's changes, with its variables promoted. The same op if there were none. */
  static over(grid: Grid, visit: Visitor): Operation {
    const sweep = new Sweep(grid, visit);
    const swept = sweep.#inside(grid.op, sweep.#scope);
    return swept === grid.op ? swept : promoteVariables(substitute(swept, sweep.#replacements));
  }

  /** The warps that run the current op. */
  get warps(): Warps {
    return this.#scope.warps;
  }

  /** The op with the ops inside it swept. It is not inserted. */
  swept(op: Operation): Operation {
    const role = RoleOp.match(op);
    if (!role) return this.#inside(op);
    const warps = { ...this.warps, first: role.firstWarp, count: role.endWarp - role.firstWarp };
    return this.#inside(op, { warps, start: [], end: [], outside: this.#blockStart });
  }

  /** Has later ops use `values` for the results of an op that is not kept. */
  replace(op: Operation, values: readonly Value[]): true {
    for (const [i, value] of values.entries())
      this.#replacements.set(op.results[i], this.#replacements.get(value) ?? value);
    return true;
  }

  /** Builds at the start of the role or grid: the place for variables. */
  atScopeStart<T>(build: () => T): T {
    return this.#buildInto(this.#scope.start, build);
  }

  atScopeEnd<T>(build: () => T): T {
    return this.#buildInto(this.#scope.end, build);
  }

  /** Builds where it runs once before each run of the role or grid: the place for barriers. */
  beforeScope<T>(build: () => T): T {
    return this.#buildInto(this.#scope.outside, build);
  }

  #buildInto<T>(list: Operation[], build: () => T): T {
    const results: T[] = [];
    list.push(...this.builder.capture(() => results.push(build())));
    return results[0];
  }

  #inside(op: Operation, opened?: Scope): Operation {
    if (op.regions.length === 0) return op;
    const { builder } = this;
    const outerScope = this.#scope;
    const outerStart = this.#blockStart;
    this.#scope = opened ?? outerScope;
    const rebuilt = mapBlocks(op, (block) => {
      const start = opened?.start ?? [];
      this.#blockStart = start;
      const middle = builder.capture(() => {
        for (let i = 0; i < block.operations.length; i++) {
          const nested = block.operations[i];
          if (!builder.at(nested.location, () => this.visit(nested, this)))
            builder.insert(this.swept(nested));
        }
      });
      return withOperationsShared(block, start.concat(middle, opened?.end ?? []));
    });
    this.#scope = outerScope;
    this.#blockStart = outerStart;
    return rebuilt;
  }
}
