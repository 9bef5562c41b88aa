/** Random slices, shapes, orders and layouts: each kernel is right, or refused at the op with a reason. */
import fc from "fast-check";
import { expect, it } from "vitest";
import { DiagnosticError } from "../../ir/index.ts";
import { checkKernel } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";
import { kernel } from "./kernels.ts";

const numRuns = runs(8);
const BYTES = { i8: 1, f8E4M3FN: 1, f16: 2, bf16: 2, f32: 4 };

function checkAll(target, sources) {
  let accepted = 0;
  const check = (source) => {
    try {
      checkKernel(source, { target, allowSlowCode: true });
      accepted++;
    } catch (error) {
      if (
        !(error instanceof DiagnosticError) ||
        !/cannot be lowered|cannot use|no layout|does not fit/.test(error.message)
      )
        throw error;
    }
  };
  fc.assert(fc.property(sources, check), { numRuns, endOnFailure: true });
  expect(accepted).toBeGreaterThan(numRuns / 4);
}

const times = (unit, most, least = 1) => fc.integer({ min: least, max: most }).map((count) => count * unit);
const type = fc.constantFrom(...Object.keys(BYTES));
const pin = fc.constantFrom(
  "",
  "",
  ...[16, 32, 64, 128].map((slab) => `, #tile.shared_layout<slab = ${slab}>`),
);
const operand = fc.record({
  turned: fc.boolean(),
  rows: times(8, 2, 0),
  columns: times(64, 2, 0),
  pin,
  runTime: fc.boolean(),
});

/** A matrix of `mn` by `k` inside a larger shared buffer. */
function staged(name, { turned, rows, columns, pin, runTime }, mn, k, element) {
  const sizes = turned ? [k, mn] : [mn, k];
  const offsets = [rows, columns / BYTES[element]];
  const shape = `${sizes.map((size, axis) => size + offsets[axis]).join("x")}x${element}`;
  const at = runTime ? [`%${name}0`, `%${name}1`] : offsets;
  const text = `%${name}_s = tile.alloc : !tile.shared<${shape}${pin}>
    tile.copy %${name} to %${name}_s
    ${offsets.map((offset, axis) => `%${name}_${axis} = arith.constant ${offset} : index\n%${name}${axis} = arith.muli %block, %${name}_${axis} : index`).join("\n")}`;
  return { shape, text, region: `%${name}_s[${at}][${sizes}]` };
}

function products(emit, canTurn = () => true) {
  const choices = {
    m: times(64, 2),
    n: times(16, 6),
    k: times(32, 3),
    type,
    a: operand,
    b: operand,
    warps: times(4, 2),
    aElsewhere: fc.boolean(),
  };
  return fc.record(choices).map((drawn) => {
    const straight = { a: { ...drawn.a, turned: false }, b: { ...drawn.b, turned: false } };
    const it = canTurn(drawn.type) ? drawn : { ...drawn, ...straight };
    const k = it.k / BYTES[it.type];
    const [a, b] = [staged("A", it.a, it.m, k, it.type), staged("B", it.b, it.n, k, it.type)];
    const d = `${it.m}x${it.n}x${it.type === "i8" ? "i32" : "f32"}`;
    const lhs = `${it.a.turned ? `${k}x${it.m}` : `${it.m}x${k}`}x${it.type}`;
    const flags = `${it.a.turned ? "transpose_a" : ""} ${it.b.turned ? "" : "transpose_b"}`;
    const body = `${a.text}\n${b.text}\n${emit({ a: a.region, b: b.region, d, lhs, flags, aElsewhere: it.aElsewhere && !it.a.turned })}`;
    return kernel({ A: a.shape, B: b.shape, D: `2x${d}` }, { warps: it.warps, blocks: 2 }, body);
  });
}

it("wgmma", () => {
  const emit = ({ a, b, d, lhs, flags, aElsewhere }) => `%c = tile.load %D[%block] : tensor<${d}>
    %r = tile.load ${a} : tensor<${lhs}>
    %f = nvgpu.wgmma ${aElsewhere ? "%r" : a}, ${b}, %c ${flags} : !nvgpu.accumulator<${d}>
    %d = nvgpu.wgmma_wait pending(0) %f : tensor<${d}>
    tile.store %d to %D[%block]`;
  checkAll(
    "sm_90a",
    products(emit, (element) => BYTES[element] === 2),
  );
});

it("tcgen05.mma", () => {
  const emit = ({ a, b, d, lhs, flags, aElsewhere }) => `%d = tmem.alloc : !tmem.buffer<${d}>
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    ${aElsewhere ? `%t = tmem.alloc : !tmem.buffer<${lhs}>\n tile.copy ${a} to %t` : ""}
    tile.copy %D[%block] to %d
    tcgen05.mma ${aElsewhere ? "%t" : a}, ${b}, %d ${flags} accumulate(%true)
    tcgen05.commit %done[0]
    mbarrier.wait %done[0] parity(0)
    tile.copy %d to %D[%block]`;
  checkAll("sm_100a", products(emit));
});

it("TMA", () => {
  const choices = {
    type,
    rows: fc.integer({ min: 2, max: 40 }),
    width: times(16, 20),
    inner: operand,
    row: fc.nat(30),
    column: times(16, 6, 0),
  };
  const sources = fc.record(choices).map(({ type, rows, width, inner, row, column }) => {
    const columns = width / BYTES[type];
    const part = staged("T", { ...inner, turned: false }, rows, columns, type);
    const corner = `[%block, ${row}, ${column / BYTES[type]}]`;
    const body = `${part.text}
      %full = mbarrier.alloc count(1) : !mbarrier.group<1>
      nvgpu.tma_store ${part.region} to %B${corner}
      nvgpu.tma_store_commit
      nvgpu.tma_store_wait pending(0)
      mbarrier.arrive %full[0] expect(${rows * width})
      nvgpu.tma_load %A${corner} to ${part.region} signal %full[0]
      mbarrier.wait %full[0] parity(0)
      tile.copy %T_s to %U[%block]`;
    const tensor = `2x50x${272 / BYTES[type]}x${type}`;
    return kernel(
      { A: tensor, B: tensor, T: part.shape, U: `2x${part.shape}` },
      { warps: 2, blocks: 2 },
      body,
    );
  });
  checkAll("sm_90a", sources);
});

it("TMEM", () => {
  const choices = {
    type,
    block: fc.constantFrom(64, 128),
    blocks: times(1, 3),
    columns: times(1, 70),
    start: times(4, 3, 0),
    after: times(1, 5, 0),
    warps: times(4, 4),
  };
  const sources = fc.record(choices).map(({ type, block, blocks, columns, start, after, warps }) => {
    const [whole, part] = [
      `${block * blocks}x${start + columns + after}x${type}`,
      `${block * blocks}x${columns}x${type}`,
    ];
    const body = `%t = tmem.alloc : !tmem.buffer<${whole}>
      tile.copy %A to %t
      tile.copy %t[0, ${start}] to %B
      tile.copy %P to %t[0, ${start}]
      tile.copy %t to %A`;
    return kernel({ A: whole, B: part, P: part }, { warps }, body);
  });
  checkAll("sm_100a", sources);
});
