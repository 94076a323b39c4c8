// Products, linear algebra, transforms, and sparse and nested tensors.
#include <tensor/fft.hpp>
#include <tensor/nested.hpp>
#include <tensor/sparse.hpp>

#include "robustness/driver.hpp"

using namespace tensor;

namespace {

const robustness::CaseRegistrar kLinalg([] {
  OUT_OP(addbmm, F(n, m), F(2, n, k), F(2, k, m));
  OUT_OP(addmm, F(m), F(n, k), F(k, m));
  OP(addmm_(W(n, m), F(n, k), F(k, m), 2, 3));
  OUT_OP(addmv, F(n), F(n, m), F(m));
  OUT_OP(addr, F(n, m), F(n), F(m));
  OUT_OP(baddbmm, F(m), F(k, n, n), F(k, n, m));
  OP(baddbmm_(W(k, n, m), F(k, n, n), F(k, n, m), 2));
  OP(bilinear(F(n, m), F(n, k), F(2, m, k)));
  OUT_OP(bmm, F(k, n, m), F(k, m, n));
  OP(cdist(F(n, k), F(m, k)));
  OP(cdist(F(n, k), F(m, k), 3));
  OP(chain_matmul(F(n, m), F(m, k), F(k, n)));
  OP(cosine_similarity(F(n, m), F(n, m)));
  OUT_OP(cross, F(n, 3), F(n, 3), 1);
  OP(einsum("ij,kj,k->ik", F(n, m), F(k, m), F(k)));
  OUT_OP(kron, F(n, k), F(2, m));
  OUT_OP(linear, F(n, m), F(k, m), F(k));
  OUT_OP(matmul, F(k, 1, n, m), F(2, m, k));
  OUT_OP(matmul, N(n, m), N(m, k));
  OP(matrix_power(D(n), 3));
  OUT_OP(mm, F(n, m), F(m, n));
  OUT_OP(mv, F(n, m), F(m));
  OUT_OP(outer, F(n), F(m));
  OP(pairwise_distance(F(n, m), F(m)));
  OP(pdist(F(n, m)));
  OP(tensordot(F(k, n, m), F(n, m, 2)));
  OP(cholesky_inverse(D(n)));
  OP(cholesky_solve(F(n, k), D(n)));
  OP(geqrf(F(m, n)));
  OP(linalg::cholesky(D(m)));
  OP(linalg::det(F(k, n, n)));
  OP(linalg::eig(F(n, n)));
  OP(linalg::eigh(D(n)));
  OP(linalg::inv(D(m)));
  OP(linalg::inv(D(n)));
  OP(linalg::lstsq(F(m, n), F(m, k)));
  OP(linalg::lu_factor(F(n, m)));
  OP(linalg::lu_solve(D(n), K(n, n).to(kInt32) + 1, F(n, k)));
  OP(linalg::matrix_exp(F(n, n)));
  OP(linalg::matrix_norm(F(n, m), 2));
  OP(linalg::matrix_rank(F(n, m)));
  OP(linalg::pinv(F(n, m)));
  OP(linalg::qr(F(m, n)));
  OP(linalg::slogdet(F(m, m)));
  OP(linalg::solve(D(m), F(m, k)));
  OP(linalg::solve_triangular(D(n), F(n, m), true));
  OP(linalg::svd(F(n, m)));
  OP(linalg::svdvals(F(k, n, 3)));
  OP(logdet(D(n)));
  OP(nuclear_norm(F(n, m)));
  OP(orgqr(F(m, n), P(k)));
  OP(ormqr(F(m, n), P(n), F(m, 2)));
  OP(linalg::vector_norm(F(n, m), 3));
  OUT_OP(fft::fft, Z(n, m));
  OUT_OP(fft::ifft, Z(n, m), 8, 0);
  OUT_OP(fft::rfft, F(n, m));
  OUT_OP(fft::irfft, Z(n, m));
  OUT_OP(fft::fft2, F(n, m));
  OP(fft::ifft2(Z(k, n, m)));
  OP(fft::rfft2(F(n, m)));
  OP(fft::irfft2(Z(n, m)));
  OP(fft::fftn(Z(k, n, m)));
  OP(fft::ifftn(Z(n, m)));
  OP(fft::rfftn(F(k, n, m)));
  OP(fft::irfftn(Z(n, m)));
  OP(fft::fftshift(F(n, m)));
  OP(fft::ifftshift(F(n, m)));
  OP(fft::fftfreq(n));
  OP(fft::rfftfreq(n));
  OP(stft(F(n, m), 8, k, 8, P(8)));
  OP(istft(Z(n, 5, m), 8, k, 8, P(8)));
  OP(sparse_coo_tensor(K(n, 2, m), F(m), {n, n}));
  OP(coalesce(sparse_coo_tensor(K(n, 1, m), F(m, k), {n, k})));
  OP(sparse_csr_tensor(arange(n + 1), K(m, n), F(n), {n, m}));
  OP(sparse_csc_tensor(arange(n + 1), K(m, n), F(n), {m, n}));
  OP(to_sparse(relu(F(n, m, k)), 2).indices());
  OP(to_sparse(F(n, m)).values());
  OP(to_sparse_csr(F(n, m)).crow_indices());
  OP(to_sparse_csr(F(n, m)).col_indices());
  OP(to_sparse_csc(F(n, m)).ccol_indices());
  OP(to_sparse_csc(F(n, m)).row_indices());
  OP(to_sparse_csc(to_sparse_csr(relu(F(n, m)))));
  OP(_sparse_broadcast_to(to_sparse(F(n, 1)), {k, n, m}));
  OP(sparse::mm(to_sparse_csr(relu(F(n, m))), F(m, k)));
  OP(mv(to_sparse_csc(relu(F(n, m))), F(m)));
  OP(sparse::mm(to_sparse(relu(F(n, m))), to_sparse(relu(F(m, k)))));
  OP(sparse::addmm(F(k), to_sparse(relu(F(n, m))), F(m, k)));
  OP(sparse::sum(to_sparse(relu(F(n, m))), 0));
  OP(hspmm(to_sparse(relu(F(n, m))), F(m, k)));
  OP(smm(to_sparse(relu(F(n, m))), F(m, k)));
  OP(sspaddmm(to_sparse(F(n, k)), to_sparse(relu(F(n, m))), F(m, k)));
  OP(to_sparse_csr(relu(F(n, m))) + to_sparse_csr(relu(F(n, m))));
  OP(to_sparse(relu(F(n, m))) * F(m));
  OP(W(n, m) += to_sparse(relu(F(n, m))));
  OP(nested_tensor({F(n, k), F(m, k)}));
  OP(to_padded_tensor(nested_tensor_from_jagged(F(n + m, k), tensor::tensor({std::int64_t{0}, n, n + m})), 0));
  OP(softmax(nested_tensor({F(n, k), F(m, k)}), 1));
  OP(mean(nested_tensor({F(n, k), F(m, k)}), 1));
  OP(_nested_get_values(nested_tensor({F(n, k)}) * F(k)));
  STRIDED_OP(_nested_view_from_buffer(F(n * m), tensor::tensor({{n, m}}), tensor::tensor({{m, std::int64_t{1}}}),
                                      tensor::tensor({0})));
});

}  // namespace
