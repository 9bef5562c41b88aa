export { writeReport } from "../../pass-manager/descriptors.ts";
export * from "../../pass-manager/errors.ts";
export * from "./files.ts";
export * from "./main.ts";
export * from "./shell-words.ts";
