"""C = A * B^T, for any shapes. Runs on the GPU if there is one, and else on the simulator."""

import torch

import tile_opt as t


@t.jit
def gemm(A: t.Buffer, B: t.Buffer, C: t.Buffer, *, BM: int = 128, BN: int = 256, BK: int = 64) -> None:
    for m, n in t.grid(C.shape, step=(BM, BN), warps=8):
        acc = t.zeros((BM, BN), t.float32)
        for k in range(0, A.shape[1], BK):
            acc += A[m : m + BM, k : k + BK] @ B[n : n + BN, k : k + BK].T
        C[m : m + BM, n : n + BN] = acc


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a, b, c = (
        torch.randn(shape, device=device, dtype=torch.bfloat16)
        for shape in [(200, 136), (264, 136), (200, 264)]
    )
    gemm(a, b, c)
    torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=0.01, atol=0.01)
    print(gemm.explain(a, b, c))
