// RUN: not tile-opt %s --split-input-file --verify-diagnostics -o %t 2>&1 | FileCheck %s --implicit-check-not=error:

// expected-error-re @below {{use of {{[a-z]+}} SSA value}}
func.func @met() { return %missing : i32 }

// -----

// CHECK: verify-diagnostics.mlir:[[@LINE+1]]:{{[0-9]+}}: error: unexpected error: use of undeclared
func.func @unexpected() { return %missing : i32 }

// -----

// CHECK: verify-diagnostics.mlir:[[@LINE+1]]:4: error: expected remark "nothing" was not produced
// expected-remark @+1 {{nothing}}
func.func @fine() { return }
