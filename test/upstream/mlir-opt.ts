import { spawnSync } from "node:child_process";
import { findLlvmTool } from "../harness/oracle.ts";

export const mlirOpt = findLlvmTool("mlir-opt");

/** What mlir-opt prints for each text, from one process. It prints nothing for a text that it refuses. */
export function throughMlirOpt(texts, ...flags) {
  const args = ["--allow-unregistered-dialect", "--split-input-file", "--mlir-disable-threading", ...flags];
  const { stdout } = spawnSync(mlirOpt, args, {
    input: texts.join("\n// -----\n"),
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  return stdout.split("// -----\n").map((output) => output.trim() && `${output.trim()}\n`);
}
