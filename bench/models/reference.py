"""GPT-2 and ResNet-18 in PyTorch, with their published weights from the Hugging Face hub."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

REPOSITORIES = {"gpt2": "openai-community/gpt2", "resnet": "timm/resnet18.a1_in1k"}


def download_weights(model: str) -> str:
    return str(hf_hub_download(REPOSITORIES[model], "model.safetensors"))


def load_gpt2() -> Any:
    return transformers.GPT2LMHeadModel.from_pretrained(REPOSITORIES["gpt2"]).eval()


def load_resnet(memory_format: torch.memory_format = torch.contiguous_format) -> Callable[[torch.Tensor], torch.Tensor]:
    """Each batch_norm is folded into its convolution by PyTorch's own function, as for deployment."""
    state = load_file(download_weights("resnet"))

    def fold_conv_norm(conv: str, norm: str, stride: int) -> Callable[[torch.Tensor], torch.Tensor]:
        mean, var, scale, shift = (
            state[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        weight, bias = torch.nn.utils.fuse_conv_bn_weights(state[f"{conv}.weight"], None, mean, var, 1e-5, scale, shift)
        kernels = weight.contiguous(memory_format=memory_format)
        return lambda x: F.conv2d(x, kernels, bias, stride, kernels.size(-1) // 2)

    stem, blocks = fold_conv_norm("conv1", "bn1", 2), []
    for name in (f"layer{layer}.{block}." for layer in range(1, 5) for block in range(2)):
        stride = 2 if name + "downsample.0.weight" in state else 1
        shortcut = (
            fold_conv_norm(name + "downsample.0", name + "downsample.1", 2) if stride == 2 else torch.nn.Identity()
        )
        blocks.append(
            (
                fold_conv_norm(name + "conv1", name + "bn1", stride),
                fold_conv_norm(name + "conv2", name + "bn2", 1),
                shortcut,
            )
        )

    def forward(images: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(stem(images), 3, 2, 1).relu_()
        for first, second, shortcut in blocks:
            x = second(first(x).relu_()).add_(shortcut(x)).relu_()
        return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])

    return forward


def generate(model: Any, prompt: torch.Tensor, count: int) -> torch.Tensor:
    """Decodes `count` tokens greedily, with a key-value cache and without the overhead of `model.generate`."""
    tokens, cache = [prompt], None
    for _ in range(count):
        output = model(tokens[-1][None], past_key_values=cache, use_cache=True, logits_to_keep=1)
        cache = output.past_key_values
        tokens.append(output.logits[0, -1:].argmax(1))
    return torch.cat(tokens[1:])
