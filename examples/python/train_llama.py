"""Trains a Llama-shaped model of 1.2 billion parameters on tile_opt.ops, from random weights.

python train_llama.py                   50 steps on the GPU
python train_llama.py --compare         the same on PyTorch's ops too, eager and compiled
torchrun --nproc-per-node 8 train_llama.py
python train_llama.py --tiny --steps 3  a toy, which the simulator can run without a GPU
"""

import argparse
import os
import statistics
import time
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tile_opt import ops


@dataclass(frozen=True)
class Config:
    layers: int = 16
    heads: int = 32
    key_heads: int = 8
    head_dim: int = 64
    hidden: int = 8192
    vocabulary: int = 128256
    batch: int = 4
    length: int = 2048
    learning_rate: float = 1.5e-4
    # Without these the first steps overshoot, and two runs that differ only in rounding drift apart.
    warmup_steps: int = 20

    @property
    def dim(self) -> int:
        return self.heads * self.head_dim


TINY = Config(1, 2, 1, 32, hidden=32, vocabulary=40, batch=1, length=12, learning_rate=1e-2, warmup_steps=1)


class TorchOps:
    """The same functions in plain PyTorch."""

    linear = staticmethod(F.linear)
    cross_entropy = staticmethod(F.cross_entropy)
    rms_norm = staticmethod(F.rms_norm)
    scaled_dot_product_attention = staticmethod(F.scaled_dot_product_attention)

    @staticmethod
    def swiglu(both: Tensor) -> Tensor:
        gate, up = both.chunk(2, -1)
        return F.silu(gate) * up

    @staticmethod
    def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = x.chunk(2, -1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) * 0.02)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = [config.heads, config.key_heads, config.key_heads]
        self.attention_norm, self.mlp_norm = (nn.Parameter(torch.ones(config.dim)) for _ in range(2))
        self.qkv = matrix(sum(self.heads) * config.head_dim, config.dim)
        self.out = matrix(config.dim, config.dim)
        self.gate_up = matrix(2 * config.hidden, config.dim)
        self.down = matrix(config.dim, config.hidden)

    def forward(self, f: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = f.linear(f.rms_norm(x, x.shape[-1:], self.attention_norm, 1e-5), self.qkv)
        q, k, v = (
            part.transpose(1, 2) for part in qkv.unflatten(-1, (sum(self.heads), -1)).split(self.heads, 2)
        )
        q, k = f.rope(q, cos, sin), f.rope(k, cos, sin)
        attended = f.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + f.linear(attended.transpose(1, 2).flatten(2), self.out)
        hidden = f.swiglu(f.linear(f.rms_norm(x, x.shape[-1:], self.mlp_norm, 1e-5), self.gate_up))
        return x + f.linear(hidden, self.down)


class Llama(nn.Module):  # type: ignore[misc]
    """`functions` is tile_opt.ops or TorchOps."""

    def __init__(self, config: Config, functions: Any) -> None:
        super().__init__()
        self.functions = functions
        self.embedding = matrix(config.vocabulary, config.dim)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.Parameter(torch.ones(config.dim))
        frequencies = 500_000 ** -(torch.arange(0, config.head_dim, 2) / config.head_dim)
        angles = torch.arange(config.length)[:, None] * frequencies
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens: Tensor) -> Tensor:
        f = self.functions
        x = F.embedding(tokens[:, :-1], self.embedding)
        for block in self.blocks:
            x = block(f, x, self.cos, self.sin)
        logits = f.linear(f.rms_norm(x, x.shape[-1:], self.norm, 1e-5), self.embedding)
        return f.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none").float().mean()


def sequences(config: Config, generator: torch.Generator) -> Tensor:
    """Something to learn: each token follows from the one before."""
    starts = torch.randint(config.vocabulary, (config.batch, 1), generator=generator)
    return (starts + 7 * torch.arange(config.length + 1)) % min(config.vocabulary, 4099)


def train(
    config: Config, functions: Any, steps: int, device: str, compiled: bool = False
) -> tuple[list[float], float]:
    """The loss at each step, and the median of the steps' seconds."""
    torch.manual_seed(0)
    with torch.device(device):
        model = Llama(config, functions).bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate, fused=True)
    warmup = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / config.warmup_steps)
    )
    if torch.distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    if compiled:
        model = torch.compile(model)
    generator = torch.Generator().manual_seed(int(os.environ.get("RANK", 0)))
    losses, seconds = [], []
    for _ in range(steps):
        tokens = sequences(config, generator).to(device)
        start = time.perf_counter()
        loss = model(tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        warmup.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--tiny", action="store_true", help="train a toy model")
    parser.add_argument("--compile", action="store_true", help="put our model under torch.compile")
    parser.add_argument("--compare", action="store_true", help="train on PyTorch's ops as well")
    arguments = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not arguments.tiny:
        parser.error("there is no GPU, and the simulator is fast enough only for --tiny")
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    if "RANK" in os.environ:
        if device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group("nccl" if device == "cuda" else "gloo")

    config = TINY if arguments.tiny else Config()
    runs = {"tile-opt": train(config, ops, arguments.steps, device, arguments.compile)}
    if arguments.compare:
        runs["eager"] = train(config, TorchOps, arguments.steps, device)
        if device == "cuda":
            runs["compiled"] = train(config, TorchOps, arguments.steps, device, compiled=True)
    if int(os.environ.get("RANK", 0)) == 0:
        print("step", *(f"{name:>10}" for name in runs))
        for step in range(arguments.steps):
            print(f"{step:4}", *(f"{losses[step]:10.4f}" for losses, _ in runs.values()))
        print("  ms", *(f"{1000 * seconds:10.1f}" for _, seconds in runs.values()))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
