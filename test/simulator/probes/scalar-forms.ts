/**
 * Forms of scalar instructions: an opcode, then a letter for the result and for each input.
 * h, r, l: integers of 16, 32, 64 bits. c: a small count. p: a predicate. f, d: f32, f64.
 * X, Y: f16, bf16. x, y: their pairs. A form that ends in `;` is PTX with those registers spelled out.
 */
export function forms(pattern: string): string[] {
  const choice = /\(([^()]*)\)/.exec(pattern);
  return choice
    ? choice[1].split("|").flatMap((option) => forms(pattern.replace(choice[0], option)))
    : [pattern];
}

const INTEGER_LETTERS = { 16: "h", 32: "r", 64: "l" };

/** `W` stands for each width, and `#` for its letter. */
function widths(pattern: string, bits = [16, 32, 64]): string[] {
  return bits.flatMap((width) =>
    forms(pattern.replaceAll("W", `${width}`).replaceAll("#", INTEGER_LETTERS[width])),
  );
}

const HALVES = { f16: "X", bf16: "Y", f16x2: "x", bf16x2: "y" };

/** `T` stands for each 16-bit float type, and `#` for its letter. */
function halves(pattern: string, types = Object.keys(HALVES)): string[] {
  return types.flatMap((type) => forms(pattern.replaceAll("T", type).replaceAll("#", HALVES[type])));
}

const CONVERTIBLE = { u8: "r", s8: "r", u16: "h", s16: "h", u32: "r", s32: "r", u64: "l", s64: "l" };
const eachInteger = (make: (type: string, letter: string) => string[]) =>
  Object.entries(CONVERTIBLE).flatMap(([type, letter]) => make(type, letter));

export const EXACT_FORMS: Record<string, string[]> = {
  "integer arithmetic": [
    ...widths("(add|sub|mul.lo|mul.hi|min|max).(u|s)W #=##"),
    ...widths("(mad.lo|mad.hi|sad).(u|s)W #=###"),
    ...widths("(neg|abs).sW #=#"),
    ...widths("or.bW %#2, %#2, 2; (div|rem).(u|s)W %#0, %#1, %#2;"),
    ...forms("mul.wide.(u|s)(16 r=hh|32 l=rr)"),
    ...forms("mad.wide.(u|s)(16 r=hhr|32 l=rrl)"),
    ...forms("(add.sat|sub.sat|min.relu|max.relu).s32 r=rr"),
    ...forms("(add|min|max).(u|s)16x2 r=rr"),
    ...forms("mul24.(lo|hi).(u|s)32 r=rr"),
    ...forms("(mad24.lo.s32|mad24.hi.u32|mad.hi.sat.s32) r=rrr"),
    ...forms("(dp4a|dp2a.lo|dp2a.hi).(u32.u32|u32.s32|s32.s32) r=rrr"),
    ...widths("add.cc.uW %#0, %#1, %#2; addc.cc.uW %#0, %#0, %#3; addc.uW %#0, %#0, 0;", [32, 64]),
    ...widths("sub.cc.uW %#0, %#1, %#2; subc.cc.uW %#0, %#0, %#3; subc.uW %#0, %#0, 0;", [32, 64]),
    ...widths("mad.lo.cc.uW %#0, %#1, %#2, %#3; madc.hi.uW %#0, %#1, %#2, %#0;", [32, 64]),
  ],
  bits: [
    ...widths("(and|or|xor).bW #=##"),
    ...widths("(not|cnot).bW #=#"),
    ...widths("(shl.b|shr.u|shr.s)W #=#(c|r)"),
    ...widths("(popc.b|clz.b|bfind.u|bfind.s|bfind.shiftamt.u)W r=#", [32, 64]),
    ...widths("brev.bW #=#", [32, 64]),
    ...widths("bfe.(u|s)W #=#cc", [32, 64]),
    ...widths("bfi.bW #=##cc", [32, 64]),
    ...forms("shf.(l|r).(wrap|clamp).b32 r=rrc"),
    ...forms("bmsk.(wrap|clamp).b32 r=cc"),
    ...forms("szext.(wrap|clamp).(u|s)32 r=rc"),
    ...forms("prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16) r=rrr"),
    ...forms("lop3.b32 %r0, %r1, %r2, %r3, (0x96|0xe8|0x1b);"),
    ...forms("and.b32 %c2, %c2, 31; fns.b32 %r0, %r1, %c2, (0|1|3|-2);"),
    ...forms("(and|or|xor).pred p=pp"),
    "mov.b32 %r0, {%h1, %h2};",
    "mov.b64 %l0, {%h1, %h2, %h3, %h4};",
    "mov.b64 {_, _, %h0, _}, %l1;",
    "mov.b64 {_, %r0}, %l1;",
  ],
  comparisons: [
    ...widths("setp.(eq|ne|lt|ge).(u|s)W p=##"),
    ...forms("setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan).(f32 p=ff|f64 p=dd)"),
    ...halves("setp.(ne|lt|geu).T p=##", ["f16", "bf16"]),
    ...halves("setp.lt.T %p5|%p0, %#1, %#2;", ["f16x2", "bf16x2"]),
    "setp.gt.xor.s32 %p5|%p0, %r1, %r2, !%p3;",
    ...forms("setp.lt.(and|or).u32 p=rrp"),
    "setp.eq.ftz.f32 p=ff",
    ...forms("set.le.(u32.s32 r=rr|f32.f32 f=ff|f16x2.f16x2 x=xx|u32.bf16x2 r=yy)"),
    ...widths("selp.bW #=##p"),
    ...forms("slct.b32.(s32 r=rrr|f32 r=rrf)"),
    ...forms("testp.(finite|infinite|number|notanumber|normal|subnormal).(f32 p=f|f64 p=d)"),
  ],
  floats: [
    ...forms("(add|sub|mul).(rn|rz|rm|rp)(|.ftz).f32 f=ff"),
    ...forms("div.(rn|rz|rm|rp).f32 f=ff"),
    ...forms("fma.(rn|rz|rm|rp)(|.ftz).f32 f=fff"),
    ...forms("(sqrt|rcp).(rn|rz|rm|rp).(f32 f=f|f64 d=d)"),
    ...forms("(add|sub|mul|div).(rn|rz|rm|rp).f64 d=dd"),
    ...forms("fma.(rn|rz|rm|rp).f64 d=ddd"),
    ...forms("(add.rn.sat|div.rn.ftz|min|max|min.NaN|max.ftz|max.xorsign.abs|copysign).f32 f=ff"),
    ...forms("(min|max|copysign).f64 d=dd"),
    ...forms("(neg|abs)(.f32 f=f|.ftz.f32 f=f|.f64 d=d)"),
    ...halves("(add.rn|sub.rn|mul.rn|min|max|max.NaN).T #=##"),
    ...halves("fma.rn(|.relu).T #=###"),
    ...halves("(neg|abs).T #=#"),
    ...halves("(add.rn.sat|mul.rn.ftz).T #=##", ["f16", "f16x2"]),
  ],
  conversions: [
    ...eachInteger((to, a) => eachInteger((from, b) => [`cvt.${to}.${from} ${a}=${b}`])),
    ...forms(
      "cvt.sat.(u8.s32 r=r|s8.s32 r=r|s16.u32 h=r|u32.s32 r=r|s32.s64 r=l|u64.s32 l=r|s64.u64 l=l|u16.u64 h=l)",
    ),
    ...eachInteger((to, a) => forms(`cvt.(rni|rzi).${to}.(f32 ${a}=f|f64 ${a}=d|f16 ${a}=X)`)),
    ...forms("cvt.(rmi|rpi).s32.(f32 r=f|bf16 r=Y)"),
    ...eachInteger((from, b) => forms(`cvt.rn.(f32.${from} f|f64.${from} d|f16.${from} X)=${b}`)),
    ...forms("cvt.(rz|rm|rp).(f32.s32 f=r|f32.u64 f=l|f64.s64 d=l|f32.f64 f=d|f16.f32 X=f)"),
    ...forms("cvt.rn.(f32.f64 f=d|f16.f64 X=d|bf16.f64 Y=d|bf16.s32 Y=r|bf16.f16 Y=X|f16.bf16 X=Y)"),
    ...forms("cvt.(rni|rzi|rmi|rpi).(f32.f32 f=f|f64.f64 d=d|f16.f16 X=X)"),
    ...forms("cvt.(f32.f16 f=X|f32.bf16 f=Y|f64.f32 d=f|f64.f16 d=X|ftz.f32.f32 f=f|sat.f32.f32 f=f)"),
    ...forms("cvt.(rn|rz)(|.relu|.satfinite).(f16.f32 X=f|bf16.f32 Y=f|f16x2.f32 x=ff|bf16x2.f32 y=ff)"),
    ...forms("cvt.(rna|rn|rz).tf32.f32 f=f"),
    ...forms("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).(f32 h=ff|f16x2 h=x)"),
    ...forms("cvt.rn.f16x2.(e4m3x2|e5m2x2) x=h"),
    ...forms("cvt.pack.sat.(u16.s32 r=rr|s8.s32.b32 r=rrr|u4.s32.b32 r=ccr)"),
  ],
  collectives: [
    ...forms("shfl.sync.(up|down|bfly|idx).b32 %r0, %r1, %c2, (0|31|0x1800|0x181f), -1;"),
    "shfl.sync.down.b32 %r5|%p0, %r1, %c2, 0x101f, -1;",
    ...forms("setp.gt.u32 %p5, %c1, (0|2|80); vote.sync.(all|any|uni).pred %p0, %p5, -1;"),
    "vote.sync.ballot.b32 %r0, !%p1, -1;",
    ...forms("match.(any|all).sync.(b32 %r0, %c1|b64 %r0, %l1), -1;"),
    ...forms("redux.sync.(add.s32|min.s32|max.u32|and.b32|or.b32|xor.b32) %r0, %r1, -1;"),
    "elect.sync %r0|%p5, -1;",
    "movmatrix.sync.aligned.m8n8.trans.b16 r=r",
    ...forms("mov.u32 %r0, %(laneid|lanemask_lt|lanemask_le|lanemask_gt|lanemask_ge|ntid.x|nctaid.x);"),
  ],
  atomics: [
    ...[
      "add.u32 r",
      "min.s32 r",
      "max.u32 r",
      "inc.u32 c",
      "dec.u32 c",
      "and.b32 r",
      "xor.b64 l",
      "exch.b32 r",
      "add.u64 l",
      "min.s64 l",
      "max.u64 l",
      "add.f32 f",
      "add.f64 d",
      "add.noftz.f16 X",
      "add.noftz.bf16 Y",
      "add.noftz.f16x2 x",
      "add.noftz.bf16x2 y",
    ].map((form) => {
      const [opcode, letter] = form.split(" ");
      const type = `b${opcode.includes("x2") ? 32 : opcode.slice(-2)}`;
      return `st.global.${type} [%cell], %${letter}1; atom.global.${opcode} %${letter}5, [%cell], %${letter}2; ld.volatile.global.${type} %${letter}0, [%cell];`;
    }),
    "st.global.b32 [%cell], %c1; atom.global.cas.b32 %r5, [%cell], %c2, %r3; atom.global.add.u32 %r0, [%cell], %r5;",
    ...forms(
      "st.global.b64 [%cell], %l1; ld.volatile.global.(s8 %r0|u8 %h0|s16 %l0|u32 %l0|s32 %l0), [%cell+4];",
    ),
  ],
};

/** The hardware's result may differ from the exact one by this much, relative to the larger of it and 1. */
export const APPROXIMATE_FORMS: Record<string, number> = {
  "ex2.approx.ftz.f32 f=f": 2 ** -21,
  "lg2.approx.f32 f=f": 2 ** -21,
  "rcp.approx.f32 f=f": 2 ** -22,
  "sqrt.approx.f32 f=f": 2 ** -22,
  "rsqrt.approx.f32 f=f": 2 ** -22,
  "div.full.f32 f=ff": 2 ** -21,
  "tanh.approx.f32 f=f": 2 ** -10,
};
