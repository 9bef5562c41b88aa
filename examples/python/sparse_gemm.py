"""C = A * B^T for a 2:4 sparse A. Runs on the GPU if there is one, and else on the simulator."""

import torch

import tile_opt as t


@t.jit
def sparse_gemm(
    A: t.Buffer, Positions: t.Buffer, B: t.Buffer, C: t.Buffer, *, BM: int = 256, BN: int = 192, BK: int = 128
) -> None:
    for m, n in t.grid(C.shape, step=(BM, BN), warps=8):
        acc = t.zeros((BM, BN), t.float32)
        for k in range(0, B.shape[1], BK):
            a = A[m : m + BM, k // 2 : k // 2 + BK // 2]
            positions = Positions[m : m + BM, k // 16 : k // 16 + BK // 16]
            acc = t.dot(a, B[n : n + BN, k : k + BK].T, acc, sparse=positions)
        C[m : m + BM, n : n + BN] = acc


def pruned(matrix: torch.Tensor) -> torch.Tensor:
    """Keeps the larger two of each four values."""
    fours = matrix.unflatten(1, (-1, 4))
    return fours.scatter(2, fours.abs().topk(2, largest=False).indices, 0).flatten(1)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    a, b, c = (
        torch.randn(shape, device=device, dtype=torch.bfloat16)
        for shape in [(300, 256), (136, 256), (300, 136)]
    )
    a = pruned(a)
    sparse_gemm(*t.compress_sparse(a), b, c)
    torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=0.01, atol=0.01)
