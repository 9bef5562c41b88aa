/** The ISA's memory model, in pairs of kernels that differ in the one step that is needed. */
import { describe, expect, it } from "vitest";
import { input, type KernelSpec, kernelCase, reportOf, simulate, waitOn } from "./harness/cases.ts";

const PLACES = {
  block: { threads: 96 },
  cluster: { threads: 1, blocks: 4, cluster: 4 },
  grid: { threads: 1, blocks: 3 },
} satisfies Record<string, Partial<KernelSpec>>;
type Place = keyof typeof PLACES;

/** Each text is the code of one thread. The threads lie in different warps of a block, or in different blocks. */
function report(place: Place, threads: string[], seed: number): string {
  const who = place === "block" ? "%t" : "%block";
  const stride = place === "block" ? 32 : 1;
  const body = threads.map(
    (code, at) => `setp.ne.u32 %p0, ${who}, ${at * stride}; @%p0 bra END${at};\n${code}\nEND${at}:`,
  );
  const buffers = { out: input("u32", 64, () => 0) };
  return reportOf(simulate(kernelCase({ body: body.join("\n"), buffers, ...PLACES[place] }), { seed }));
}

let labels = 0;
function spin(read: string, value = 1, flag = "%out"): string {
  const label = `SPIN${labels++}`;
  const operand = read.startsWith("atom") ? ", 0" : "";
  return `${label}: ${read}.global.u32 %r0, [${flag}]${operand}; setp.ne.u32 %p1, %r0, ${value}; @%p1 bra ${label};`;
}
const set = (write: string, value = 1, flag = "%out") => `${write}.global.u32 [${flag}], ${value};`;
const WRITE = "st.global.v4.u32 [%out+128], {1, 2, 3, 4};";
const READ = "ld.global.u32 %r1, [%out+128];";
const COPY = `mbarrier.init.shared::cta.b64 [%s], 1; mbarrier.arrive.expect_tx.shared::cta.b64 _, [%s], 16;
  cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s+16], [%out+128], 16, [%s]; ${waitOn("%s", 0)}`;
const RELEASED = WRITE + set("st.release.gpu");
const ACQUIRED = spin("ld.acquire.gpu") + READ;
const RACE = /error: race/;
const UNACQUIRED = /error: race.*\[unacquired-flag\]/;

/** The step with which the threads are right, the one with which they are not, and what is then reported. */
const PAIRS: Record<string, [Place, (step: string) => string[], string, string, RegExp]> = {
  "a relaxed load does not acquire": [
    "grid",
    (s) => [RELEASED, spin(s) + READ],
    "ld.acquire.gpu",
    "ld.relaxed.gpu",
    UNACQUIRED,
  ],
  "nor does a volatile one, even in a block": [
    "block",
    (s) => [RELEASED, spin(s) + READ],
    "ld.acquire.cta",
    "ld.volatile",
    UNACQUIRED,
  ],
  "nor an atomic": [
    "grid",
    (s) => [RELEASED, spin(s) + READ],
    "atom.acquire.add",
    "atom.release.add",
    UNACQUIRED,
  ],
  "a relaxed store does not release": [
    "grid",
    (s) => [WRITE + set(s), ACQUIRED],
    "st.release.gpu",
    "st.relaxed.gpu",
    RACE,
  ],
  "a release fence does not acquire": [
    "grid",
    (s) => [RELEASED, spin("ld.volatile") + s + READ],
    "fence.acquire.gpu;",
    "fence.release.gpu;",
    UNACQUIRED,
  ],
  "an acquire fence does not release": [
    "grid",
    (s) => [WRITE + s + set("st.volatile"), ACQUIRED],
    "fence.release.gpu;",
    "fence.acquire.gpu;",
    RACE,
  ],
  "a fence for mbarrier inits releases nothing else": [
    "cluster",
    (s) => [WRITE + s + set("st.volatile"), ACQUIRED],
    "fence.release.cluster;",
    "fence.mbarrier_init.release.cluster;",
    RACE,
  ],
  "a release fence has a scope": [
    "grid",
    (s) => [WRITE + s + set("st.volatile"), ACQUIRED],
    "membar.gl;",
    "fence.sc.cluster;",
    UNACQUIRED,
  ],
  "an acquire fence has a scope": [
    "cluster",
    (s) => [RELEASED, spin("ld.volatile") + s + READ],
    "fence.acq_rel.cluster;",
    "membar.cta;",
    UNACQUIRED,
  ],
  "a flag has a scope": [
    "cluster",
    (s) => [set(s), spin("ld.relaxed.gpu")],
    "st.relaxed.cluster",
    "st.relaxed.cta",
    /scope of each/,
  ],
  "atomics have a scope": [
    "grid",
    (s) => [set("red.gpu.add"), set(s)],
    "red.sys.add",
    "red.cluster.add",
    /scope of each/,
  ],
  "atomics have a size": [
    "block",
    (s) => [set("red.add"), `red.global.add.${s} [%out], 1;`],
    "u32",
    "u64",
    /different sizes/,
  ],
  "the releasing thread's later store releases too": [
    "grid",
    (s) => [WRITE + set(s, 2) + set("st.relaxed.gpu"), ACQUIRED],
    "st.release.gpu",
    "st.relaxed.gpu",
    RACE,
  ],
  "another thread's atomic passes a release on, but its store does not": [
    "grid",
    (s) => [RELEASED, spin("ld.relaxed.gpu") + s, spin("ld.acquire.gpu", 2) + READ],
    set("red.add"),
    set("st.relaxed.gpu", 2),
    RACE,
  ],
  "causality is transitive": [
    "grid",
    (s) => [
      RELEASED,
      spin(s) + set("st.release.gpu", 1, "%out+4"),
      spin("ld.acquire.gpu", 1, "%out+4") + READ,
    ],
    "ld.acquire.gpu",
    "ld.relaxed.gpu",
    RACE,
  ],
  "a load of written bytes is coherent": [
    "grid",
    (s) => [RELEASED, `${spin("ld.acquire.gpu")} ${s}.u32 %r1, [%out+128];`],
    "ld.global",
    "ld.global.nc",
    /non-coherent/,
  ],
  "even in the writing thread": [
    "block",
    (s) => [`${WRITE} ld.global.nc.u32 %r1, [${s}];`],
    "%out",
    "%out+128",
    /non-coherent/,
  ],
  "TMA overwrites after a proxy fence": [
    "block",
    (s) => [`st.shared.u32 [%s+16], 1; ${s} ${COPY}`],
    "fence.proxy.async.shared::cta;",
    "fence.proxy.async.global;",
    /overwrite-proxy-fence/,
  ],
};
for (const place of ["block", "cluster", "grid"] as const) {
  const fences = ["fence.proxy.async.global;", "fence.proxy.async.shared::cta;", /no proxy fence/] as const;
  PAIRS[`a proxy fence before a flag, in a ${place}`] = [
    place,
    (s) => [WRITE + s + set("st.release.gpu"), spin("ld.acquire.gpu") + COPY],
    ...fences,
  ];
  PAIRS[`a proxy fence after a flag, in a ${place}`] = [
    place,
    (s) => [RELEASED, spin("ld.acquire.gpu") + s + COPY],
    ...fences,
  ];
}

describe.each(Object.entries(PAIRS))("%s", (_, [place, threads, right, wrong, finding]) => {
  it.each([0, 1, 2])("under seed %i", (seed) => {
    expect(report(place, threads(right), seed)).toBe("");
    expect(report(place, threads(wrong), seed)).toMatch(finding);
  });
});
