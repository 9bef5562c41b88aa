name: tile-opt
suffixes: [.mlir, .test]
tools:
  mlir-opt: [mlir-opt-22, /usr/lib/llvm-22/bin/mlir-opt]
  mlir-translate: [mlir-translate-22, /usr/lib/llvm-22/bin/mlir-translate]
  llc: [llc-22, /usr/lib/llvm-22/bin/llc]
substitutions:
  "%{examples}": "%S/../../../../examples"
