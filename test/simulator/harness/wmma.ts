/** The PTX of one whole wmma: three loads, the product and a store. */
import { range } from "./cases.ts";
import { widthOf } from "./packing.ts";

export interface WmmaForm {
  readonly shape: readonly [m: number, n: number, k: number];
  readonly type: string;
  readonly sum: string;
  /** Of A, B, C and D. */
  readonly layouts: readonly string[];
}

export const WMMA_FORMS: WmmaForm[] = [
  "16,16,16 f16 f32 row,col,row,row",
  "16,16,16 f16 f16 col,row,col,row",
  "8,32,16 f16 f32 row,row,row,col",
  "32,8,16 f16 f16 col,col,row,col",
  "16,16,16 bf16 f32 col,col,col,col",
  "8,32,16 bf16 f32 col,row,row,row",
  "16,16,16 s8 s32 col,row,row,col",
  "32,8,16 s8 s32 row,row,col,row",
  "16,16,8 tf32 f32 row,row,col,row",
  "8,8,4 f64 f64 col,row,row,col",
  "8,8,32 s4 s32 row,col,row,row",
  "8,8,128 b1 s32 row,col,col,row",
].map((text) => {
  const [shape, type, sum, layouts] = text.split(" ");
  const [m, n, k] = shape.split(",").map(Number);
  return { shape: [m, n, k], type, sum, layouts: layouts.split(",") };
});

/** Works on the buffers a, b, c and out, whose lines are `stride` elements apart. */
export function wmmaBody({ shape: [m, n, k], type, sum, layouts }: WmmaForm, stride: number): string {
  const shape = `m${m}n${n}k${k}`;
  const fragment = (name: string, elements: number, of: string) => {
    const count = of === "f16" && name !== "c" ? 8 : (elements * Math.min(widthOf(of), 32)) / 1024;
    return `{${range(count, (index) => `%f${name}${index}`).join(", ")}}`;
  };
  const [a, b, c] = [fragment("a", m * k, type), fragment("b", n * k, type), fragment("c", m * n, sum)];
  const types = type === "f16" ? `${sum}.${sum}` : `${sum}.${type}.${type}.${sum}`;
  return `.reg .b${type === "f64" ? 64 : 32} %fa<8>, %fb<8>, %fc<8>;
    wmma.load.a.sync.aligned.${layouts[0]}.${shape}.global.${type} ${a}, [%a], ${stride};
    wmma.load.b.sync.aligned.${layouts[1]}.${shape}.${type} ${b}, [%b], ${stride};
    wmma.load.c.sync.aligned.${layouts[2]}.${shape}.global.${sum} ${c}, [%c], ${stride};
    wmma.mma${type === "b1" ? ".and.popc" : ""}.sync.aligned.${layouts[0]}.${layouts[1]}.${shape}.${types} ${c}, ${a}, ${b}, ${c};
    wmma.store.d.sync.aligned.${layouts[3]}.${shape}.global.${sum} [%out], ${c}, ${stride};`;
}
