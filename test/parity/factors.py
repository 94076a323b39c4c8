"""Reduces non-unique matrix factors to invariants: their product, and their Gram matrices."""

import torch


def to_double(x):
    return x.to(torch.promote_types(x.dtype, torch.float64))


def compute_gram(columns):
    return columns.mH @ columns


def compute_svd_invariants(a, u, s, vh):
    rank = s.size(-1)
    return s, (u[..., :rank] * s.unsqueeze(-2)) @ vh[..., :rank, :] / get_scale(a), compute_gram(u), compute_gram(vh.mH)


def compute_eigh_invariants(a, values, vectors):
    return values, (vectors * values.unsqueeze(-2)) @ vectors.mH / get_scale(a), compute_gram(vectors)


def compute_eig_invariants(a, values, vectors):
    residual = a.to(vectors.dtype) @ vectors - vectors * values.unsqueeze(-2)
    return values.real.sort().values, values.imag.sort().values, residual / get_scale(a), vectors.norm(dim=-2)


def compute_lu_invariants(a, factors, pivots):
    """Complex pivots are chosen by a different norm than LAPACK's."""
    p, lower, upper = torch.lu_unpack(factors, pivots)
    return p @ lower @ upper / get_scale(a), lower.abs().clamp(min=2**0.5)


def get_scale(a):
    return a.abs().amax().clamp(min=1) if a.numel() else 1


INVARIANTS = {
    "linalg.svd": compute_svd_invariants,
    "linalg.eigh": compute_eigh_invariants,
    "linalg.eig": compute_eig_invariants,
    "linalg.lu_factor": compute_lu_invariants,
}


def compute_invariants(name, a, results):
    """Computes in double precision, and returns the invariants in the precision of `a`."""
    parts = INVARIANTS[name](to_double(a), *(x if x.dtype == torch.int32 else to_double(x) for x in results))
    real = a.real.dtype
    return tuple(x.to(real.to_complex() if x.is_complex() else real) for x in parts)
