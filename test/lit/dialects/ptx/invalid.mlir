// RUN: tile-opt %s --split-input-file --verify-diagnostics --target=sm_80

func.func @global_address(%s: i32) {
  // expected-error @+1 {{needs a global address to be i64, but got i32}}
  %v = ptx.ld[%s] space(global) : f32
  return
}

// -----

func.func @three_values(%p: i64, %x: f32) {
  // expected-error @+1 {{needs 1 or 2 or 4 values, but has 3}}
  ptx.st[%p] space(global) values(%x, %x, %x)
  return
}

// -----

func.func @float_maximum(%p: i64, %x: f32) {
  // expected-error @+1 {{cannot max f32, only s32, u32, s64, u64}}
  ptx.red[%p] space(global) kind(max) type(f32) values(%x)
  return
}

// -----

func.func @short_accumulator(%d: i64, %x: f32, %p: i1) {
  // expected-error @+1 {{needs 8 accumulator registers, but has 2}}
  %r:2 = ptx.wgmma b(%d) accumulate(%p) n(16) aType(f16) bType(f16) dType(f32) c(%x, %x) a(%d)
  return
}

// -----

func.func @partial_word(%h: f16) {
  // expected-error @+1 {{needs two or more parts that fill i32, but has (f16)}}
  %w = ptx.pack parts(%h) : i32
  return
}

// -----

func.func @missing_feature(%s: i32) attributes {ptx.kernel, ptx.threads = 32} {
  // expected-error @+1 {{needs stmatrix, which sm_80 lacks; targets that have it: sm_90a, sm_100f, sm_100a, sm_103a, sm_110a, sm_120, sm_120a, sm_121a}}
  ptx.stmatrix[%s] values(%s)
  return
}

// -----

func.func @fp8(%p: i64, %w: i32, %x: f32) attributes {ptx.kernel, ptx.threads = 32} {
  // expected-error @+1 {{needs fp8, which sm_80 lacks}}
  %d:4 = ptx.mma k(32) aType(e4m3) bType(e4m3) dType(f32) a(%w, %w, %w, %w) b(%w, %w) c(%x, %x, %x, %x) : f32, f32, f32, f32
  ptx.st[%p] space(global) values(%d#0)
  return
}

// -----

func.func @wide_integer(%p: i64) attributes {ptx.kernel, ptx.threads = 32} {
  // expected-error @+1 {{computes i128, but integers in a kernel have at most 64 bits}}
  %wide = arith.extui %p : i64 to i128
  %square = arith.muli %wide, %wide : i128
  %low = arith.trunci %square : i128 to i64
  ptx.st[%p] space(global) values(%low)
  return
}

// -----

// expected-error @+1 {{needs 'ptx.threads' to be an integer from 1 to 1024, but got 2048}}
func.func @too_many_threads() attributes {ptx.kernel, ptx.threads = 2048} {
  return
}
