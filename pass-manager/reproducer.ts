/** A module with the pipeline that failed on it, in the resource section that MLIR uses for this. */
import { type Operation, quoteString } from "../ir/index.ts";
import { printOp } from "../syntax/index.ts";
import { printSchedule, type Schedule } from "./schedule.ts";

export interface Reproducer {
  readonly pipeline: string;
  readonly verifyEach: boolean;
}

export function printReproducer(module: Operation, steps: Schedule, verifyEach: boolean): string {
  return `${printOp(module, { locations: true })}
{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: ${quoteString(printSchedule(steps))},
      disable_threading: true,
      verify_each: ${verifyEach}
    }
  }
#-}
`;
}

const SECTION = /^\{-#\s*external_resources:\s*\{\s*mlir_reproducer:\s*\{(.*?)#-\}/ms;

/** Splits a file into its IR and its reproducer section, if it has one. */
export function readReproducer(text: string): { readonly ir: string; readonly reproducer?: Reproducer } {
  const [section, fields] = (text.includes("mlir_reproducer") && SECTION.exec(text)) || [];
  const quoted = fields && /\bpipeline:\s*"((?:[^"\\]|\\.)*)"/.exec(fields)?.[1];
  if (!section || !quoted) return { ir: text };
  const pipeline = quoted.replace(
    /(?:\\[\dA-F]{2})+|\\(.)/gi,
    (escapes, character?: string) => character ?? Buffer.from(escapes.replaceAll("\\", ""), "hex").toString(),
  );
  return {
    ir: text.replace(section, ""),
    reproducer: { pipeline, verifyEach: !/\bverify_each:\s*false/.test(fields) },
  };
}
