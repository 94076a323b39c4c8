// Reductions, scans, sorting and random numbers.
#include <tensor/random.hpp>

#include "tables/table.hpp"

using namespace table;

namespace {

/// Reads `data` on all threads with minimal arithmetic, as `Streams` concurrent sequential streams.
template <int Streams>
void read_all(const float* data, std::int64_t count) {
  using Batch = xsimd::batch<float>;
  constexpr std::int64_t kStep = Batch::size;
  const std::int64_t stream_length = count / Streams;
#pragma omp parallel
  {
    Batch accumulator(0);
#pragma omp for
    for (std::int64_t i = 0; i < stream_length; i += kStep) {
      for (int stream = 0; stream < Streams; ++stream)
        accumulator |= Batch::load_unaligned(data + stream * stream_length + i);
    }
    asm volatile("" : : "g"(xsimd::reduce_add(accumulator)));
  }
}

/// Times a sum of 512 MiB against the fastest known way to read that much memory.
void add_bandwidth() {
  cases["sum/bandwidth"] = {"bandwidth", "", "", [](bench::BenchmarkContext& context) {
                              const Tensor x = ones({16384, 8192});
                              context.add_variant("all", [&] { sum(x); });
                              context.add_variant("first", [&] { sum(x, 0); });
                              context.add_variant("last", [&] { sum(x, 1); });
                              context.add_variant("read-1", [&] { read_all<1>(x.data_ptr(), x.numel()); });
                              context.add_variant("read-4", [&] { read_all<4>(x.data_ptr(), x.numel()); });
                              context.serve_floats([] { return nullptr; }, 0);
                            }};
}

// clang-format off
void add_reductions() {
  family = "reductions";
  ADD("sum/all", "a.sum()", "np.sum(a)", (a.sum()));
  ADD("sum/first", "a.sum(0)", "np.sum(a, 0)", (a.sum(0)));
  ADD("sum/last", "a.sum(1)", "np.sum(a, 1)", (a.sum(1)));
  ADD("sum/several", "c.sum((0, 2))", "np.sum(c, (0, 2))", (c.sum({0, 2})));
  ADD("sum/short", "p.sum(1)", "np.sum(p, 1)", (p.sum(1)));
  ADD("mean/first", "a.mean(0)", "np.mean(a, 0)", (a.mean(0)));
  ADD("amax/all", "a.amax()", "np.max(a)", (a.amax()));
  ADD("amax/first", "a.amax(0)", "np.max(a, 0)", (a.amax(0)));
  ADD("amax/last", "a.amax(1)", "np.max(a, 1)", (a.amax(1)));
  ADD("argmax/all", "a.argmax()", "np.argmax(a)", (a.argmax()));
  ADD("argmax/first", "a.argmax(0)", "np.argmax(a, 0)", (a.argmax(0)));
  ADD("argmax/last", "a.argmax(1)", "np.argmax(a, 1)", (a.argmax(1)));
  ADD("argmax/short", "p.argmax(1)", "np.argmax(p, 1)", (p.argmax(1)));
  ADD("max/last", "a.max(1)[0]", "", (a.max(1).values));
  ADD("var/all", "a.var()", "np.var(a, ddof=1)", (a.var()));
  ADD("var/first", "a.var(0)", "np.var(a, 0, ddof=1)", (a.var(0)));
  ADD("var/last", "a.var(1)", "np.var(a, 1, ddof=1)", (a.var(1)));
  ADD("var/several", "c.var((0, 2))", "np.var(c, (0, 2), ddof=1)", (c.var({0, 2})));
  ADD("var/short", "p.var(1)", "np.var(p, 1, ddof=1)", (p.var(1)));
  ADD("nansum/last", "a.nansum(1)", "np.nansum(a, 1)", (a.nansum(1)));
  ADD("nanmean/first", "a.nanmean(0)", "np.nanmean(a, 0)", (a.nanmean(0)));
  ADD("logsumexp/first", "a.logsumexp(0)", "", (a.logsumexp(0)));
  ADD("logsumexp/last", "a.logsumexp(1)", "", (a.logsumexp(1)));
  ADD("prod/short", "p.prod(1)", "p.prod(1)", (p.prod(1)));
  ADD("aminmax/all", "a.aminmax()[0]", "", (a.aminmax().min));
  ADD("norm/all", "a.norm()", "np.linalg.norm(a)", (a.norm()));
  ADD("norm/first", "a.norm(2, 0)", "np.linalg.norm(a, axis=0)", (a.norm(2, 0)));
  ADD("norm/last", "a.norm(2, 1)", "np.linalg.norm(a, axis=1)", (a.norm(2, 1)));
  ADD("norm/cubic", "a.norm(3, 1)", "np.linalg.norm(a, 3, 1)", (a.norm(3, 1)));
  ADD("dot/all", "v.dot(v)", "v.dot(v)", (v.dot(v)));
  ADD("dist/all", "a.dist(b)", "np.linalg.norm(a - b)", (a.dist(b)));
  ADD("count_nonzero/mask", "m.count_nonzero()", "np.count_nonzero(m)", (m.count_nonzero()));
  ADD("count_nonzero/first", "a.count_nonzero(0)", "np.count_nonzero(a, 0)", (a.count_nonzero(0)));
  ADD("any/first", "few.any(0)", "few.any(0)", (few.any(0)));
  ADD("all/last", "a.all(1)", "a.all(1)", (a.all(1)));
  ADD("log_softmax/last", "a.log_softmax(1)", "", (a.log_softmax(1)));
  ADD("softmax/first", "a.softmax(0)", "", (a.softmax(0)));
}

void add_scans() {
  family = "scans";
  ADD("cumsum/flat", "v.cumsum(0); lib.cumsum(v, 0, out=o)", "v.cumsum(0); v.cumsum(0, out=o)", (v.cumsum(0)), INTO(cumsum_out(o, v, 0)));
  ADD("cumsum/first", "a.cumsum(0); lib.cumsum(a, 0, out=o)", "a.cumsum(0); a.cumsum(0, out=o)", (a.cumsum(0)), INTO(cumsum_out(o, a, 0)));
  ADD("cumsum/last", "a.cumsum(1); lib.cumsum(a, 1, out=o)", "a.cumsum(1); a.cumsum(1, out=o)", (a.cumsum(1)), INTO(cumsum_out(o, a, 1)));
  ADD("cumsum/middle", "c.cumsum(1); lib.cumsum(c, 1, out=o)", "c.cumsum(1); c.cumsum(1, out=o)", (c.cumsum(1)), INTO(cumsum_out(o, c, 1)));
  ADD("cumsum/short", "p.cumsum(1); lib.cumsum(p, 1, out=o)", "p.cumsum(1); p.cumsum(1, out=o)", (p.cumsum(1)), INTO(cumsum_out(o, p, 1)));
  ADD("cumsum/points", "p.cumsum(0); lib.cumsum(p, 0, out=o)", "p.cumsum(0); p.cumsum(0, out=o)", (p.cumsum(0)), INTO(cumsum_out(o, p, 0)));
  ADD("cumprod/middle", "c.cumprod(1)", "c.cumprod(1)", (c.cumprod(1)));
  ADD("cummax/first", "a.cummax(0)[0]", "", (a.cummax(0).values));
  ADD("cummax/last", "a.cummax(1)[0]", "", (a.cummax(1).values));
  ADD("logcumsumexp/last", "a.logcumsumexp(1)", "np.logaddexp.accumulate(a, 1)", (a.logcumsumexp(1)));
  ADD("diff/last", "a.diff(); lib.diff(a, out=o)", "np.diff(a)", (a.diff()), INTO(diff_out(o, a)));
}

void add_sorting() {
  family = "sorting";
  ADD("sort/flat", "v.sort(0)[0]", "np.sort(v, 0)", (v.sort(0).values));
  ADD("sort/first", "a.sort(0)[0]", "np.sort(a, 0)", (a.sort(0).values));
  ADD("sort/last", "a.sort(1)[0]", "np.sort(a, 1)", (a.sort(1).values));
  ADD("sort/short", "c.sort(1)[0]", "np.sort(c, 1)", (c.sort(1).values));
  ADD("sort/int64", "k.sort()[0]", "np.sort(k)", (k.sort().values));
  ADD("argsort/flat", "v.argsort(stable=True)", "v.argsort()", (v.argsort()));
  ADD("argsort/last", "a.argsort(stable=True)", "a.argsort()", (a.argsort()));
  ADD("topk/flat", "v.topk(100)[0]", "np.partition(v, -100)[-100:]", (v.topk(100).values));
  ADD("topk/last", "a.topk(10)[0]", "np.partition(a, -10)[:, -10:]", (a.topk(10).values));
  ADD("kthvalue/first", "a.kthvalue(9, 0)[0]", "np.partition(a, 8, 0)[8]", (a.kthvalue(9, 0).values));
  ADD("median/all", "a.median()", "np.median(a)", (a.median()));
  ADD("median/last", "a.median(1)[0]", "np.median(a, 1)", (a.median(1).values));
  ADD("quantile/last", "a.quantile(0.3, 1)", "np.quantile(a, 0.3, 1)", (a.quantile(0.3, 1)));
  ADD("mode/last", "j.mode()[0]", "", (j.mode().values));
  ADD("unique/floats", "v.unique()", "np.unique(v)", (v.unique()));
  ADD("unique/labels", "j.unique()", "np.unique(j)", (j.unique()));
  ADD("searchsorted/table", "lib.searchsorted(edges, a)", "edges.searchsorted(a)", (searchsorted(edges, a)));
  ADD("isin/labels", "lib.isin(j, i)", "np.isin(j, i)", (isin(j, i)));
  ADD("bincount/labels", "j.view(-1).bincount()", "np.bincount(j.ravel())", (j.flatten().bincount()));
  ADD("histc/all", "a.histc(50, 0, 2)", "np.histogram(a, 50, (0, 2))[0]", (a.histc(50, 0, 2)));
}

void add_random() {
  family = "random";
  ADD("rand/float", "lib.rand(n, n); o.uniform_()", "rng.random((n, n), np.float32); rng.random(None, np.float32, o)", (rand({n, n})), INTO(o.uniform_()));
  ADD("randn/float", "lib.randn(n, n); o.normal_()", "rng.standard_normal((n, n), np.float32); rng.standard_normal(None, np.float32, o)", (randn({n, n})), INTO(o.normal_()));
  ADD("randn/double", "lib.randn(n, n, dtype=lib.float64); o.normal_()", "rng.standard_normal((n, n)); rng.standard_normal(out=o)", (randn({n, n}, kFloat64)), INTO(o.normal_()));
  ADD("exponential/float", "lib.empty(n, n).exponential_()", "rng.standard_exponential((n, n), np.float32)", (empty({n, n}).exponential_()));
  ADD("randint/int64", "lib.randint(1000, (n, n)); o.random_(1000)", "rng.integers(1000, size=(n, n))", (randint(1000, {n, n})), INTO(o.random_(1000)));
  ADD("bernoulli/number", "lib.empty(n, n).bernoulli_(0.3); o.bernoulli_(0.3)", "rng.random((n, n), np.float32) < 0.3", (empty({n, n}).bernoulli_(0.3)), INTO(o.bernoulli_(0.3)));
  ADD("bernoulli/tensor", "lib.bernoulli(a / 2)", "rng.random((n, n), np.float32) < a / 2", (bernoulli(a / 2)));
  ADD("randperm/flat", "lib.randperm(n * n)", "rng.permutation(n * n)", (randperm(n * n)));
  ADD("poisson/small", "lib.poisson(a)", "rng.poisson(a)", (poisson(a)));
  ADD("poisson/large", "lib.poisson(a * 50)", "rng.poisson(a * 50)", (poisson(a * 50)));
  ADD("gamma/mixed", "lib._standard_gamma(a)", "rng.standard_gamma(a, dtype=np.float32)", (_standard_gamma(a)));
  ADD("multinomial/replacing", "a.multinomial(n, True)", "", (a.multinomial(n, true)));
  ADD("multinomial/once", "a.multinomial(10)", "", (a.multinomial(10)));
  ADD("sobol/four", "lib.quasirandom.SobolEngine(4).draw(n * n // 4)", "", (SobolEngine(4).draw(n * n / 4)));
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_bandwidth();
  add_reductions();
  add_scans();
  add_sorting();
  add_random();
  return run_main(argc > 1);
}
