/** Launches described in JSON, with their inputs and expected results in .npy files. */
export { CASE_TYPES, type CaseTypeName, valuesOf } from "./dtypes.ts";
export { CaseError } from "./json-fields.ts";
export { type CaseBuffer, type CaseParameter, type LaunchCase, parseLaunchCase } from "./launch-file.ts";
export { type CaseResult, runCase } from "./run-case.ts";
