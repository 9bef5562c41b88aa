// Each op of arith, math, func, cf, scf, ub and memref, in each of its spellings.

func.func @integers(%a: i32, %b: i32, %v: vector<4xi64>, %t: tensor<?x2xindex>, %m: memref<4xi32>) {
  %addi = arith.addi %a, %b : i32
  %subi = arith.subi %a, %b : i32
  %muli = arith.muli %a, %b : i32
  %divsi = arith.divsi %a, %b : i32
  %divui = arith.divui %a, %b : i32
  %ceildivsi = arith.ceildivsi %a, %b : i32
  %ceildivui = arith.ceildivui %a, %b : i32
  %floordivsi = arith.floordivsi %a, %b : i32
  %remsi = arith.remsi %a, %b : i32
  %remui = arith.remui %a, %b : i32
  %andi = arith.andi %a, %b : i32
  %ori = arith.ori %a, %b : i32
  %xori = arith.xori %a, %b : i32
  %shli = arith.shli %a, %b : i32
  %shrsi = arith.shrsi %a, %b : i32
  %shrui = arith.shrui %a, %b : i32
  %maxsi = arith.maxsi %a, %b : i32
  %minsi = arith.minsi %a, %b : i32
  %maxui = arith.maxui %a, %b : i32
  %minui = arith.minui %a, %b : i32
  %absi = math.absi %v : vector<4xi64>
  %ctlz = math.ctlz %v : vector<4xi64>
  %cttz = math.cttz %v : vector<4xi64>
  %ctpop = math.ctpop %v : vector<4xi64>
  %ipowi = math.ipowi %a, %b : i32
  %flags = arith.addi %t, %t overflow<nuw, nsw> {note = "kept"} : tensor<?x2xindex>
  %exact = arith.shrui %v, %v exact : vector<4xi64>
  %sum, %carry = arith.addui_extended %v, %v : vector<4xi64>, vector<4xi1>
  %low, %high = arith.mulsi_extended %a, %b : i32
  %wide:2 = arith.mului_extended %a, %b : i32
  %less = arith.cmpi ult, %wide#0, %wide#1 : i32
  %quoted = arith.cmpi "sge", %v, %v : vector<4xi64>
  %one = arith.select %less, %v, %v : vector<4xi64>
  %each = arith.select %quoted, %v, %v : vector<4xi1>, vector<4xi64>
  %extsi = arith.extsi %a : i32 to i64
  %extui = arith.extui %less : i1 to i8
  %trunci = arith.trunci %v overflow<nsw> : vector<4xi64> to vector<4xi8>
  %index = arith.index_cast %m : memref<4xi32> to memref<4xindex>
  %indexui = arith.index_castui %t : tensor<?x2xindex> to tensor<?x2xi16>
  %sitofp = arith.sitofp %a : i32 to bf16
  %uitofp = arith.uitofp %a : i32 to f64
  %bits = arith.bitcast %a : i32 to f32
  return
}

func.func @floats(%x: f32, %y: f32, %t: tensor<8xf16>, %s: f8E8M0FNU, %n: i32) {
  %addf = arith.addf %x, %y : f32
  %subf = arith.subf %x, %y : f32
  %mulf = arith.mulf %x, %y : f32
  %divf = arith.divf %x, %y : f32
  %remf = arith.remf %x, %y : f32
  %maximumf = arith.maximumf %x, %y : f32
  %minimumf = arith.minimumf %x, %y : f32
  %maxnumf = arith.maxnumf %x, %y : f32
  %minnumf = arith.minnumf %x, %y : f32
  %atan2 = math.atan2 %x, %y fastmath<nnan,afn> : f32
  %copysign = math.copysign %x, %y fastmath<nnan,afn> : f32
  %powf = math.powf %x, %y fastmath<nnan,afn> : f32
  %absf = math.absf %t : tensor<8xf16>
  %acos = math.acos %t : tensor<8xf16>
  %acosh = math.acosh %t : tensor<8xf16>
  %asin = math.asin %t : tensor<8xf16>
  %asinh = math.asinh %t : tensor<8xf16>
  %atan = math.atan %t : tensor<8xf16>
  %atanh = math.atanh %t : tensor<8xf16>
  %cbrt = math.cbrt %t : tensor<8xf16>
  %ceil = math.ceil %t : tensor<8xf16>
  %cos = math.cos %t : tensor<8xf16>
  %cosh = math.cosh %t : tensor<8xf16>
  %erf = math.erf %t : tensor<8xf16>
  %erfc = math.erfc %t : tensor<8xf16>
  %exp = math.exp %t : tensor<8xf16>
  %exp2 = math.exp2 %t : tensor<8xf16>
  %expm1 = math.expm1 %t : tensor<8xf16>
  %floor = math.floor %t : tensor<8xf16>
  %log = math.log %t : tensor<8xf16>
  %log10 = math.log10 %t : tensor<8xf16>
  %log1p = math.log1p %t : tensor<8xf16>
  %log2 = math.log2 %t : tensor<8xf16>
  %round = math.round %t : tensor<8xf16>
  %roundeven = math.roundeven %t : tensor<8xf16>
  %rsqrt = math.rsqrt %t : tensor<8xf16>
  %sin = math.sin %t : tensor<8xf16>
  %sinh = math.sinh %t : tensor<8xf16>
  %sqrt = math.sqrt %t : tensor<8xf16>
  %tan = math.tan %t : tensor<8xf16>
  %tanh = math.tanh %t : tensor<8xf16>
  %trunc = math.trunc %t : tensor<8xf16>
  %isfinite = math.isfinite %t : tensor<8xf16>
  %isinf = math.isinf %t : tensor<8xf16>
  %isnan = math.isnan %t : tensor<8xf16>
  %isnormal = math.isnormal %t : tensor<8xf16>
  %class = math.isnan %x {fastmath = #arith.fastmath<ninf>} : f32
  %negf = arith.negf %x fastmath<fast> : f32
  %fma = math.fma %x, %y, %x fastmath<none> : f32
  %clampf = math.clampf %x to [%y, %x] : f32
  %both:2 = math.sincos %x : f32
  %fpowi = math.fpowi %x, %n : f32, i32
  %cmpf = arith.cmpf uno, %t, %t fastmath<nsz> : tensor<8xf16>
  %always = arith.cmpf true, %x, %y : f32
  %extf = arith.extf %t fastmath<none> : tensor<8xf16> to tensor<8xf64>
  %truncf = arith.truncf %x : f32 to f8E5M2
  %down = arith.truncf %x toward_zero fastmath<contract> : f32 to f16
  %packed = arith.scaling_truncf %x, %s upward : f32, f8E8M0FNU to f4E2M1FN
  %unpacked = arith.scaling_extf %packed, %s : f4E2M1FN, f8E8M0FNU to f32
  %fptosi = arith.fptosi %x : f32 to i8
  %fptoui = arith.fptoui %x : f32 to i64
  return
}

func.func @constants() {
  %true = arith.constant true
  %byte = arith.constant 255 : i8
  %huge = arith.constant -170141183460469231731687303715884105728 : i128
  %nan = arith.constant {payload} 0xFFC00123 : f32
  %tenth = arith.constant 0.1 : f16
  %third = arith.constant 0.333333333333333333 : f64
  %matrix = arith.constant dense<[[1.0, -0.0], [1.0e-40, 3.0e38]]> : tensor<2x2xf32>
  %complex = arith.constant dense<[(1, 2), (3, 4)]> : tensor<2xcomplex<i8>>
  %hex = arith.constant dense<"0x0100FFFF"> : vector<2xi16>
  %empty = arith.constant dense<> : tensor<0xi32>
  return
}

func.func private @declared(i32 {other.hint = 1}, () -> ()) -> (f32 {other.unit}, i1) attributes {no_inline}

func.func nested @"odd name"(%f: () -> (), %n: i32 {other.range = [0, 9]}) -> ((i32, () -> ()) -> (f32, i1)) {
  %direct:2 = call @declared(%n, %f) {no_inline} : (i32, () -> ()) -> (f32, i1)
  %callee = constant @declared : (i32, () -> ()) -> (f32, i1)
  %indirect:2 = func.call_indirect %callee(%n, %f) : (i32, () -> ()) -> (f32, i1)
  return %callee : (i32, () -> ()) -> (f32, i1)
}

func.func @branches(%c: i1, %n: i8) -> i8 {
  cf.assert %c, "tab\t and \"quote\""
  cf.br ^define
^use(%passed: i8):
  %sum = arith.addi %later, %passed : i8
  cf.switch %sum : i8, [
    default: ^exit(%n : i8),
    -1: ^use(%sum : i8),
    7: ^define
  ]
^define:
  %later = arith.constant 1 : i8
  cf.cond_br %c weights([9, 1]), ^use(%later : i8), ^only
^only:
  cf.switch %n : i8, [default: ^exit(%later : i8)]
^exit(%result: i8):
  return %result : i8
}

func.func @structured(%c: i1, %n: index, %w: i16, %x: f32) {
  %buffer = memref.alloc(%n) {alignment = 64} : memref<?x4xf32>
  %extent = memref.dim %buffer, %n : memref<?x4xf32>
  scf.for %i = %n to %extent step %n {
    %element = memref.load %buffer[%i, %i] : memref<?x4xf32>
    scf.if %c {
      memref.store %element, %buffer[%n, %i] : memref<?x4xf32>
    } {other.likely}
  } {tile.stages = 2}
  %carried:2 = scf.for unsigned %i = %w to %w step %w iter_args(%p = %x, %q = %c) -> (f32, i1) : i16 {
    %picked = scf.if %q -> f32 {
      scf.yield %p : f32
    } else {
      scf.yield {other.mark} %x : f32
    }
    scf.yield %picked, %q : f32, i1
  }
  %last = scf.while (%p = %c, %q = %x) : (i1, f32) -> f32 {
    scf.condition(%p) %q : f32
  } do {
  ^body(%q: f32):
    scf.yield %c, %q : i1, f32
  } attributes {other.mark}
  scf.while : () -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  %chosen = scf.index_switch %n -> f32
  case -2 {
    scf.yield %x : f32
  }
  default {
    scf.yield %last : f32
  }
  scf.index_switch %n
  default {
  }
  %once = scf.execute_region -> f32 no_inline {
    cf.br ^done
  ^done:
    scf.yield %x : f32
  } {other.mark}
  %cast:2 = builtin.unrealized_conversion_cast %x, %c : f32, i1 to i32, i8
  memref.dealloc %buffer : memref<?x4xf32>
  return
}

func.func @parallel(%n: index, %x: f32, %t: tensor<?xf32>) {
  %sum, %count = scf.parallel (%i, %j) = (%n, %n) to (%n, %n) step (%n, %n) init (%x, %n) -> (f32, index) {
    scf.reduce(%x, %i : f32, index) {
    ^bb0(%a: f32, %b: f32):
      scf.reduce.return %a : f32
    }, {
    ^bb0(%a: index, %b: index):
      scf.reduce.return %b : index
    }
  } {other.mark}
  scf.parallel (%i) = (%n) to (%n) step (%n) {
  }
  scf.forall (%i, %j) in (%n, 4) {
  }
  %filled = scf.forall (%i) = (2) to (%n) step (%n) shared_outs(%o = %t) -> (tensor<?xf32>) {
    scf.forall.in_parallel {
    }
  } {other.mark}
  %unset = ub.poison : tensor<4xf32>
  ub.unreachable
}
