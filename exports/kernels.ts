/** `tile-opt/kernels`: the kernel library. */
export * from "../kernels/index.ts";
