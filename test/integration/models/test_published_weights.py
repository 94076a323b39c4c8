"""Compares the gpt2 and resnet examples with PyTorch, on the published weights."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open

from bench.models import reference

ROOT = Path(__file__).resolve().parents[3]
# "Alan Turing theorized that computers would one day become"
PROMPT = [36235, 39141, 18765, 1143, 326, 9061, 561, 530, 1110, 1716]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def run_example(model, input_array, *options, extra_bytes=100e6):
    """Returns the example's output lines and tensor. Peak memory must be below the weights plus `extra_bytes`."""
    np.save("in.npy", input_array)
    subprocess.run([ROOT / "dev", "run", model], capture_output=True, check=False)  # builds it
    program = Path(os.environ.get("TENSOR_BUILD", ROOT / "build"), "examples/examples", model)
    # A direct child would inherit this process's peak memory, so a small intermediate process measures it.
    measure_script = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:])"
    measure_script += "; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [
        "python",
        "-c",
        measure_script,
        program,
        reference.download_weights(model),
        "in.npy",
        "out.npy",
        *options,
    ]
    *lines, kibibytes = subprocess.check_output(command, text=True).splitlines()
    with safe_open(reference.download_weights(model), "np") as file:
        # GPT-2's file also holds causal masks, which are not weights.
        names = [name for name in file.keys() if not name.endswith(".attn.bias")]  # noqa: SIM118
        weights = sum(4 * np.prod(file.get_slice(name).get_shape()) for name in names)
    print(f"{model}: {int(kibibytes) * 1024 / 1e6:.0f} MB at the peak, of which {weights / 1e6:.0f} MB are weights")
    assert int(kibibytes) * 1024 < weights + extra_bytes
    return lines, torch.from_numpy(np.load("out.npy"))


def assert_logits_close(actual, expected):
    assert actual.shape == expected.shape
    error = (actual - expected).abs().max() / (expected.max() - expected.min())
    print(f"the largest error is {error:.1e} of the range")
    assert error < 1e-3


@torch.inference_mode()
def test_gpt2_logits():
    model = reference.load_gpt2()
    for tokens in (torch.randint(50257, (1024,)), torch.tensor([PROMPT, PROMPT[::-1]]), torch.tensor([0])):
        expected = model(tokens.view(-1, tokens.size(-1))).logits.view(*tokens.shape, -1)
        assert_logits_close(run_example("gpt2", tokens.int())[1], expected)


@torch.inference_mode()
def test_gpt2_generates_the_same_tokens():
    model = reference.load_gpt2()
    for prompt in (torch.tensor(PROMPT), torch.randint(50257, (974,))):
        expected = reference.generate(model, prompt, 50)
        lines, logits = run_example("gpt2", prompt, "--generate", "50")
        assert lines == [" ".join(map(str, expected.tolist()))]
        assert_logits_close(logits, model(torch.cat([prompt, expected])[None]).logits[0])


@torch.inference_mode()
def test_gpt2_in_int8():
    model = reference.load_gpt2()
    tokens = torch.cat([torch.tensor(PROMPT), reference.generate(model, torch.tensor(PROMPT), 118)])
    # The packed weights are allocated in addition to the file's.
    actual, expected = run_example("gpt2", tokens, "--int8", extra_bytes=250e6)[1], model(tokens[None]).logits[0]
    # Adding a constant to all the logits of a position changes no probability.
    change = (actual - expected).std(1).mean()
    divergence = torch.nn.functional.kl_div(actual.log_softmax(1), expected.softmax(1), reduction="batchmean")
    agreement = (actual.argmax(1) == expected.argmax(1)).float().mean()
    print(f"int8: logits change by {(actual - expected).abs().max():.2f} at most, and by {change:.2f} about their mean")
    print(f"their spread is {expected.std(1).mean():.2f}, the divergence {divergence:.4f}, and {agreement:.1%} agree")
    assert divergence < 0.1
    assert agreement > 0.9


@torch.inference_mode()
def test_resnet():
    model = reference.load_resnet()
    for images in (torch.randn(1, 3, 224, 224), torch.randn(10, 3, 97, 130)):
        lines, logits = run_example("resnet", images)
        assert_logits_close(logits, model(images))
        assert f"class {model(images)[0].argmax()}," in lines[0]
    image = torch.randint(256, (200, 240, 3), dtype=torch.uint8)
    mean, stddev = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    assert_logits_close(run_example("resnet", image)[1], model(((image / 255 - mean) / stddev).permute(2, 0, 1)[None]))
