/** The text that most of these tests' kernels share. */

/** `blocks` blocks, one by default, whose number is %block. Arguments are given as `{ A: "64x64xf16" }`. */
export function kernel(args, { warps, blocks = 1, cluster }, body) {
  const list = Object.entries(args).map(([name, type]) => `%${name}: memref<${type}>`);
  const constants = [0, 1, 2, 3, 4, 8, 16, 32, 64, 128].map((n) => `%c${n} = arith.constant ${n} : index`);
  return `func.func @kernel(${list.join(", ")}) {
    ${constants.join("\n")}
    %true = arith.constant true
    %false = arith.constant false
    tile.grid (%block) to (${blocks}) step (1) warps(${warps}) ${cluster ? `cluster(${cluster})` : ""} {
      ${body}
    }
    return
  }`;
}

/** The types and flags of a product's operands. Unless said, both have K contiguous. */
export function product({ m, n, k, type = "bf16", typeB = type, majorA = "k", majorB = "k", slab }) {
  const a = `${majorA === "k" ? `${m}x${k}` : `${k}x${m}`}x${type}`;
  const b = `${majorB === "k" ? `${n}x${k}` : `${k}x${n}`}x${typeB}`;
  const pin = slab ? `, #tile.shared_layout<slab = ${slab}>` : "";
  return {
    a,
    b,
    flags: `${majorA === "k" ? "" : "transpose_a"} ${majorB === "k" ? "transpose_b" : ""}`,
    stage: `%a = tile.alloc : !tile.shared<${a}${pin}>
      %b = tile.alloc : !tile.shared<${b}${pin}>
      tile.copy %A to %a
      tile.copy %B to %b`,
  };
}

export function named(cases) {
  return cases.map((options) => [
    JSON.stringify(options).replace(/["{}]/g, "").replaceAll(",", " "),
    options,
  ]);
}
