import { defineDialect, OpDefinition } from "../../ir/index.ts";
import * as arithmetic from "./arithmetic.ts";
import * as controlFlow from "./control-flow.ts";
import * as assembly from "./inline-assembly.ts";

export * from "./arithmetic.ts";
export * from "./control-flow.ts";
export * from "./inline-assembly.ts";

export const llvmDialect = defineDialect({
  name: "llvm",
  summary: "The part of MLIR's llvm dialect that a kernel needs: scalar arithmetic and branches.",
  description: "Syntax and meaning are upstream's. Memory is reached through the ptx dialect.",
  operations: Object.values({ ...arithmetic, ...assembly, ...controlFlow }).filter(
    (member) => member instanceof OpDefinition,
  ),
  types: [controlFlow.FunctionType, assembly.PointerType, assembly.ArrayType, assembly.StructType],
  attributes: [arithmetic.fastMath.definition],
});
