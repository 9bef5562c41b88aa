/** `tile-opt/frontend`: tile programs written in TypeScript. */
export * from "../frontend/index.ts";
