// RUN: tile-opt %{examples}/gemm.mlir --tile-schedule=target=sm_90a | FileCheck %s --check-prefix=HOPPER
// RUN: tile-opt %{examples}/gemm.mlir --tile-schedule=target=sm_80 | FileCheck %s --check-prefix=AMPERE
// RUN: tile-opt %{examples}/attention.mlir --tile-schedule=target=sm_90a | FileCheck %s --check-prefix=TWO
// RUN: tile-opt %{examples}/attention.mlir --tile-schedule=target=sm_100a | FileCheck %s --check-prefix=TMEM

// HOPPER:      tile.multiprocessors
// HOPPER:      warps(12) cluster(2)
// HOPPER:      %[[A:.+]] = tile.alloc : !tile.shared<4x128x64xbf16>
// HOPPER:      %[[FULL:.+]] = mbarrier.alloc count(1) cluster
// HOPPER:      %[[EMPTY:.+]] = mbarrier.alloc count(16) cluster
// HOPPER:      tile.role warps(0 to 8) registers(232)
// HOPPER:      mbarrier.wait %[[FULL]][%[[SLOT:[a-z0-9_]+]]]
// HOPPER-NEXT: nvgpu.wgmma %[[A]][%[[SLOT]]]
// HOPPER-NEXT: nvgpu.wgmma_wait pending(1)
// HOPPER-NOT:  [%[[SLOT]]]
// HOPPER:      nvgpu.wgmma_wait pending(0)
// HOPPER:      tile.role warps(8 to 9) registers(40)
// HOPPER:      mbarrier.wait %[[EMPTY]]
// HOPPER-NEXT: mbarrier.arrive %[[FULL]]{{.*}} expect(49152)
// HOPPER:      nvgpu.tma_load %B{{.*}}[128, 64] to {{.*}} multicast(3)
// HOPPER:      tile.role warps(9 to 10)
// HOPPER:      nvgpu.tma_store

// AMPERE:      tile.alloc : !tile.shared<3x128x64xbf16>
// AMPERE:      nvgpu.cp_async_wait pending(1)
// AMPERE:      scf.if
// AMPERE:      nvgpu.cp_async %A
// AMPERE:      nvgpu.cp_async_commit
// AMPERE-COUNT-4: nvgpu.mma_sync
// AMPERE:      nvgpu.cp_async_wait pending(0)

// The first iteration is peeled. The loop after it has no mask, and overlaps its two products.
// TWO:         nvgpu.wgmma_wait pending(0)
// TWO:         scf.for
// TWO:         %[[SCORES:.+]] = nvgpu.wgmma %q
// TWO:         %[[SUM:.+]] = nvgpu.wgmma %{{.+}}, %v
// TWO-NEXT:    nvgpu.wgmma_wait pending(1) %[[SCORES]]
// TWO-NOT:     tile.iota
// TWO:         math.fma
// TWO-NEXT:    math.exp2
// TWO:         tile.reduce add %{{.+}} dim(1) : tensor<128x8xf32>
// TWO:         nvgpu.wgmma_wait pending(0) %[[SUM]]
// TWO:         scf.for
// TWO:         tile.iota

// TMEM-DAG:    %[[P:.+]] = tmem.alloc : !tmem.buffer<{{(2x)?}}128x128xbf16>
// TMEM-DAG:    tcgen05.mma %q
// TMEM-DAG:    tcgen05.mma %[[P]]
