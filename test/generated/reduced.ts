import { reduce } from "../../tools/tile-reduce/reduce.ts";
import type { Failure } from "./trial.ts";

/** A message without its places, names, counts and values, which change as the program shrinks. */
const kindOf = (message?: string) => message?.split(/\n| \(/)[0].replace(/%[\w.#]+|\[.*?\]|-?[\d.]+/g, "");

/** The program after tile-reduce, under the same first line, which says how to run it. */
export function reducedSource({ source, message, retry }: Failure, seconds: number): string {
  const failsAlike = (text: string) => kindOf(retry(text)) === kindOf(message);
  const reduced = reduce(source, failsAlike, { seconds });
  return reduced === source ? source : `${source.split("\n", 1)[0]}\n${reduced}`;
}
