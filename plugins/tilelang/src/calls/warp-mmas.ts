/**
 * `ldmatrix` and `mma.sync` as a program spells them out. The registers of a warp's threads are put together as the
 * matrices that they stand for. That is right, but moves them between threads, so it is slower than `T.gemm`.
 */
import { f32, i32, type Type, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import type { Context } from "../context.ts";
import { numbers, WARP } from "../control/threads.ts";
import { type Element, read, unflatten, write } from "../memory/access.ts";
import { bufferOf } from "../memory/buffers.ts";
import { advanced, pointee } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine, Axis, extentsOf } from "../values/affine.ts";
import { datumOf, formOf, indexDatum } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import { floorMod, floorQuotient } from "../values/integers.ts";
import { renumbered } from "../values/renumbered.ts";
import { bitsInMemory, isInteger } from "../values/types.ts";
import { factorTypes } from "./mmas.ts";
import type { CallRules } from "./rule.ts";
import { fromLane, laneNumber } from "./warps.ts";

/** Lane l is in row l / 4 of an 8-row matrix, and holds the register l % 4 of that row. */
const [ROWS, QUAD] = [8, 4];

function loadMatrices(c: Context, { name, args }: Call): void {
  const [isTransposed, count] = [c.flag(args[0]), c.number(args[1], "the number of matrices")];
  const [rows, registers] = [pointee(c, args[2]), pointee(c, args[3])];
  const perRegister = 32 / bitsInMemory(rows.buffer.type);
  if (isTransposed && perRegister !== 2) c.refuse(`T.${name} can transpose only 16-bit elements`);
  const [row, quad] = [floorQuotient, floorMod].map((part) => part(c, laneNumber(c), Affine.of(QUAD), i32));
  const rowOfLane = (lane: Affine): Element => ({
    ...rows,
    indices: rows.indices.map((form) => formOf(c, fromLane(c, name, indexDatum(form), indexDatum(lane)))),
  });
  for (const matrix of numbers(0, count)) {
    const first = matrix * perRegister;
    if (isTransposed) {
      for (const half of [0, 1])
        write(
          c,
          advanced(registers, Affine.of(first + half)),
          read(c, advanced(rowOfLane(quad.times(2).plus(ROWS * matrix + half)), row)),
        );
    } else {
      const part = Affine.of(new Axis(perRegister));
      write(
        c,
        advanced(registers, part.plus(first)),
        read(c, advanced(rowOfLane(row.plus(ROWS * matrix)), quad.times(perRegister).plus(part))),
      );
    }
  }
}

/** Its arguments are the shape, two layouts and three types, and then a local array and an offset for each of A, B and C. */
function multiply(c: Context, { name, args }: Call): void {
  const [m, n, k] = (/^m(\d+)n(\d+)k(\d+)$/.exec(c.tree.string(args[0]) ?? "") ?? []).slice(1).map(Number);
  const [a, b] = [6, 8].map((at) => bufferOf(c, args[at]));
  const perRegister = 32 / bitsInMemory(a.type);
  const { team, parallel } = c.position;
  const isPlain =
    m === 2 * ROWS &&
    n === ROWS &&
    k % (QUAD * perRegister) === 0 &&
    c.tree.string(args[1]) === "row" &&
    c.tree.string(args[2]) === "col";
  if (
    !isPlain ||
    perRegister < 1 ||
    parallel ||
    team.count % WARP !== 0 ||
    (c.tree.string(args[3])?.includes("int4") && perRegister !== 8)
  )
    c.refuse(
      `T.${name} has a counterpart only for m16n8 shapes, of a row-major A and a column-major B, in whole warps`,
    );
  const [warp, row, quad, half, pair, word, part] = [
    team.count / WARP,
    ROWS,
    QUAD,
    2,
    2,
    k / QUAD / perRegister,
    perRegister,
  ].map((extent) => new Axis(extent));
  const real = (axes: readonly Axis[]): Axis[] => axes.filter(({ extent }) => extent > 1);
  const threads = real([warp, row, quad]);
  const place = (at: number, registers: readonly Axis[]): Element => {
    const buffer = bufferOf(c, args[at]);
    return {
      buffer,
      indices: unflatten(c, c.form(args[at + 1]).plus(Affine.position(registers)), buffer.shape),
    };
  };
  const matrix = (element: Element, type: Type, order: readonly Axis[], shape: readonly number[]): Value =>
    c.reshape(c.held(renumbered(c, cast(c, read(c, element), type), team.axes, threads), real(order)), [
      warp.extent,
      ...shape,
    ]);
  const [typeA, typeB] = factorTypes(a.type, b.type);
  const [sum, sumType, sumOrder] = [
    place(10, [half, pair]),
    isInteger(typeA) ? i32 : f32,
    [warp, half, row, quad, pair],
  ];
  const product = c.emit(tile.GemmOp, {
    a: {
      buffer: matrix(place(6, [word, half, part]), typeA, [warp, half, row, word, quad, part], [m, k]),
      offsets: [],
    },
    b: { buffer: matrix(place(8, [word, part]), typeB, [warp, row, word, quad, part], [n, k]), offsets: [] },
    c: matrix(sum, sumType, sumOrder, [m, n]),
    transposeB: true,
    precision: typeA === f32 ? "tf32" : undefined,
  });
  write(
    c,
    sum,
    renumbered(
      c,
      datumOf(c.reshape(product, extentsOf(real(sumOrder))), real(sumOrder), sumType),
      threads,
      team.axes,
    ),
  );
}

export const warpMmaRules: CallRules = { ptx_ldmatrix: loadMatrices, ptx_mma: multiply };
