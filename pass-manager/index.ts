export * from "./backend.ts";
export { InputError } from "./errors.ts";
export * from "./generic-passes.ts";
export * from "./options.ts";
export * from "./pass.ts";
export * from "./pipeline-syntax.ts";
export * from "./registry.ts";
export * from "./run.ts";
export * from "./schedule.ts";
