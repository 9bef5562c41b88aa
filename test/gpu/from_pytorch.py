"""Calls the emitted modules `gemm` and `attention`, which launchers.gpu.test.ts puts on the path."""

import threading
import unittest

import torch
import torch.nn.functional as F
from attention import attention
from gemm import gemm, register_ops


def normal(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


class Gemm:
    def __init__(self, m, n, k):
        self.inputs = [normal(m, k), normal(n, k)]
        self.output = torch.full((m, n), torch.nan, device="cuda", dtype=torch.bfloat16)

    def run(self):
        gemm(*self.inputs, self.output)

    def check(self):
        a, b = (x.float() for x in self.inputs)
        torch.testing.assert_close(self.output.float(), a @ b.T, rtol=2**-7, atol=0.02)


class Attention:
    def __init__(self, *shape):
        self.inputs = [normal(*shape, 128) for _ in range(3)]
        self.output = torch.full_like(self.inputs[0], torch.nan)

    def run(self):
        attention(*self.inputs, self.output, 128**-0.5)

    def check(self):
        expected = F.scaled_dot_product_attention(*(x.float() for x in self.inputs), is_causal=True)
        torch.testing.assert_close(self.output.float(), expected, rtol=2**-7, atol=0.01)


def problems():
    products = [Gemm(1024, 1024, 1024), Gemm(1000, 2056, 520), Gemm(1, 8, 8), Gemm(5, 8, 0)]
    return [*products, Attention(2, 4, 1024), Attention(1, 3, 333), Attention(1, 1, 1)]


class Launcher(unittest.TestCase):
    def test_four_streams_and_threads(self):
        work = [problems() for _ in range(4)]
        torch.cuda.synchronize()

        def run_on_new_stream(batch):
            with torch.cuda.stream(torch.cuda.Stream()):
                # A launch on any other stream would overtake the sleep, and so the change of inputs.
                torch.cuda._sleep(50_000_000)
                for problem in batch:
                    problem.inputs[0].neg_()
                    problem.run()

        threads = [threading.Thread(target=run_on_new_stream, args=(batch,)) for batch in work]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        torch.cuda.synchronize()
        for batch in work:
            for problem in batch:
                problem.check()

    def test_cuda_graph(self):
        batch, graph = problems(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for problem in batch:
                problem.run()
        for _ in range(2):
            for problem in batch:
                problem.inputs[0].normal_()
            graph.replay()
            for problem in batch:
                problem.check()

    def test_torch_compile(self):
        register_ops("tiles")

        @torch.compile(fullgraph=True, backend="aot_eager")
        def doubled_product(a, b):
            c = a.new_empty(a.shape[0], b.shape[0])
            torch.ops.tiles.gemm(a, b, c)
            return c * 2

        problem = Gemm(200, 264, 72)
        problem.output = doubled_product(*problem.inputs) / 2
        problem.check()

    def test_wrong_arguments(self):
        a, b, c = normal(16, 16), normal(16, 16), normal(16, 16)
        for arguments, message in [
            ((a.half(), b, c), "'A' must have dtype torch.bfloat16"),
            ((a, b[0], c), "'B' must have rank 2"),
            ((a, b.cpu(), c), "'B' must be on cuda:0"),
            ((a.cpu(), b, c), "'A' must be on a CUDA device"),
            ((a, b.T, c), "'B' must have stride 16 on axis 0"),
            ((a, b, normal(257)[1:].view(16, 16)), "'C' must be aligned to 16 bytes"),
            ((a, b, a), "'C' is written, so it may not overlap argument 'A'"),
            ((a, b, None), "'C' must be a tensor"),
        ]:
            with self.assertRaisesRegex((TypeError, ValueError), message):
                gemm(*arguments)


if __name__ == "__main__":
    unittest.main()
