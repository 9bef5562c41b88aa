/** The search. It asks its caller about each candidate, so that the test may be a script or a function. */

import { createHash } from "node:crypto";
import type { LoadOptions } from "../../pipelines/index.ts";
import { type Candidate, CandidateMaker, countOps } from "./candidates.ts";
import { dropAttributes, shrinkNumbers } from "./strategies/details.ts";
import { removeOps, removeSymbols, reuseValues } from "./strategies/ops.ts";
import { runSimplifications } from "./strategies/passes.ts";
import { dropCarriedValues, dropParameters, takeOneEdge, unwrapRegions } from "./strategies/regions.ts";
import type { Strategy } from "./strategy.ts";

/** Whatever removes most goes first. Each edit removes something or lowers a number, so the search ends. */
const STRATEGIES: readonly Strategy[] = [
  removeSymbols,
  unwrapRegions,
  takeOneEdge,
  removeOps,
  runSimplifications,
  dropCarriedValues,
  reuseValues,
  dropParameters,
  dropAttributes,
  shrinkNumbers,
];

/** Yields texts, and is told whether each is still interesting. */
type Questions<Result> = Generator<string, Result, boolean>;

export class Reduction {
  /** The smallest interesting module so far. */
  best: Candidate;
  doing = "starting";
  tests = 0;
  readonly #maker: CandidateMaker;
  readonly #tried = new Set<string>();
  /** Dead code goes along with each edit, unless the test needs it. */
  #removesDeadCode = false;

  /** `source` is taken to be interesting. */
  constructor(source: string, options: LoadOptions = {}) {
    this.#maker = new CandidateMaker(source, options);
    this.best = { text: source, module: this.#maker.original };
  }

  get ops(): number {
    return countOps(this.best.module);
  }

  *questions(): Questions<void> {
    for (let before: Candidate | undefined; before !== this.best; ) {
      before = this.best;
      yield* this.#tryDeadCode();
      for (const strategy of STRATEGIES) yield* this.#exhaust(strategy);
    }
  }

  *#tryDeadCode(): Questions<void> {
    if (this.#removesDeadCode) return;
    this.doing = "removing dead code";
    this.#removesDeadCode = yield* this.#ask(this.#maker.make(() => this.best.module, true));
  }

  /** Delta debugging: runs of half the sites, then of a quarter, down to single ones. */
  *#exhaust(strategy: Strategy): Questions<void> {
    this.doing = strategy.doing;
    let sites = strategy.sites(this.best.module);
    let run = strategy.inBulk ? sites.length : 1;
    do {
      run = Math.ceil(run / 2);
      for (let at = 0; at < sites.length; ) {
        const edit = (): Candidate["module"] | string =>
          strategy.edit(this.best.module, sites.slice(at, at + run));
        if (yield* this.#ask(this.#maker.make(edit, this.#removesDeadCode)))
          sites = strategy.sites(this.best.module);
        else at += run;
      }
    } while (run > 1);
  }

  *#ask(candidate: Candidate | undefined): Questions<boolean> {
    if (!candidate) return false;
    const digest = createHash("sha256").update(candidate.text).digest("base64");
    if (this.#tried.has(digest)) return false;
    this.#tried.add(digest);
    this.tests++;
    const isInteresting = yield candidate.text;
    if (isInteresting) this.best = candidate;
    return isInteresting;
  }
}

export interface ReduceOptions extends LoadOptions {
  /** After this long, the best so far is the result. */
  readonly seconds?: number;
}

/** The smallest module found for which `isInteresting` holds, as it does for `source`. */
export function reduce(
  source: string,
  isInteresting: (text: string) => boolean,
  options: ReduceOptions = {},
): string {
  const reduction = new Reduction(source, options);
  const deadline = performance.now() + 1000 * (options.seconds ?? Infinity);
  const questions = reduction.questions();
  let question = questions.next();
  while (!question.done && performance.now() < deadline)
    question = questions.next(isInteresting(question.value));
  return reduction.best.text;
}
