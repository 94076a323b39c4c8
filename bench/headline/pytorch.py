"""The twelve statements in PyTorch. Usage: python -m bench.headline.pytorch eager|compile

Each function returns its variants. "plain" is the direct formulation, and is the input to torch.compile; the others
are hand-tuned eager code, with preallocated outputs, in-place ops and PyTorch's own fused ops.
"""

import math
import sys

import torch

from bench.harness.torch_harness import BenchmarkContext, Variants, run_worker_loop

RATE = 0.02
VOLATILITY = 0.3
DRIFT = RATE + VOLATILITY**2 / 2
SQRT_HALF = math.sqrt(0.5)
EARTH_DIAMETER = 12742.0


def triad(context: BenchmarkContext) -> Variants:
    a, b, c = (context.load_operand() for _ in range(3))
    y = torch.empty_like(a)
    return {"plain": lambda: a * b + c, "addcmul": lambda: torch.addcmul(c, a, b, out=y)}


def select(context: BenchmarkContext) -> Variants:
    a, b, c = (context.load_operand() for _ in range(3))
    y, t, mask = torch.empty_like(a), torch.empty_like(a), torch.empty_like(a, dtype=torch.bool)
    return {
        "plain": lambda: torch.where(a > b, a - b, c * 0.5),
        "out": lambda: torch.where(torch.gt(a, b, out=mask), torch.sub(a, b, out=y), torch.mul(c, 0.5, out=t), out=y),
    }


def gate(context: BenchmarkContext) -> Variants:
    a, b, c = (context.load_operand() for _ in range(3))
    y, t = torch.empty_like(a), torch.empty_like(a)
    return {
        "plain": lambda: torch.sigmoid(a) * torch.tanh(b) + c,
        "out": lambda: torch.addcmul(c, torch.sigmoid(a, out=y), torch.tanh(b, out=t), out=y),
    }


def option(context: BenchmarkContext) -> Variants:
    spot, strike, years = (context.load_operand() for _ in range(3))
    y, t = torch.empty_like(spot), torch.empty_like(spot)
    u = torch.empty_like(spot)

    def normal_cdf(x: torch.Tensor) -> torch.Tensor:
        return 0.5 * (1 + torch.erf(x * SQRT_HALF))

    def plain() -> torch.Tensor:
        spread = VOLATILITY * torch.sqrt(years)
        d1 = (torch.log(spot / strike) + DRIFT * years) / spread
        return spot * normal_cdf(d1) - strike * torch.exp(-RATE * years) * normal_cdf(d1 - spread)

    def out() -> torch.Tensor:
        spread = torch.sqrt(years, out=t).mul_(VOLATILITY)
        d1 = torch.div(spot, strike, out=y).log_().add_(years, alpha=DRIFT).div_(spread)
        twice_cdf2 = torch.sub(d1, spread, out=t).mul_(SQRT_HALF).erf_().add_(1)
        discounted = torch.mul(years, -RATE, out=u).exp_().mul_(strike)
        return d1.mul_(SQRT_HALF).erf_().add_(1).mul_(spot).addcmul_(discounted, twice_cdf2, value=-1).mul_(0.5)

    return {"plain": plain, "out": out}


def haversine(context: BenchmarkContext) -> Variants:
    lat1, lon1, lat2, lon2 = (context.load_operand() for _ in range(4))
    y, t = torch.empty_like(lat1), torch.empty_like(lat1)
    u = torch.empty_like(lat1)

    def plain() -> torch.Tensor:
        h = ((lat2 - lat1) * 0.5).sin().square() + lat1.cos() * lat2.cos() * ((lon2 - lon1) * 0.5).sin().square()
        return EARTH_DIAMETER * h.sqrt().asin()

    def out() -> torch.Tensor:
        cosines = torch.cos(lat1, out=t).mul_(torch.cos(lat2, out=u))
        longitude_term = torch.sub(lon2, lon1, out=u).mul_(0.5).sin_().square_()
        h = torch.sub(lat2, lat1, out=y).mul_(0.5).sin_().square_().addcmul_(cosines, longitude_term)
        return h.sqrt_().asin_().mul_(EARTH_DIAMETER)

    return {"plain": plain, "out": out}


def broadcast(context: BenchmarkContext) -> Variants:
    a, row, column = context.load_operand(), context.load_operand(context.n), context.load_operand(context.n, 1)
    y = torch.empty_like(a)
    return {
        "plain": lambda: torch.relu(a * row - column),
        "out": lambda: torch.mul(a, row, out=y).sub_(column).relu_(),
        "addcmul": lambda: torch.addcmul(-column, a, row, out=y).relu_(),
    }


def transposed(context: BenchmarkContext) -> Variants:
    a, b = context.load_operand(), context.load_operand()
    y = torch.empty_like(a)
    return {
        "plain": lambda: a + b.t(),
        "out": lambda: torch.add(a, b.t(), out=y),
        "copy": lambda: y.copy_(b.t()).add_(a),
    }


def narrow(context: BenchmarkContext) -> Variants:
    p, q, r = context.load_operand(context.n**2 // 3, 3), context.load_operand(3), context.load_operand(3)
    y = torch.empty_like(p)
    return {"plain": lambda: (p - q) * r, "out": lambda: torch.sub(p, q, out=y).mul_(r)}


def stencil(context: BenchmarkContext) -> Variants:
    a = context.load_operand()
    y = torch.zeros_like(a)

    def plain() -> torch.Tensor:
        y[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        return y

    def out() -> torch.Tensor:
        inner = torch.add(a[1:-1, 1:-1], a[:-2, 1:-1], out=y[1:-1, 1:-1])
        inner.add_(a[2:, 1:-1]).add_(a[1:-1, :-2]).add_(a[1:-1, 2:]).mul_(0.2)
        return y

    return {"plain": plain, "out": out}


def distance(context: BenchmarkContext) -> Variants:
    a, b = context.load_operand(), context.load_operand()
    t = torch.empty_like(a)
    flat = t.view(-1)
    return {
        "plain": lambda: (a - b).square().sum(),
        "out": lambda: torch.sub(a, b, out=t).square_().sum(),
        "dot": lambda: torch.sub(a, b, out=t).view(-1).dot(flat),
    }


def columns(context: BenchmarkContext) -> Variants:
    a, b = context.load_operand(), context.load_operand()
    y, t = a.new_empty(context.n), torch.empty_like(a)
    return {"plain": lambda: (a * b).sum(0), "out": lambda: torch.sum(torch.mul(a, b, out=t), 0, out=y)}


def softmax(context: BenchmarkContext) -> Variants:
    a = context.load_operand()
    y = torch.empty_like(a)
    return {"plain": lambda: torch.softmax(a, 1), "out": lambda: torch.softmax(a, 1, out=y)}


def build_eager_variants(name: str, context: BenchmarkContext) -> Variants:
    variants: Variants = globals()[name](context)
    return variants


def build_compiled_variants(name: str, context: BenchmarkContext) -> Variants:
    """Compiles the plain variant for this shape, writing into a preallocated output."""
    plain = build_eager_variants(name, context)["plain"]
    y = plain()
    writes_in_place = plain() is y
    torch.compiler.reset()
    return {
        "plain": torch.compile(plain if writes_in_place else lambda: y.copy_(plain()), fullgraph=True, dynamic=False)
    }


if __name__ == "__main__":
    run_worker_loop({"eager": build_eager_variants, "compile": build_compiled_variants}[sys.argv[1]])
