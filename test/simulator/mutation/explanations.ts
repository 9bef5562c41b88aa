/**
 * The survivors that no rule of redundancy.ts covers, by kernel. They are model-labelled, from reading the PTX.
 * Other compilers' kernels are fixed, so their lines are listed; ours are matched by opcode.
 */
const LATER_BARRIER = "another barrier comes before any thread uses what this one orders";
const EARLIER_BARRIER = "an earlier barrier already follows the accesses that this one would order";
const SAME_THREAD =
  "what it orders is done by thread 0 on both sides, and an earlier or later barrier orders the other threads";
const OWN_WAIT = "each thread that goes on to use the data waits on the mbarrier itself";
const OTHER_BYTES = "the accesses on its two sides are to different stages or cells";
const NOTHING_FOLLOWS = "no access follows it";
const LATER_WAIT = "the same wait follows before another warp or an MMA uses those cells";
const MERGED_GROUP = "the copies join the next group, which the same wait covers";
const NO_TMEM = "no access to tensor memory is handed over at this barrier";
const LATER_FENCE = "the same threads run another proxy fence before the read";
const NO_STORE = "no ordinary store that an asynchronous operation reads comes before it";
const UNUSED_PHASE = "in this launch nothing depends on that barrier's phases";
const IMPLIED_WAIT = "the phase is over already: a later commit of the same thread has been seen";
const NO_REFILL = "in this launch the loads that it guards are switched off";
const ONE_LANE = "only one lane of the warp acts on both sides, and it runs the wait itself";
const COLLECTIVE =
  "no lane's ordinary access comes before it, and an elect.sync or an aligned wait joins the lanes anyway";

/** The one reason that is not a redundancy. */
export const MASKED = "NOT REDUNDANT: it is one more breach of a rule that the original draws a warning for";

type Explanation = [where: readonly number[] | RegExp, why: string];

const CUTE: Explanation[] = [
  [/^tcgen05.fence/, NO_TMEM],
  [/^fence.proxy/, LATER_FENCE],
];

export const EXPLANATIONS: Record<string, Explanation[]> = {
  "sm100-attention-f16": [
    [[62, 96, 114, 620, 1708], LATER_BARRIER],
    [[79, 126, 710, 1809], OWN_WAIT],
    [[121, 164, 172, 748, 757, 798, 817, 1918, 1928], SAME_THREAD],
    [[95, 252, 619, 1212, 1707], LATER_WAIT],
    [[120], NO_STORE],
    [[1702], IMPLIED_WAIT],
  ],
  "sm100-chain-f16": [
    [[143, 152, 247, 620], LATER_BARRIER],
    [[235, 508, 572], OTHER_BYTES],
    [[977], EARLIER_BARRIER],
    [[901], SAME_THREAD],
    [[142], LATER_WAIT],
    [[226, 513, 579], MERGED_GROUP],
    [[524], "the copies before it are not yet complete, and earlier ones have had a fence"],
    [[477], MASKED],
    [[630], IMPLIED_WAIT],
  ],
  "sm100-cute-chain-bf16": CUTE,
  "sm100-cute-i8": CUTE,
  "sm100-cute-m64-noswizzle": CUTE,
  "sm100-cute-pair-m128": CUTE,
  "sm100-cute-pair-m256": CUTE,
  "sm100-gemm-bf16-mn-mn": [
    [[30, 46, 187], LATER_BARRIER],
    [[466], EARLIER_BARRIER],
  ],
  "sm100-gemm-f16-k-k": [
    [[31, 93, 97], LATER_BARRIER],
    [[192, 288], OTHER_BYTES],
    [[411], OWN_WAIT],
    [[544], SAME_THREAD],
    [[692], EARLIER_BARRIER],
    [[152], MERGED_GROUP],
  ],
  "sm100-gemm-f16-m64": [
    [[31, 58, 62], LATER_BARRIER],
    [[119], OTHER_BYTES],
    [[169], OWN_WAIT],
    [[236, 239], SAME_THREAD],
    [[303], EARLIER_BARRIER],
    [[80, 124, 174], MERGED_GROUP],
  ],
  "sm100-gemm-tf32": [
    [[31, 66, 70], LATER_BARRIER],
    [[143], OTHER_BYTES],
    [[214], OWN_WAIT],
    [[303, 306], SAME_THREAD],
    [[402], EARLIER_BARRIER],
    [[102, 157, 228], MERGED_GROUP],
  ],
  "sm100-mxfp8": [
    [[69, 84], LATER_BARRIER],
    [[180, 377], OWN_WAIT],
    [[166, 255, 276, 323, 347, 457, 470], SAME_THREAD],
    [[99, 107], UNUSED_PHASE],
    [[306], NO_REFILL],
  ],
  "sm100-specialized-auto": [
    [[50, 78, 92, 120, 122, 526], LATER_BARRIER],
    [[103, 110, 537], SAME_THREAD],
    [[59, 67, 86, 121], UNUSED_PHASE],
    [[389, 440], ONE_LANE],
  ],
  "sm100-specialized-persistent": [
    [[52, 79], LATER_BARRIER],
    [[339, 354], EARLIER_BARRIER],
    [[81], UNUSED_PHASE],
    [[410, 432, 505, 513], ONE_LANE],
  ],
  "sm100-tma-bf16-ragged": [
    [[42, 62, 174, 227], LATER_BARRIER],
    [[137, 262], OWN_WAIT],
    [[184, 239, 309, 319], SAME_THREAD],
  ],
  "sm100-tma-fp8": [
    [[42, 59, 140, 193], LATER_BARRIER],
    [[109, 228], OWN_WAIT],
    [[150, 206, 269, 277], SAME_THREAD],
  ],
  "sm100-tmem-shapes": [
    [[39, 46, 86, 152, 211], LATER_BARRIER],
    [[273, 301], OWN_WAIT],
    [[280, 291], SAME_THREAD],
  ],
  "sm80-gemm-f16": [
    [[76], OTHER_BYTES],
    [[62], MERGED_GROUP],
  ],
  "sm90-attention-bf16": [
    [[62, 90, 383, 470], LATER_BARRIER],
    [[70], OWN_WAIT],
    [[98, 104, 451, 459, 475], SAME_THREAD],
    [[97], NO_STORE],
    [[552], NOTHING_FOLLOWS],
  ],
  "sm90-chain-bf16": [[[79, 219], MERGED_GROUP]],
  "sm90-tma-f16-ragged": [
    [[48, 289, 313], LATER_BARRIER],
    [[237], OWN_WAIT],
    [[83, 302, 317], SAME_THREAD],
    [[383], NOTHING_FOLLOWS],
  ],
  "gemm-hopper-sm_90a": [
    [/^bar.warp/, COLLECTIVE],
    [/^wgmma.fence/, "only wgmmas have touched the accumulator since the last fence"],
  ],
  "gemm-roles-sm_100a": [
    [/^bar.warp/, COLLECTIVE],
    [/^tcgen05.fence::after/, NO_TMEM],
  ],
  "chained-gemm-sm_100a": [
    [
      /^bar.sync/,
      "it keeps waiters from falling behind an mbarrier that has only one phase, or that another barrier guards too",
    ],
    [/^tcgen05.fence::after/, NO_TMEM],
    [/^tcgen05.wait::ld/, LATER_WAIT],
  ],
  "gemm-sm_80": [[/^cp.async.wait_group/, "the last wait covers only empty groups"]],
};
