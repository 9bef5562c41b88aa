import fc from "fast-check";
import { expect, it } from "vitest";
import { formatNpy, NpyError, npyItemBytes, npyValues, parseNpy } from "../../numerics/index.ts";

function file(
  descr: string,
  shape: string,
  data: number[],
  { fortran = "False", version = 1 } = {},
): Uint8Array {
  const header = `{'descr': ${descr}, 'fortran_order': ${fortran}, 'shape': ${shape}, }  \n`;
  const length = [header.length, 0, ...(version === 1 ? [] : [0, 0])];
  return Uint8Array.from([
    0x93,
    ...Buffer.from("NUMPY"),
    version,
    0,
    ...length,
    ...Buffer.from(header),
    ...data,
  ]);
}

it.each([
  ["little-endian", file("'<i2'", "(2,)", [1, 2, 255, 255]), [2], [513, -1]],
  ["big-endian", file("'>f4'", "(1,)", [0x3f, 0xc0, 0, 0]), [1], [1.5]],
  ["big-endian with eight bytes", file("'>u8'", "(1,)", [0, 0, 0, 1, 0, 0, 0, 2]), [1], [2 ** 32 + 2]],
  [
    "Fortran order",
    file("'|u1'", "(2, 3, 2)", [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11], { fortran: "True" }),
    [2, 3, 2],
    [...Array(12).keys()],
  ],
  ["version 2, halves", file("'<f2'", "(1,)", [0, 0xc0], { version: 2 }), [1], [-2]],
  ["version 3, a scalar", file("'|b1'", "()", [1], { version: 3 }), [], [1]],
  ["empty", file("'<f8'", "(0, 7)", []), [0, 7], []],
])("reads %s", (_, contents, shape, values) => {
  const array = parseNpy(contents);
  expect([array.shape, [...npyValues(array)]]).toEqual([shape, values]);
});

it.each([
  [Buffer.from("PK\x03\x04 an archive"), /an .npz archive/],
  [Buffer.from("1.0, 2.0, 3.0, 4.0"), /not a .npy file/],
  [file("'<f4'", "(3,)", [0, 0, 0, 0]), /cut short: shape \(3\) needs 12 bytes of data, and it has 4/],
  [file("'<f4'", "(999999999999, 999999999999)", []), /cut short/],
  [file("'|O'", "(1,)", []), /dtype "\|O" is not supported/],
  [file("'<V2'", "(1,)", []), /convert it to float32/],
  [file("[('x', '<f4')]", "(1,)", []), /structured/],
  [file("'<f4'", "(-1,)", []), /not an extent/],
  [file("'<f4'", "(1,)", [], { version: 4 }), /version 4.0/],
])("names the cause of a refusal (%#)", (contents, message) => {
  expect(() => parseNpy(contents)).toThrow(message);
});

const arrays = fc
  .tuple(fc.constantFrom("u1", "i2", "f4", "f8"), fc.array(fc.nat(4), { maxLength: 4 }))
  .chain(([dtype, shape]) => {
    const length = shape.reduce((a, b) => a * b, npyItemBytes(dtype));
    return fc.uint8Array({ minLength: length, maxLength: length }).map((bytes) => ({ dtype, shape, bytes }));
  });

it("reads back what it writes, with the data at a multiple of 64 bytes", () => {
  fc.assert(
    fc.property(arrays, (array) => {
      const contents = formatNpy(array);
      expect([parseNpy(contents), (contents.length - array.bytes.length) % 64]).toEqual([array, 0]);
    }),
  );
});

it("reads or refuses any damaged file", () => {
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from("0189,()'<>|fiuT ")));
  const damage = fc.array(fc.tuple(fc.nat(79), byte), { maxLength: 3 });
  const property = fc.property(arrays, damage, fc.nat(2000), (array, changes, length) => {
    const contents = formatNpy(array);
    for (const [at, value] of changes) contents[at] = value;
    try {
      const { dtype, shape, bytes } = parseNpy(contents.subarray(0, length));
      return npyValues({ dtype, shape, bytes }).length === shape.reduce((a, b) => a * b, 1);
    } catch (error) {
      return error instanceof NpyError;
    }
  });
  fc.assert(property, { numRuns: Number(process.env.TILE_FUZZ_RUNS ?? 5000) });
});
