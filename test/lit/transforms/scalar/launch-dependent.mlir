// RUN: tile-opt %s --split-input-file --target=sm_90a --launch-dependent | FileCheck %s
// RUN: tile-opt %s --split-input-file --target=sm_80 --launch-dependent | FileCheck %s --check-prefix=AMPERE

// CHECK:       launch.kernel @changed_kernel({{.*}}) dependent
// CHECK-LABEL: func.func @changed_kernel(
// CHECK-NEXT:    ptx.griddepcontrol action(wait)
// CHECK-NEXT:    ptx.griddepcontrol action(launch_dependents)
// CHECK-NEXT:    ptx.ld[%{{.+}}] space(global) : i32
// AMPERE-NOT:  ) dependent
func.func @changed(%X: memref<128xi32> {launch.read_only}) attributes {launch.host} {
  %c1 = arith.constant 1 : index
  %address = launch.address %X align(4) : i64
  launch.kernel @changed_kernel(%address) blocks(%c1)
  return
}
func.func @changed_kernel(%address: i64) attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %0 = ptx.ld[%address] space(global) nc : i32
  return
}

// -----

// A kernel that places its own wait keeps it there.
// CHECK-LABEL: func.func @left_alone(
// CHECK-NEXT:    ptx.special
// CHECK-NEXT:    ptx.griddepcontrol action(wait)
func.func @left_alone() attributes {ptx.kernel, ptx.threads = 32 : i64} {
  %0 = ptx.special register(tid.x) : i32
  ptx.griddepcontrol action(wait)
  return
}
