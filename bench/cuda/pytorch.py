"""tensor.cu in PyTorch. Usage: python -m bench.cuda.pytorch eager|compile"""

import sys
from collections.abc import Callable

import torch
import torch.nn.functional as F

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop
from bench.headline import pytorch as headline

WIDTH, VOCABULARY_SIZE, BLOCK_COUNT, HEAD_SIZE = 768, 50257, 12, 64

Layer = Callable[[torch.Tensor], torch.Tensor]


class Gpt2:
    """examples/gpt2.hpp, with the synthetic weights of tensor.cu."""

    def __init__(self, numbers: torch.Tensor) -> None:
        def make_weight(*shape: int) -> torch.Tensor:
            return (numbers[: torch.Size(shape).numel()].view(shape) - 1) / 16

        def make_layer_norm() -> Layer:
            weight, bias = numbers[:WIDTH].clone(), make_weight(WIDTH)
            return lambda x: F.layer_norm(x, (WIDTH,), weight, bias)

        def make_linear(inputs: int, outputs: int) -> Layer:
            weight, bias = make_weight(inputs * WIDTH, outputs * WIDTH), make_weight(outputs * WIDTH)
            return lambda x: torch.addmm(bias, x, weight)

        self.wte, self.wpe, self.ln_f = make_weight(VOCABULARY_SIZE, WIDTH), make_weight(1024, WIDTH), make_layer_norm()
        self.blocks = [
            (
                make_layer_norm(),
                make_linear(1, 3),
                make_linear(1, 1),
                make_layer_norm(),
                make_linear(1, 4),
                make_linear(4, 1),
            )
            for _ in range(BLOCK_COUNT)
        ]

    def forward(self, tokens: torch.Tensor, cache: torch.Tensor | None = None, past_length: int = 0) -> torch.Tensor:
        count = len(tokens)
        x = F.embedding(tokens, self.wte) + self.wpe[past_length : past_length + count]
        for i, (ln_1, c_attn, c_proj, ln_2, c_fc, mlp_proj) in enumerate(self.blocks):
            qkv = c_attn(ln_1(x)).view(1, count, 3, -1, HEAD_SIZE).permute(2, 0, 3, 1, 4)
            kv = qkv[1:]
            if cache is not None:
                cache[i, ..., past_length : past_length + count, :] = kv
                kv = cache[i, ..., : past_length + count, :]
            attended = F.scaled_dot_product_attention(qkv[0], kv[0], kv[1], is_causal=past_length == 0)
            x += c_proj(attended[0].transpose(0, 1).flatten(1))
            x += mlp_proj(F.gelu(c_fc(ln_2(x)), approximate="tanh"))
        return self.ln_f(x)

    def logits(self, tokens: torch.Tensor) -> torch.Tensor:
        return F.linear(self.forward(tokens), self.wte)

    def generate(self, prompt: torch.Tensor, count: int) -> torch.Tensor:
        cache = self.wte.new_empty(BLOCK_COUNT, 2, 1, WIDTH // HEAD_SIZE, len(prompt) + count, HEAD_SIZE)
        tokens, past_length = [prompt], 0
        for _ in range(count):
            hidden = self.forward(tokens[-1], cache, past_length)
            past_length += len(hidden)
            tokens.append(F.linear(hidden[-1:], self.wte).argmax(1))
        return torch.cat(tokens[1:])


def build_variants(name: str, context: BenchmarkContext) -> Variants:
    uses_compile = sys.argv[1] == "compile"
    if name.startswith("sort"):
        a = context.load_operand().view(context.n if name == "sort-rows" else 1, -1)
        return {"plain": lambda: torch.sort(a).values}
    if name not in ("logits", "generate"):
        return (headline.build_compiled_variants if uses_compile else headline.build_eager_variants)(name, context)
    model = Gpt2(context.load_operand(VOCABULARY_SIZE * WIDTH))
    tokens = (context.load_operand(context.n if name == "logits" else 16) * 10000).long()
    if name == "generate":
        return {"plain": lambda: model.generate(tokens, context.n)}
    logits = torch.compile(model.logits, dynamic=False) if uses_compile else model.logits
    return {"plain": lambda: logits(tokens)}


run_worker_loop(build_variants)
