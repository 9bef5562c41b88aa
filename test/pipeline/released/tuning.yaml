version: 1
winners:
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [1024, 1024], B: [1024, 1024], C: [1024, 1024] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options: { tile-to-llvm.multicast: 1, tile-to-llvm.persistent: false, tile-to-llvm.storer: false }
    gpu: NVIDIA H200
    microseconds: 8.736
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [2048, 2048], B: [2048, 2048], C: [2048, 2048] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 27.62
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [4096, 4096], B: [4096, 4096], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 171.8
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [8192, 8192], B: [8192, 8192], C: [8192, 8192] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 1390
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [4096, 4096], B: [14336, 4096], C: [4096, 14336] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 592.3
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [4096, 14336], B: [4096, 14336], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 583.4
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [128, 8192], B: [8192, 8192], C: [128, 8192] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options:
      {
        tile-to-llvm.multicast: 1,
        tile-to-llvm.persistent: false,
        tile-to-llvm.storer: false,
        tile-to-llvm.evict-first: "0,1,2",
      }
    gpu: NVIDIA H200
    microseconds: 41.76
  - kernel: gemm
    target: sm_90a
    parameters: {}
    shapes: { A: [4000, 4040], B: [4104, 4040], C: [4000, 4104] }
    tuned: { tileN: 208 }
    options: {}
    gpu: NVIDIA H200
    microseconds: 194.3
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [1024, 1024], B: [1024, 1024], C: [1024, 1024] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options:
      {
        tile-to-llvm.multicast: 1,
        tile-to-llvm.persistent: false,
        tile-to-llvm.storer: false,
        tile-to-llvm.evict-first: "0,1,2",
      }
    gpu: NVIDIA H200
    microseconds: 7.168
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [2048, 2048], B: [2048, 2048], C: [2048, 2048] }
    tuned: { tileN: 128, warps: 4 }
    options: { tile-to-llvm.teams: true, tile-to-llvm.multicast: 1 }
    gpu: NVIDIA H200
    microseconds: 17.47
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [4096, 4096], B: [4096, 4096], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 91.9
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [8192, 8192], B: [8192, 8192], C: [8192, 8192] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 701.6
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [4096, 4096], B: [14336, 4096], C: [4096, 14336] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 307
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [4096, 14336], B: [4096, 14336], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 301.6
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN, precision: fast }
    shapes: { A: [128, 8192], B: [8192, 8192], C: [128, 8192] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options:
      {
        tile-to-llvm.multicast: 1,
        tile-to-llvm.persistent: false,
        tile-to-llvm.storer: false,
        tile-to-llvm.evict-first: "0,1,2",
      }
    gpu: NVIDIA H200
    microseconds: 24.1
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [1024, 1024], B: [1024, 1024], C: [1024, 1024] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options: { tile-to-llvm.multicast: 1, tile-to-llvm.persistent: false, tile-to-llvm.storer: false }
    gpu: NVIDIA H200
    microseconds: 7.84
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [2048, 2048], B: [2048, 2048], C: [2048, 2048] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 18.11
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [4096, 4096], B: [4096, 4096], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 98.3
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [8192, 8192], B: [8192, 8192], C: [8192, 8192] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 736
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [4096, 4096], B: [14336, 4096], C: [4096, 14336] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 330.4
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [4096, 14336], B: [4096, 14336], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 319.5
  - kernel: gemm
    target: sm_90a
    parameters: { type: f8E4M3FN }
    shapes: { A: [128, 8192], B: [8192, 8192], C: [128, 8192] }
    tuned: { tileM: 64, tileN: 128, warps: 4 }
    options:
      {
        tile-to-llvm.multicast: 1,
        tile-to-llvm.persistent: false,
        tile-to-llvm.storer: false,
        tile-to-llvm.evict-first: "0,1,2",
      }
    gpu: NVIDIA H200
    microseconds: 25.7
  - kernel: transpose
    target: sm_90a
    parameters: {}
    shapes: { A: [16384, 8192], B: [8192, 16384] }
    tuned: { tileM: 128, tileN: 128, warps: 4 }
    options: {}
    gpu: NVIDIA H200
    microseconds: 140.3
  - kernel: gemm_bias
    target: sm_90a
    parameters: {}
    shapes: { A: [4096, 4096], B: [4096, 4096], bias: [4096], C: [4096, 4096] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 177
  - kernel: attention
    target: sm_90a
    parameters: { dim: 128, causal: true }
    shapes: { Q: [4, 16, 4096, 128], K: [4, 16, 4096, 128], V: [4, 16, 4096, 128], O: [4, 16, 4096, 128] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 429.5
  - kernel: attention
    target: sm_90a
    parameters: { dim: 128, causal: true }
    shapes: { Q: [16, 16, 1024, 128], K: [16, 16, 1024, 128], V: [16, 16, 1024, 128], O: [16, 16, 1024, 128] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 152
  - kernel: attention
    target: sm_90a
    parameters: { dim: 128, causal: false }
    shapes: { Q: [4, 16, 4096, 128], K: [4, 16, 4096, 128], V: [4, 16, 4096, 128], O: [4, 16, 4096, 128] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 788
  - kernel: attention
    target: sm_90a
    parameters: { dim: 128, causal: false }
    shapes: { Q: [16, 16, 1024, 128], K: [16, 16, 1024, 128], V: [16, 16, 1024, 128], O: [16, 16, 1024, 128] }
    tuned: {}
    options: {}
    gpu: NVIDIA H200
    microseconds: 215.8
  - kernel: attention
    target: sm_90a
    parameters: { dim: 64, causal: true }
    shapes: { Q: [4, 32, 4096, 64], K: [4, 32, 4096, 64], V: [4, 32, 4096, 64], O: [4, 32, 4096, 64] }
    tuned: { tileM: 192, warps: 12, tileN: 128 }
    options: {}
    gpu: NVIDIA H200
    microseconds: 574.3
  - kernel: attention
    target: sm_90a
    parameters: { dim: 64, causal: false }
    shapes: { Q: [4, 32, 4096, 64], K: [4, 32, 4096, 64], V: [4, 32, 4096, 64], O: [4, 32, 4096, 64] }
    tuned: { tileM: 192, warps: 12, tileN: 128 }
    options: {}
    gpu: NVIDIA H200
    microseconds: 1044
