/** Small, ragged calls of every library kernel, each with the answer worked out in plain doubles. */
import { library } from "../../kernels/index.ts";
import { HostTensor } from "../../runtime/tensor.ts";

let seed = 0;
const random = (type, ...shape) => HostTensor.random(type, shape, ++seed);
const integers = (...values) => HostTensor.from("i32", [values.length], values);
const range = (count) => Array.from({ length: Math.max(0, count) }, (_, i) => i);
const sum = (count, term) => range(count).reduce((total, i) => total + term(i), 0);

/** Reads a tensor by its indices. */
function reader(tensor) {
  const values = tensor.toArray();
  return (...indices) => values[indices.reduce((flat, at, axis) => flat * tensor.shape[axis] + at, 0)];
}

/** `answer` takes readers of the arguments and gives a function from the output's indices to its value. */
function call(kernel, parameters, output, args, answer, options = {}) {
  const settings = Object.entries(parameters).map(([name, value]) => `${name}=${value}`);
  const expected = () => {
    const readers = Object.entries(args).map(([name, value]) => [
      name,
      value instanceof HostTensor ? reader(value) : value,
    ]);
    const at = answer(Object.fromEntries(readers));
    const indices = args[output].shape.reduce(
      (all, extent) => all.flatMap((outer) => range(extent).map((i) => [...outer, i])),
      [[]],
    );
    return indices.map((index) => at(...index));
  };
  return {
    title: [kernel, ...settings].join(" "),
    kernel,
    build: () => library[kernel](parameters),
    args,
    output,
    expected,
    ...options,
  };
}

function productArgs(type, result, m, n, k) {
  return { A: random(type, m, k), B: random(type, n, k), C: random(result, m, n) };
}

const product =
  (k) =>
  ({ A, B }) =>
  (m, n) =>
    sum(k, (i) => A(m, i) * B(n, i));

/** By Simpson's rule, so that it shares nothing with math.erf. */
function normalCdf(x) {
  const [steps, end] = [200, Math.max(-9, Math.min(9, x))];
  const weight = (i) => (i === 0 || i === steps ? 1 : 2 + 2 * (i % 2));
  const area =
    (sum(steps + 1, (i) => weight(i) * Math.exp(-(((i * end) / steps) ** 2) / 2)) * end) / steps / 3;
  return 0.5 + area / Math.sqrt(2 * Math.PI);
}

const activations = {
  relu: (x) => Math.max(x, 0),
  gelu: (x) => x * normalCdf(x),
  gelu_tanh: (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3))),
  silu: (x) => x / (1 + Math.exp(-x)),
};

function biased(activation, tiles) {
  const { A, B, C } = productArgs("bf16", "bf16", 70, 72, 8);
  const args = { A, B, bias: random("bf16", 72), C };
  return call(
    "gemm_bias",
    { activation, ...tiles },
    "C",
    args,
    (read) => (m, n) => activations[activation](product(8)(read)(m, n) + read.bias(n)),
  );
}

function grouped(offsets, rows) {
  const args = {
    A: random("bf16", rows, 72),
    B: random("bf16", offsets.length - 1, 40, 72),
    offsets: integers(...offsets),
    C: random("bf16", rows, 40),
  };
  return call("gemm_grouped", { tileM: 64, tileN: 64, warps: 4 }, "C", args, ({ A, B, C }) => (m, n) => {
    const group = offsets.findIndex((first, g) => m >= first && m < offsets[g + 1]);
    return group < 0 ? C(m, n) : sum(72, (k) => A(m, k) * B(group, n, k));
  });
}

function blockScaled(m, n, k) {
  const { A, B, C } = productArgs("f8E4M3FN", "bf16", m, n, k);
  const blocks = (extent) => Math.ceil(extent / 128);
  const args = { A, B, scaleA: random("f32", m, blocks(k)), scaleB: random("f32", blocks(n), blocks(k)), C };
  return call(
    "gemm_block_scaled",
    {},
    "C",
    args,
    ({ A, B, scaleA, scaleB }) =>
      (row, column) =>
        sum(k, (i) => A(row, i) * B(column, i) * scaleA(row, i >> 7) * scaleB(column >> 7, i >> 7)),
    { needsFp8: true },
  );
}

function int4(type, group, m, n, k) {
  const W = HostTensor.from("i8", [n, k / 2], (i) => (i * 73 + (i >> 3) * 19) % 256);
  const args = {
    A: random(type, m, k),
    W,
    scales: random(type, n, Math.ceil(k / group)),
    C: random(type, m, n),
  };
  const nibble = (byte, half) => (byte << (28 - 4 * half)) >> 28;
  return call(
    "gemm_int4",
    { type, group },
    "C",
    args,
    ({ A, W, scales }) =>
      (row, column) =>
        sum(k, (i) => A(row, i) * nibble(W(column, i >> 1), i & 1) * scales(column, Math.floor(i / group))),
  );
}

/** One query's output. It is cached, since the answer is asked for one element at a time. */
function attender(dim, scale) {
  const known = new Map();
  return (id, keys, query, key, value) => {
    if (!known.has(id)) {
      const scores = range(keys).map((j) => scale * sum(dim, (d) => query(d) * key(j, d)));
      const weights = scores.map((score) => Math.exp(score - Math.max(...scores)));
      const total = sum(keys, (j) => weights[j]);
      known.set(
        id,
        range(dim).map((d) => sum(keys, (j) => (weights[j] / total) * value(j, d))),
      );
    }
    return known.get(id);
  };
}

function attention(parameters, [batch, heads, keyHeads, queries, keys], scale) {
  const { dim, causal, type = "bf16" } = parameters;
  const [Q, O] = range(2).map(() => random(type, batch, heads, queries, dim));
  const [K, V] = range(2).map(() => random(type, batch, keyHeads, keys, dim));
  return call("attention", parameters, "O", { Q, K, V, O, scale }, ({ Q, K, V }) => {
    const attend = attender(dim, scale);
    return (b, h, i, d) => {
      const shared = Math.floor(h / (heads / keyHeads));
      const seen = causal ? Math.min(i + 1, keys) : keys;
      return attend(
        `${b} ${h} ${i}`,
        seen,
        (x) => Q(b, h, i, x),
        (j, x) => K(b, shared, j, x),
        (j, x) => V(b, shared, j, x),
      )[d];
    };
  });
}

function varlen(causal, queryOffsets, keyOffsets) {
  const [Q, O] = range(2).map(() => random("bf16", queryOffsets.at(-1), 2, 64));
  const [K, V] = range(2).map(() => random("bf16", keyOffsets.at(-1), 1, 64));
  const tables = { queryOffsets: integers(...queryOffsets), keyOffsets: integers(...keyOffsets) };
  const parameters = { dim: 64, causal, tileM: 64, tileN: 64, warps: 4 };
  return call(
    "attention_varlen",
    parameters,
    "O",
    { Q, K, V, O, ...tables, maxLength: 80, scale: 0.125 },
    ({ Q, K, V }) => {
      const attend = attender(64, 0.125);
      return (token, h, d) => {
        const b = queryOffsets.findLastIndex((first) => first <= token);
        const [first, keys] = [keyOffsets[b], keyOffsets[b + 1] - keyOffsets[b]];
        const seen = causal ? Math.min(token - queryOffsets[b] + 1, keys) : keys;
        return attend(
          `${token} ${h}`,
          seen,
          (x) => Q(token, h, x),
          (j, x) => K(first + j, 0, x),
          (j, x) => V(first + j, 0, x),
        )[d];
      };
    },
  );
}

/** Whatever the sequences do not own is NaN. */
function paged(lengths, pages) {
  const [heads, keyHeads, dim, pageSize] = [6, 2, 64, 64];
  const filled = (page) => {
    const b = pages.findIndex((row) => row.includes(page));
    return b < 0 ? 0 : lengths[b] - pages[b].indexOf(page) * pageSize;
  };
  const [K, V] = range(2).map(() => {
    const shape = [8, keyHeads, pageSize, dim];
    const values = random("bf16", ...shape).toArray();
    const isOwned = (i) =>
      Math.floor(i / dim) % pageSize < filled(Math.floor(i / (keyHeads * pageSize * dim)));
    return HostTensor.from("bf16", shape, (i) => (isOwned(i) ? values[i] : Number.NaN));
  });
  const [Q, O] = range(2).map(() => random("bf16", lengths.length, heads, dim));
  const pageTable = HostTensor.from("i32", [pages.length, pages[0].length], pages.flat());
  const args = { Q, K, V, pageTable, lengths: integers(...lengths), O, scale: 0.125 };
  return call("paged_decode", { dim, splits: 2 }, "O", args, ({ Q, K, V }) => {
    const attend = attender(dim, 0.125);
    return (b, h, d) => {
      const cached = (cache) => (j, x) =>
        cache(pages[b][Math.floor(j / pageSize)], Math.floor(h / 3), j % pageSize, x);
      return attend(`${b} ${h}`, lengths[b], (x) => Q(b, h, x), cached(K), cached(V))[d];
    };
  });
}

function softmax(type, rows, width) {
  return call(
    "softmax",
    { type, width },
    "Y",
    { X: random(type, rows, width), Y: random(type, rows, width) },
    ({ X }) => {
      const totals = range(rows).map((row) => sum(width, (i) => Math.exp(X(row, i))));
      return (row, column) => Math.exp(X(row, column)) / totals[row];
    },
  );
}

function rmsnorm(type, rows, width) {
  const args = {
    X: random(type, rows, width),
    W: random(type, width),
    Y: random(type, rows, width),
    epsilon: 0.25,
  };
  return call("rmsnorm", { type, width }, "Y", args, ({ X, W }) => {
    const squares = range(rows).map((row) => sum(width, (i) => X(row, i) ** 2));
    return (row, column) => (X(row, column) / Math.sqrt(squares[row] / width + 0.25)) * W(column);
  });
}

function transpose(parameters, m, n) {
  const args = { A: random(parameters.type, m, n), B: random(parameters.type, n, m) };
  return call(
    "transpose",
    parameters,
    "B",
    args,
    ({ A }) =>
      (i, j) =>
        A(j, i),
  );
}

const small = { tileM: 64, tileN: 64, warps: 4 };

export const cases = [
  call("gemm", {}, "C", productArgs("bf16", "bf16", 130, 40, 72), product(72)),
  call(
    "gemm",
    { type: "f8E4M3FN", tileN: 128 },
    "C",
    productArgs("f8E4M3FN", "bf16", 70, 40, 272),
    product(272),
    { needsFp8: true },
  ),
  call("gemm", { type: "i8", ...small }, "C", productArgs("i8", "i32", 70, 36, 144), product(144)),
  call("gemm", { type: "f32", ...small }, "C", productArgs("f32", "f32", 33, 36, 36), product(36)),
  call("gemm", { align: 1, ...small }, "C", productArgs("bf16", "bf16", 9, 67, 69), product(69)),
  biased("gelu_tanh", {}),
  ...["gelu", "relu", "silu"].map((activation) => ({ ...biased(activation, small), interpretOnly: true })),
  call(
    "gemm_split_k",
    { type: "f16", splits: 3, ...small },
    "C",
    productArgs("f16", "f16", 20, 72, 200),
    product(200),
  ),
  grouped([0, 0, 70, 70, 73, 73], 80),
  blockScaled(20, 136, 272),
  int4("f16", 128, 5, 136, 288),
  int4("bf16", 32, 5, 40, 160),
  attention({ dim: 128, causal: true }, [1, 1, 1, 140, 140], 0.09),
  attention({ dim: 64, causal: false, type: "f16", ...small }, [2, 4, 2, 9, 140], 0.125),
  { ...attention({ dim: 64, causal: true, ...small }, [1, 1, 1, 150, 130], -0.125), interpretOnly: true },
  varlen(true, [0, 70, 70, 75], [0, 70, 70, 75]),
  { ...varlen(false, [0, 3, 9, 80], [0, 100, 100, 105]), interpretOnly: true },
  paged(
    [200, 0, 64, 5],
    [
      [3, 0, 6, 1],
      [-1, -1, -1, -1],
      [7, -1, -1, -1],
      [4, -1, -1, -1],
    ],
  ),
  softmax("bf16", 2, 8192),
  softmax("f32", 19, 229),
  softmax("bf16", 1, 33_001),
  rmsnorm("bf16", 3, 1536),
  rmsnorm("f32", 1, 33_000),
  rmsnorm("f16", 21, 48),
  transpose({ type: "bf16" }, 144, 136),
  transpose({ type: "i8", align: 1 }, 67, 131),
];
