// Sparse and nested tensors. Every library uses int32 indices in CSR and CSC, except our Python package, which uses
// int64.
#include <tensor/nested.hpp>
#include <tensor/sparse.hpp>

#include "tables/sparse_entries.hpp"
#include "tables/table.hpp"

using namespace table;

namespace {

template <class T>
Tensor<T> to_tensor(const std::vector<T>& numbers) {
  return from_blob(numbers.data(), {numbers.size()}).clone();
}

struct Matrices {
  Tensor<float> x, v;
  SparseTensor<> raw, coo;
  SparseTensor<float, SparseCsr, Cpu, std::int32_t> csr, other;
  SparseTensor<float, SparseCsc, Cpu, std::int32_t> csc;
  /// A nested tensor with the same row lengths as the matrix.
  NestedTensor<> nt;

  explicit Matrices(const SparseEntries& entries)
      : x(to_tensor(entries.dense).view({entries.size, entries.width})),
        v(x.select(1, 0)),
        raw(sparse_coo_tensor(stack({to_tensor(entries.rows), to_tensor(entries.columns)}), to_tensor(entries.values),
                              {entries.size, entries.size})),
        coo(raw.coalesce()),
        csr(coo.to_sparse_csr(kOutInt32)),
        other(csr.t().to_sparse_csr()),
        csc(csr.to_sparse_csc()),
        nt(nested_tensor_from_jagged(entries.width == 1 ? csr.values() : x.index_select(0, csr.col_indices()),
                                     csr.crow_indices())) {}
};

template <class Compute>
void time_op(bench::BenchmarkContext& context, const Compute& compute) {
  if constexpr (TensorLike<decltype(compute())>) {
    run_case(context, compute);
  } else {
    context.add_variant("new", compute);
    context.serve_floats([] { return nullptr; }, 0);
  }
}

#define ADD_EACH(op, torch, scipy, expression, ...)                                                      \
  for (const char* name : {__VA_ARGS__}) {                                                               \
    cases[std::string(op "/") + name] = {family, torch, scipy, [](bench::BenchmarkContext& context) {    \
                                           const Matrices m{SparseEntries(context)};                     \
                                           [[maybe_unused]] const Tensor<float> d =                      \
                                               m.x.size(0) <= 3000 ? m.csr.to_dense() : Tensor<float>(); \
                                           time_op(context, [&] { return expression; });                 \
                                         }};                                                             \
  }
#define LARGE(width) "band,250000" width, "regular,60000" width, "power,60000" width
#define SMALL(width) "regular,2500" width, "power,2500" width

// clang-format off
void add_all() {
  family = "dense-products";
  ADD_EACH("mv", "csr @ v", "csr @ v", mv(m.csr, m.v), LARGE(), SMALL())
  ADD_EACH("mv_csc", "csc @ v", "csc @ v", mv(m.csc, m.v), LARGE())
  ADD_EACH("mv_coo", "coo @ v", "coo @ v", mv(m.coo, m.v), LARGE())
  ADD_EACH("mm", "csr @ x", "csr @ x", mm(m.csr, m.x), LARGE("/32"), SMALL("/100"), "power,60000/8")
  ADD_EACH("mm_csc", "csc @ x", "csc @ x", mm(m.csc, m.x), LARGE("/32"))
  ADD_EACH("mm_coo", "coo @ x", "coo @ x", mm(m.coo, m.x), LARGE("/32"))
  family = "sparse-products";
  ADD_EACH("square", "csr @ other", "(csr @ other).sort_indices()", mm(m.csr, m.other), "band,250000", "regular,20000", SMALL())
  family = "conversions";
  ADD_EACH("unsorted_to_csr", "raw.to_sparse_csr()", "raw.tocsr()", m.raw.to_sparse_csr(kOutInt32), LARGE())
  ADD_EACH("coo_to_csr", "coo.to_sparse_csr()", "coo.tocsr()", m.coo.to_sparse_csr(), LARGE())
  ADD_EACH("csr_to_csc", "csr.to_sparse_csc()", "csr.tocsc()", m.csr.to_sparse_csc(), LARGE(), SMALL())
  ADD_EACH("csr_to_coo", "csr.to_sparse()", "csr.tocoo()", m.csr.to_sparse(), LARGE())
  ADD_EACH("dense_to_csr", "d.to_sparse_csr()", "scipy.sparse.csr_array(d)", d.to_sparse_csr(kOutInt32), SMALL())
  ADD_EACH("to_dense", "csr.to_dense()", "csr.toarray()", m.csr.to_dense(), SMALL())
  family = "arithmetic";
  ADD_EACH("add", "csr + other", "csr + other", m.csr + m.other, LARGE())
  ADD_EACH("sum", "lib.sparse.sum(coo, 1)", "csr.sum(1)", sum(m.csr, 1), LARGE())
  family = "nested";
  ADD_EACH("nested_sum", "nt.sum(1)", "", sum(m.nt, 1), "regular,60000", SMALL("/48"))
  ADD_EACH("nested_softmax", "nt.softmax(1)", "", softmax(m.nt, 1), "regular,60000", SMALL("/48"))
  ADD_EACH("to_padded", "nt.to_padded_tensor(0.0)", "", m.nt.to_padded_tensor(0), "regular,60000", "regular,2500/48")
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_all();
  return run_main(argc > 1);
}
