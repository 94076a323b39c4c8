"""tensor.cpp in PyTorch."""

import torch

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop
from bench.models import reference

GPT2, RESNET = reference.load_gpt2(), reference.load_resnet()
RESNET_CHANNELS_LAST = reference.load_resnet(torch.channels_last)


def build_variants(name: str, context: BenchmarkContext) -> Variants:
    if name == "resnet":
        images = context.load_operand(context.n, 3, 224, 224)
        channels_last_images = images.contiguous(memory_format=torch.channels_last)
        return {"new": lambda: RESNET(images), "last": lambda: RESNET_CHANNELS_LAST(channels_last_images)}
    tokens = (context.load_operand(context.n if name == "logits" else 16) * 10000).long()
    if name == "logits":
        return {"new": lambda: GPT2(tokens[None], use_cache=False).logits}
    return {"new": lambda: reference.generate(GPT2, tokens, context.n)}


run_worker_loop(build_variants)
