/** Register budgets, dependent launches, aborts and printing. */

import { anyOf, attr, exactly, f64, i32, variadic } from "../../../ir/index.ts";
import { alignUp } from "../../../numerics/index.ts";
import { asm, at, list, registerKind } from "../assembly.ts";
import { defineInstruction, guard, I32, I64 } from "../instruction.ts";

export const SetmaxnregOp = defineInstruction({
  name: "setmaxnreg",
  summary: "Changes how many registers each thread of the warpgroup holds.",
  operands: { guard },
  attributes: { action: attr.enum(["inc", "dec"]), count: attr.int },
  verify({ count }, context) {
    if (count < 24 || count > 256 || count % 8 !== 0) {
      context.error(`needs a multiple of 8 from 24 to 256, but got ${count}`);
    }
  },
  requires: () => "setmaxnreg",
  spell: ({ action, count }) => asm`setmaxnreg.${action}.sync.aligned.u32 ${count}`,
});

export const GriddepcontrolOp = defineInstruction({
  name: "griddepcontrol",
  summary:
    "`wait` blocks until the kernel ahead in the stream has ended and its writes are visible. " +
    "`launch_dependents` lets the next kernel start, once every CTA has said so or exited.",
  operands: { guard },
  attributes: { action: attr.enum(["wait", "launch_dependents"]) },
  requires: () => "dependentLaunch",
  spell: ({ action }) => asm`griddepcontrol.${action}`,
});

export const PmeventOp = defineInstruction({
  name: "pmevent",
  summary: "Counts an event for a profiler, and does nothing else. ptxas moves no instruction across it.",
  operands: { guard },
  spell: () => asm`pmevent 0`,
});

export const TrapOp = defineInstruction({
  name: "trap",
  summary: "Aborts the kernel.",
  operands: { guard },
  spell: () => asm`trap`,
});

/** The symbol of the format string is named after its text, so the op can be spelled on its own. */
export function formatSymbol(text: string): string {
  // Loaded here, since it takes longer than most passes.
  const { createHash } = process.getBuiltinModule("node:crypto");
  return `__format_${createHash("sha256").update(text).digest("hex").slice(0, 16)}`;
}

export const PrintfOp = defineInstruction({
  name: "printf",
  summary: "Prints with a C format string. The call makes ptxas serialise the kernel's wgmma instructions.",
  operands: { values: variadic(anyOf(I32, I64, exactly(f64))), guard },
  attributes: { text: attr.string },
  spell({ text, values }) {
    let end = 0;
    const stores = values.map((value) => {
      const kind = registerKind(value.type);
      const size = kind === "b32" ? 4 : 8;
      end = alignUp(end, size) + size;
      return asm`st.local.${kind} [arguments+${end - size}], ${value};`;
    });
    return {
      lines: [
        asm`.local .align 8 .b8 arguments[${Math.max(end, 8)}];`,
        asm`.reg .b64 pointer;`,
        asm`.param .b64 format;`,
        asm`.param .b64 buffer;`,
        asm`.param .b32 status;`,
        ...stores,
        asm`mov.u64 pointer, ${formatSymbol(text)};`,
        asm`cvta.global.u64 pointer, pointer;`,
        asm`st.param.b64 [format], pointer;`,
        asm`mov.u64 pointer, arguments;`,
        asm`cvta.local.u64 pointer, pointer;`,
        asm`st.param.b64 [buffer], pointer;`,
        asm`call (status), vprintf, (format, buffer);`,
      ],
    };
  },
});

export const TryCancelOp = defineInstruction({
  name: "try_cancel",
  summary:
    "Asks to cancel a cluster that has not started. The 16 bytes of the reply are counted on an mbarrier.",
  operands: { reply: I32, barrier: I32, guard },
  requires: () => "launchControl",
  spell: ({ reply, barrier }) =>
    asm`clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 ${at(reply)}, ${at(barrier)}`,
});

export const QueryCancelOp = defineInstruction({
  name: "query_cancel",
  summary: "From the two halves of a reply, the `ctaid.x` of the cancelled cluster's first block, or -1.",
  effect: "pure",
  operands: { low: I64, high: I64 },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  requires: () => "launchControl",
  spell: ({ low, high, result }) => ({
    lines: [
      asm`.reg .b128 reply;`,
      asm`.reg .pred cancelled;`,
      asm`mov.b128 reply, ${list([low, high])};`,
      asm`clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 cancelled, reply;`,
      asm`mov.b32 ${result}, -1;`,
      asm`@cancelled clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 ${result}, reply;`,
    ],
  }),
});
