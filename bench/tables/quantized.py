"""The operands of quantized.cpp."""

import warnings
from types import ModuleType
from typing import Any

import torch

from bench.harness.torch_harness import BenchmarkContext

warnings.filterwarnings("ignore", ".*deprecated")


def build_scopes(lib: ModuleType, name: str, context: BenchmarkContext) -> dict[str, dict[str, Any]]:
    x, *weights = (context.load_operand(*map(int, shape.split("x"))) - 1 for shape in name.split("/")[1].split(","))
    x = x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x
    ops = torch.ops.quantized if lib is torch else lib.quantized
    scope: dict[str, Any] = {
        "lib": lib,
        "Q": ops,
        "x": lib.clone(x),
        "q": lib.quantize_per_tensor(x, 0.01, 64, lib.quint8),
    }
    for w in weights:
        bias = torch.ones(len(w))
        quantized_weight = lib.quantize_per_channel(w, bias * 0.004, bias.long() * 0, 0, lib.qint8)
        if w.ndim == 4:
            pack = ops.conv2d_prepack if lib is torch else ops.pack_weight
            scope["packed"] = pack(
                quantized_weight, bias, [1, 1], [w.size(-1) // 2] * 2, [1, 1], x.size(1) // w.size(1)
            )
        elif lib is torch:
            scope["packed"] = packed = ops.linear_prepack(quantized_weight, bias)
            scope |= {"halves": ops.linear_prepack_fp16(w, bias), "linear_fp16": ops.linear_dynamic_fp16}
            scope["params"] = [ops.make_quantized_cell_params_dynamic(packed, packed, bias, bias)]
        else:
            scope["packed"] = packed = ops.pack_weight(quantized_weight, bias)
            scope |= {"halves": ops.pack_weight(w, bias, lib.float16), "linear_fp16": ops.linear_fp16}
            scope["params"] = [ops.cell_params(packed, packed)]
        scope["h"] = lib.zeros(1, *x.shape[1:])
    return {"new": scope}
