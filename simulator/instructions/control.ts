/** Branches, exits, and instructions that only give advice. */

import { firstLane } from "../lanes.ts";
import { readsSpecialRegister } from "../machine/special-registers.ts";
import { B64, type Decode, type Decoder, type InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run } from "../program/program.ts";
import { inSequence } from "./lanewise.ts";
import { copyWords } from "./move.ts";

function exit(decoder: Decoder): Run {
  decoder.targets = [];
  return (warp, mask) => warp.exit(mask);
}

/** An instruction that cannot change a result, whatever its modifiers and operands. */
const hint: Decode = (decoder) => {
  while (decoder.match(/./));
  if (decoder.operandCount > 0) decoder.operand(decoder.operandCount - 1);
  return () => {};
};

export const CONTROL_INSTRUCTIONS: InstructionTable = {
  exit,
  ret(decoder) {
    decoder.flag("uni");
    const label = decoder.context.returnLabel;
    if (label === null) return exit(decoder);
    decoder.targets = [label];
    return (warp, mask) => warp.jump(mask, label.pc);
  },
  bra(decoder) {
    decoder.flag("uni");
    const label = decoder.label(decoder.name(0));
    decoder.targets = [label];
    return (warp, mask) => warp.jump(mask, label.pc);
  },
  "brx.idx"(decoder: Decoder) {
    decoder.flag("uni");
    const index = decoder.source(0);
    const table = decoder.binding(1);
    if (table?.kind !== "targets") decoder.invalid("expected the name of a .branchtargets list");
    const labels = table.labels.map((name) => decoder.label(name));
    decoder.targets = labels;
    return (warp, mask) => {
      for (let rest = mask; rest !== 0; ) {
        const choice = warp.ints[index + firstLane(rest)];
        const label =
          labels[choice] ??
          warp.fail(
            "out-of-range",
            firstLane(rest),
            `index ${choice} is outside the ${labels.length} branch targets`,
          );
        const lanes = warp.lanesWith(index, choice, rest);
        warp.jump(lanes, label.pc);
        rest &= ~lanes;
      }
    };
  },
  trap: () => (warp, mask) => {
    const { workspace, program } = warp.grid;
    const syncsGrid = !workspace && readsSpecialRegister(program, "%envreg1");
    const note = { message: "the kernel uses a grid group, which traps unless the launch is cooperative" };
    warp.fail("trap", firstLane(mask), "the kernel trapped", syncsGrid ? [note] : []);
  },
  brkpt: () => (warp, mask) =>
    warp.fail("trap", firstLane(mask), "the kernel stopped at a breakpoint, and no debugger can resume it"),
  nanosleep(decoder) {
    decoder.source(0, decoder.type("u32"));
    return (warp) => warp.yield();
  },
  setmaxnreg(decoder) {
    const direction = decoder.need("inc", "dec");
    for (const modifier of ["sync", "aligned", "u32"]) decoder.need(modifier);
    const count = decoder.immediate(0, 24, 256);
    if (count % 8 !== 0) decoder.invalid(`${count} is not a multiple of 8`);
    decoder.members = ALIGNED;
    return (warp, mask) => {
      warp.block.warpgroups?.agree(warp, `with ${count} registers`);
      warp.suspend(mask, warp.block.registerPool.resize(warp, count, direction));
    };
  },
  createpolicy: (decoder) =>
    inSequence(hint(decoder), ...copyWords(decoder.result(0, B64), decoder.constant(0, 64), 64)),
  prefetch: hint,
  prefetchu: hint,
  applypriority: hint,
  pmevent: hint,
  "cp.async.bulk.prefetch": hint,
  // Launches run one after another, so a dependent grid always finds its predecessor complete.
  griddepcontrol: hint,
};
