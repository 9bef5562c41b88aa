/** Pipes as counters of commits and releases, with none of the barriers and parities that they lower to. */

import { type End, type Ends, endsOf, scopeOf } from "../../dialects/pipe/ends.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { type Operation, UseIndex, type Value } from "../../ir/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import type { Task } from "../scheduling.ts";
import { Fault } from "../values.ts";
import { pairRanks } from "./asynchronous.ts";
import { transferRows } from "./memory.ts";

interface Position {
  commits: number;
  holdsAcquired: boolean;
  /** Slots waited for or skipped. */
  taken: number;
  /** The numbers, counted from the pipe's first, of the slots not yet released. */
  readonly held: number[];
}

class Pipe {
  readonly #positions = new Map<Operation, Position>();

  constructor(
    readonly ends: Ends,
    readonly pair: boolean,
  ) {}

  positionOf(scope: Operation): Position {
    const position = this.#positions.get(scope) ?? { commits: 0, holdsAcquired: false, taken: 0, held: [] };
    this.#positions.set(scope, position);
    return position;
  }
}

type View = { readonly op: Operation; readonly pipe: Value<pipe.PipeType> };

function ownPosition(agent: Agent, view: View): Position {
  return agent.object(view.pipe, Pipe).positionOf(scopeOf(view.op, UseIndex.of(agent.machine.module)));
}

/** Waits until every end on the other side has got far enough. */
function* awaitEnds(
  agent: Agent,
  view: View,
  side: "producers" | "consumers",
  isReady: (position: Position) => boolean,
): Task {
  const { ends, pair } = agent.object(view.pipe, Pipe);
  const ranksOf = ({ afterMma }: End): number[] => pairRanks(agent, pair).slice(0, afterMma ? 1 : 2);
  for (const end of ends[side]) {
    for (const rank of ranksOf(end)) {
      const peer = yield* agent.inBlock(view.op, rank, [view.pipe]);
      const position = peer.object(view.pipe, Pipe).positionOf(end.scope);
      const lacking = side === "producers" ? "a producer has not committed" : "a consumer has not released";
      const what = (): string => `waits for a slot of %${view.pipe.name ?? "pipe"} that ${lacking}`;
      yield* agent.waitUntil(view.op, () => isReady(position), what);
    }
  }
}

function acquired(agent: Agent, view: View): Position {
  const position = ownPosition(agent, view);
  if (!position.holdsAcquired) throw new Fault("has no acquired slot");
  return position;
}

defineRule(pipe.CreateOp, ({ op, result, pair }, agent) =>
  agent.allocate(result, new Pipe(endsOf(op, UseIndex.of(agent.machine.module)), pair)),
);

defineRule(pipe.AcquireOp, function* (view, agent) {
  const { slots } = view.pipe.type;
  const own = ownPosition(agent, view);
  yield* awaitEnds(agent, view, "consumers", ({ held, taken }) => (held[0] ?? taken) > own.commits - slots);
  own.holdsAcquired = true;
  return [BigInt(own.commits % slots)];
});

defineRule(pipe.CopyOp, (view, agent) => {
  acquired(agent, view);
  transferRows(agent, view);
});

defineRule(pipe.TryCancelOp, (view, agent) => void acquired(agent, view));

defineRule(pipe.CommitOp, (view, agent) => {
  const own = acquired(agent, view);
  own.commits++;
  own.holdsAcquired = false;
});

defineRule(pipe.WaitOp, function* (view, agent) {
  const own = ownPosition(agent, view);
  yield* awaitEnds(agent, view, "producers", ({ commits }) => commits > own.taken);
  own.held.push(own.taken);
  return [BigInt(own.taken++ % view.pipe.type.slots)];
});

defineRule(pipe.ReleaseOp, (view, agent) => {
  const oldest = ownPosition(agent, view).held.shift();
  if (oldest === undefined) throw new Fault("releases a slot, but holds none");
  const [named, due] = [agent.index(view.slot), oldest % view.pipe.type.slots];
  if (named !== due) throw new Fault(`releases slot ${named}, but the oldest that it holds is ${due}`);
});

defineRule(pipe.SkipOp, (view, agent) => {
  ownPosition(agent, view).taken++;
});
