// RUN: tile-opt %s --target=sm_90a --emit=ptx | FileCheck %s

// CHECK: .file 1 "{{.*}}emit.mlir"

// An accumulator that is used again afterwards is copied before the fence, and never inside the loop.
// CHECK-LABEL: .entry accumulates(
// CHECK:      ld.param.b32 [[X:%r[0-9]+]], [accumulates$2]
// CHECK:      mov.b32 {{%r[0-9]+}}, [[X]];
// CHECK:      $block1:
// CHECK-NOT:  mov.b32
// CHECK:      .loc 1 [[#@LINE+10]] 12
// CHECK-NEXT: wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{.*}}, 1, 1, 1, 0, 0;
// CHECK-NOT:  mov.b32
// CHECK:      st.global.v4.b32
func.func @accumulates(%p: i64, %n: i32, %x: i32) attributes {ptx.kernel, ptx.threads = 128} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %true = arith.constant true
  %sum:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %c0) -> (i32, i32) : i32 {
    %f:2 = ptx.wgmma_fence registers(%a, %b)
    %d:2 = ptx.wgmma b(%p) accumulate(%true) n(8) aType(f16) bType(f16) dType(f16) c(%f#0, %f#1) a(%p)
    ptx.wgmma_commit
    ptx.wgmma_wait pending(1)
    scf.yield %d#0, %d#1 : i32, i32
  }
  %done:2 = ptx.wgmma_wait pending(0) registers(%sum#0, %sum#1)
  ptx.st[%p] space(global) values(%done#0, %done#1, %x, %x)
  return
}

// CHECK-LABEL: .entry converts_pairs(
// CHECK:      ld.param.b32 [[A:%r[0-9]+]]
// CHECK:      ld.param.b32 [[B:%r[0-9]+]]
// CHECK:      cvt.rn.bf16x2.f32 {{%r[0-9]+}}, [[B]], [[A]];
// CHECK:      cvt.rn.satfinite.e4m3x2.f32 {{%rs[0-9]+}}, [[B]], [[A]];
// CHECK-NOT:  cvt
func.func @converts_pairs(%p: i64, %a: f32, %b: f32) attributes {ptx.kernel, ptx.threads = 32} {
  %a16 = arith.truncf %a : f32 to bf16
  %b16 = arith.truncf %b : f32 to bf16
  %word = ptx.pack parts(%a16, %b16) : i32
  %a8 = arith.truncf %a : f32 to f8E4M3FN
  %b8 = arith.truncf %b : f32 to f8E4M3FN
  %half = ptx.pack parts(%a8, %b8) : i16
  ptx.st[%p] space(global) values(%word)
  ptx.st[%p + 4] space(global) values(%half)
  ptx.st[%p + 6] space(global) values(%half)
  return
}

// CHECK-LABEL: .entry contracts(
// CHECK: mul.rn.f32
// CHECK: mul.f32
// CHECK: add.f32
func.func @contracts(%p: i64, %a: f32) attributes {ptx.kernel, ptx.threads = 32} {
  %exact = arith.mulf %a, %a : f32
  %free = arith.mulf %exact, %a fastmath<contract> : f32
  %sum = arith.addf %free, %a fastmath<contract> : f32
  ptx.st[%p] space(global) values(%sum)
  return
}

// Instructions that a warp executes together are neither merged nor moved.
// CHECK-LABEL: .entry $31$20$c3$a9(
// CHECK-COUNT-2: elect.sync
func.func @"1 é"(%p: i64) attributes {ptx.kernel, ptx.threads = 32} {
  %first = ptx.elect : i1
  %second = ptx.elect : i1
  ptx.trap if %first
  ptx.trap if %second
  return
}

// CHECK-LABEL: .entry far_offset(
// CHECK:      add.s64 [[FAR:%rd[0-9]+]], {{%rd[0-9]+}}, 2147483653;
// CHECK-NEXT: ld.global.b8 {{%rs[0-9]+}}, {{\[}}[[FAR]]];
func.func @far_offset(%p: i64) attributes {ptx.kernel, ptx.threads = 32} {
  %x = ptx.ld[%p + 2147483653] space(global) : i8
  ptx.st[%p] space(global) values(%x)
  return
}
