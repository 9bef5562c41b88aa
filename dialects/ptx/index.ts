import { defineDialect, OpDefinition } from "../../ir/index.ts";
import * as ops from "./ops/index.ts";

export * from "./kernel.ts";
export * from "./ops/index.ts";

export const ptxDialect = defineDialect({
  name: "ptx",
  summary: "PTX instructions that LLVM's dialect has no op for, one op for each family.",
  description:
    "Operands are scalars. Shared and tensor memory addresses are i32 and global ones i64, written " +
    "`[%address + offset]`. An op with `if %guard` does nothing where the guard is false, and its results " +
    "are then zero. Registers that pass through an op in place are tied: the emitter gives operand and " +
    "result one register.",
  operations: Object.values(ops).filter((member) => member instanceof OpDefinition),
});
