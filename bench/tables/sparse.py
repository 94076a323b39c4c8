"""The operands of sparse.cpp."""

import warnings
from types import ModuleType
from typing import Any

import scipy
import torch

from bench.harness.torch_harness import BenchmarkContext

warnings.filterwarnings("ignore", "Sparse")


def generate_entries(kind: str, size: int, context: BenchmarkContext) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the indices and values that sparse_entries.hpp generates."""
    k = torch.arange(size * (5 if kind == "band" else 16))
    first, second, values = (context.load_operand(len(k)) for _ in range(3))

    def to_index(numbers: torch.Tensor, stride: int) -> torch.Tensor:
        u = (numbers.double() - 0.5) * 0.999
        return ((u * u * u if kind == "power" else u) * size).long() * stride % size

    if kind == "band":
        return torch.stack([k // 5, (k // 5 + torch.tensor([-300, -1, 0, 1, 299])[k % 5]) % size]), values
    return torch.stack([to_index(first, 7919) if kind == "power" else k % size, to_index(second, 104729)]), values


def build_scopes(lib: ModuleType, name: str, context: BenchmarkContext) -> dict[str, dict[str, Any]]:
    _, matrix, *width = name.split("/")
    kind, size = matrix.split(",")[0], int(matrix.split(",")[1])
    indices, values = generate_entries(kind, size, context)
    x = context.load_operand(size, int(width[0]) if width else 1)
    scope: dict[str, Any] = {"lib": lib, "scipy": scipy}
    if lib.__name__ == "numpy":
        raw = scipy.sparse.coo_array((values.numpy(), indices.int().numpy()), (size, size))
        csr = raw.tocsr()
        scope |= {"raw": raw, "csr": csr, "coo": csr.tocoo(), "csc": csr.tocsc(), "other": csr.T.tocsr()}
        return {"new": scope | {"x": x.numpy(), "v": x[:, 0].numpy(), "d": csr.toarray() if size <= 3000 else None}}

    raw = lib.sparse_coo_tensor(indices, values, (size, size))
    csr = raw.to_sparse_csr()
    rows = lib.index_select(x, 0, csr.col_indices()) if width else csr.values()
    scope |= {"raw": raw, "coo": raw.coalesce(), "x": lib.clone(x), "v": lib.clone(x[:, 0])}
    scope |= {"d": csr.to_dense() if size <= 3000 else None}
    max_row_length = int(torch.from_dlpack(csr.crow_indices()).diff().max())
    hints = {"min_seqlen": 0, "max_seqlen": max_row_length} if lib is torch else {}
    scope["nt"] = lib.nested.nested_tensor_from_jagged(rows, csr.crow_indices(), **hints)
    if lib is torch:
        csr = torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape)
    return {"new": scope | {"csr": csr, "csc": csr.to_sparse_csc(), "other": csr.t().to_sparse_csr()}}
