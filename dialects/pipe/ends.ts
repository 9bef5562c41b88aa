/** Who produces for a pipe, and who consumes from it. */

import { type OpDefinition, type Operation, opError, type UseIndex } from "../../ir/index.ts";
import { GridOp, RoleOp } from "../tile/index.ts";
import { roleGroups, warpsOf } from "../tile/scope.ts";
import { AcquireOp, CommitOp, CopyOp, CreateOp, ReleaseOp, SkipOp, TryCancelOp, WaitOp } from "./ops.ts";

/** One role's, or the whole grid's, part in a pipe. */
export interface End {
  /** The role or grid. */
  readonly scope: Operation;
  readonly warps: number;
  readonly operations: readonly Operation[];
  /** It commits or releases `after(mma)`. */
  readonly afterMma: boolean;
}

export interface Ends {
  readonly producers: readonly End[];
  readonly consumers: readonly End[];
  /** One role fills its own slots, as in a software pipeline. */
  readonly isLocal: boolean;
}

const PRODUCING = [AcquireOp, CopyOp, TryCancelOp, CommitOp];
const CONSUMING = [WaitOp, ReleaseOp, SkipOp];

export function isPipeOp(op: Operation): boolean {
  return op.definition.dialect === CreateOp.dialect;
}

export function scopeOf(op: Operation, uses: UseIndex): Operation {
  const scope = uses.ancestors(op).find((outer) => RoleOp.is(outer) || GridOp.is(outer));
  if (!scope) throw opError(op, "must stand inside a 'tile.grid'");
  return scope;
}

/** Throws if the pipe's users cannot be told apart as producers and consumers. */
export function endsOf(create: Operation, uses: UseIndex): Ends {
  const users = uses.users(create.results[0]);
  const stray = users.find((op) => !isPipeOp(op));
  if (stray) throw opError(stray, "passes a pipe on; use the result of 'pipe.create' directly");

  const ends = (kinds: readonly OpDefinition[]): End[] => {
    const own = users.filter((op) => kinds.includes(op.definition));
    return [...new Set(own.map((op) => scopeOf(op, uses)))].map((scope) => {
      const operations = own.filter((op) => scopeOf(op, uses) === scope);
      const signals = operations.flatMap((op) => CommitOp.match(op) ?? ReleaseOp.match(op) ?? []);
      const odd = signals.find(({ after }) => after !== signals[0].after);
      if (odd)
        throw opError(odd.op, "must agree on after(mma) with the role's other ops of this kind on its pipe");
      const warps = warpsOf(uses.ancestors(operations[0]))?.count ?? 0;
      return { scope, warps, operations, afterMma: signals[0]?.after === "mma" };
    });
  };
  const [producers, consumers] = [ends(PRODUCING), ends(CONSUMING)];
  const scopes = new Set([...producers, ...consumers].map(({ scope }) => scope));
  const block = uses.placeOf(create)?.block;
  const sideBySide = block ? roleGroups(block).map((group) => group.map(({ op }) => op)) : [];
  const staysInItsScope = [...scopes].every((scope) => scope === scopeOf(create, uses));
  if (!staysInItsScope && !sideBySide.some((group) => [...scopes].every((scope) => group.includes(scope))))
    throw opError(
      create,
      "must stand in the same block as the roles that use it, and they must run side by side",
    );
  if (scopes.size > 0 && (producers.length === 0 || consumers.length === 0))
    throw opError(create, `has no ${producers.length === 0 ? "producer" : "consumer"}`);
  return { producers, consumers, isLocal: scopes.size <= 1 };
}

export function skips({ operations }: End): boolean {
  return operations.some((op) => SkipOp.is(op));
}
