// The library beside the macros and using-directives that real programs have.
#include <complex.h>
#include <termios.h>

#include <algorithm>
#include <any>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define Bool int
#define Complex 0
#define None 0L
#define Success 0
#define Status int
#define True 1
#define False 0
#define Always 2
#define Above 0
#define Below 1

#include <tensor/autodiff.hpp>
#include <tensor/fft.hpp>
#include <tensor/fixed.hpp>
#include <tensor/interop/eigen.hpp>
#include <tensor/interop/std.hpp>
#include <tensor/io.hpp>
#include <tensor/linalg.hpp>
#include <tensor/nested.hpp>
#include <tensor/nn.hpp>
#include <tensor/quantized.hpp>
#include <tensor/random.hpp>
#include <tensor/sparse.hpp>
#include <tensor/tensor.hpp>

#if !defined(min) || !defined(Bool) || None != 0
#error "the user's macros are gone"
#endif

TEST_CASE("the user's macros are preserved") { CHECK(amax(tensor::tensor({2, 7})).item() == max(2, 7)); }

#undef min
#undef max

using namespace std;
using namespace xsimd;
using namespace Eigen;
using namespace tensor;

TEST_CASE("using-directives leave common names unambiguous") {
  const vector<int> numbers{1, 2, 6};
  CHECK(abs(-2.5) + exp(0.0) + sqrt(4) == 5.5);
  CHECK(std::clamp(5, 0, 2) == 2);
  CHECK(reduce(numbers.begin(), numbers.end()) == 9);
  CHECK(equal(numbers.begin(), numbers.end(), numbers.begin()));
  CHECK(div(7, 2).rem == 1);
  CHECK(!empty(numbers));

  const Tensor x = tensor::tensor(numbers, kFloat32);
  CHECK(mean(x).item() == 3);
  CHECK(empty({2, 3}).numel() == 6);
  CHECK(empty(x.sizes()).numel() == 3);
  CHECK(equal(clamp(x, x, x), abs(-x)));
  CHECK(equal(conj_physical(polar(x, x)), polar(x, -x)));
  CHECK(equal(lerp(x, x, x), fmax(x, x)));
  CHECK(equal(real(conj(polar(x, x * 0))), x.index({"..."})));
  CHECK(equal(max(x, x), min(x, x)));
  CHECK(max(x).item() == max(2.F, 6.F));
  CHECK(equal(sort(x).values, unique(x)));
  CHECK(tensor::std(x).item() == sqrt(var(x)).item());
  CHECK(tensor::any(x > 5).item());
  CHECK(norm(rand({3}) * 0).item() == norm(std::complex(0.F, 0.F)));
  vector<int> shuffled{2, 1, 2};
  sort(shuffled.begin(), shuffled.end());
  CHECK(unique(shuffled.begin(), shuffled.end()) - shuffled.begin() == 2);
  CHECK(real(2.0) + imag(conj(std::complex(1.0, 1.0))) == 1);
  CHECK(pow(2.0, 3.0) + round(0.4) + fmod(3.0, 2) + hypot(3.0, 4.0) == 14);
}
