// Products, linear algebra and Fourier transforms. A statement's name ends in the shapes of its operands `a` and `b`.
#include <tensor/fft.hpp>
#include <tensor/linalg.hpp>

#include "tables/operands.hpp"

using namespace table;

namespace {

template <class T>
std::pair<Tensor<T>, Tensor<T>> load_operands(bench::BenchmarkContext& context) {
  const auto [first, second] = shapes::parse_operand_pair(context.statement);
  return {load_operand<T>(context, first), load_operand<T>(context, second)};
}

#define ADD_EACH(T, op, torch, numpy, names, expression, ...)                                         \
  for (const char* name : std::initializer_list<const char*>{TENSOR_UNWRAP names}) {                  \
    cases[std::string(op "/") + name] = {family, torch, numpy, [](bench::BenchmarkContext& context) { \
                                           const auto operand_pair = load_operands<T>(context);       \
                                           [[maybe_unused]] const auto &a = operand_pair.first,       \
                                                                       &b = operand_pair.second;      \
                                           run_case(context, [&] { return expression; } __VA_ARGS__); \
                                         }};                                                          \
  }

template <int... Chain>
__attribute__((noinline)) void multiply_and_add(std::int64_t steps, std::integer_sequence<int, Chain...> /*chains*/) {
  using V = lane::Vec<float, xsimd::batch<float>::size>;
  V sums[] = {V(Chain)...};
  for (; steps > 0; --steps) ((sums[Chain] = lane::fma(sums[Chain], 0.5, 0.5)), ...);
  asm volatile("" : : "g"(xsimd::reduce_add((sums[Chain] + ...).raw)));
}

/// Measures peak FMA throughput: as many operations as a 2048×2048 matmul, with no memory access.
void add_peak() {
  cases["matmul/peak"] = {
      "peak", "", "", [](bench::BenchmarkContext& context) {
        context.add_variant("peak", [] {
          constexpr std::int64_t kChains = 12, kSteps = (std::int64_t{1} << 33) / kChains / xsimd::batch<float>::size;
#pragma omp parallel
          multiply_and_add(kSteps / omp_get_num_threads(), std::make_integer_sequence<int, kChains>());
        });
        context.serve_floats([] { return nullptr; }, 0);
      }};
}

using Complex = std::complex<float>;

// clang-format off
#define PRODUCTS(T, ...) ADD_EACH(T, "matmul", "lib.matmul(a, b); lib.matmul(a, b, out=o)", "a @ b; np.matmul(a, b, out=o)", (__VA_ARGS__), matmul(a, b), INTO(matmul_out(o, a, b)))
void add_products() {
  family = "products";
  PRODUCTS(float, "16x16,16x16", "64x64,64x64", "256x256,256x256", "1024x1024,1024x1024", "2048x2048,2048x2048")
  PRODUCTS(float, "37x53,53x29", "333x517,517x271", "200x300t,300x150t", "500x700,700x900t")
  PRODUCTS(float, "100000x3,3x3", "50000x64,64x8", "8x100000t,100000x8", "4x2048,2048x2048", "4x2048,2048x2048t", "2000x8,8x2000")
  PRODUCTS(float, "256x256,256x1", "2900x2900,2900x1", "1x2900,2900x2900")
  PRODUCTS(float, "10000x3x3,10000x3x3", "10000x4x4,10000x4x4", "10000x8x8,10000x8x8", "96x128x64,96x64x128t")
  PRODUCTS(double, "50x50d,50x50d", "700x700d,700x700d")
  PRODUCTS(Complex, "50x50c,50x50c", "500x500c,500x500c")
  ADD_EACH(float, "einsum", "lib.einsum('bij,jk,bkl->bil', a, b, a)", "np.einsum('bij,jk,bkl->bil', a, b, a, optimize=True)", ("200x40x40,40x40"), einsum("bij,jk,bkl->bil", a, b, a))
  ADD_EACH(float, "cdist", "lib.cdist(a, b)", "", ("1000x64,900x64", "2000x3,2000x3"), cdist(a, b))
}

void add_linalg() {
  family = "linalg";
  ADD_EACH(float, "inv", "lib.linalg.inv(a)", "np.linalg.inv(a)", ("10000x3x3", "10000x4x4", "10000x8x8", "100x100", "1000x1000"), linalg::inv(a))
  ADD_EACH(float, "solve", "lib.linalg.solve(a, b)", "np.linalg.solve(a, b)", ("10000x6x6,10000x6x1", "200x40x40,200x40x3", "1000x1000,1000x10"), linalg::solve(a, b))
  ADD_EACH(float, "det", "lib.linalg.det(a)", "np.linalg.det(a)", ("10000x5x5"), linalg::det(a))
  ADD_EACH(float, "cholesky", "lib.linalg.cholesky(a)", "np.linalg.cholesky(a)", ("10000x6x6p", "1000x1000p"), linalg::cholesky(a))
  ADD_EACH(float, "qr", "lib.linalg.qr(a)[0]", "np.linalg.qr(a)[0]", ("1000x12x12", "600x600", "5000x50"), linalg::qr(a).Q)
  ADD_EACH(float, "lstsq", "lib.linalg.lstsq(a, b)[0]", "scipy.linalg.lstsq(a, b, lapack_driver='gelsy')[0]", ("5000x50,5000x1"), linalg::lstsq(a, b).solution)
  ADD_EACH(float, "svd", "lib.linalg.svd(a)[0]", "np.linalg.svd(a)[0]", ("2000x3x3", "512x512"), linalg::svd(a).U)
  ADD_EACH(float, "eigh", "lib.linalg.eigh(a)[1]", "np.linalg.eigh(a)[1]", ("2000x3x3p", "512x512p"), linalg::eigh(a).eigenvectors)
  ADD_EACH(float, "eig", "lib.linalg.eig(a)[1]", "np.linalg.eig(a)[1]", ("200x200"), linalg::eig(a).eigenvectors)
  ADD_EACH(float, "matrix_exp", "lib.linalg.matrix_exp(a)", "scipy.linalg.expm(a)", ("5000x4x4", "300x300"), linalg::matrix_exp(a))
}

#define TRANSFORMS(T, op, ...) ADD_EACH(T, #op, "lib.fft." #op "(a); lib.fft." #op "(a, out=o)", "scipy.fft." #op "(a, workers=-1)", (__VA_ARGS__), fft::op(a), INTO(fft::op##_out(o, a)))
void add_transforms() {
  family = "fft";
  TRANSFORMS(Complex, fft, "1024c", "65536c", "2097152c", "100003c", "44100c", "20000x16c", "4000x100c", "1000x1024c", "500x1009c")
  TRANSFORMS(float, rfft, "4096x1024", "1000000", "3000x400", "2000x375")
  TRANSFORMS(double, rfft, "2048x1024d", "262144d")
  TRANSFORMS(Complex, irfft, "4096x513c")
  TRANSFORMS(Complex, fft2, "1024x1024c", "200x48x48c")
  TRANSFORMS(float, rfftn, "128x128x128", "1080x1920")
  ADD_EACH(float, "stft", "lib.stft(a, 512, window=b, return_complex=True)", "", ("8x160000,512"), stft(a, 512, {}, {}, b))
}
// clang-format on

}  // namespace

int main(int argc, char** /*argv*/) {
  add_peak();
  add_products();
  add_linalg();
  add_transforms();
  return run_main(argc > 1);
}
