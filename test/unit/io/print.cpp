// Printing. The expected text is what NumPy 2.5 prints for the same array.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <sstream>
#include <tensor/tensor.hpp>

using namespace tensor;

namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN(), kInf = std::numeric_limits<double>::infinity();

template <class X>
std::string to_text(const X& x) {
  std::ostringstream out;
  out << x;
  return out.str();
}

template <class T>
Tensor<T> make_vector(std::initializer_list<T> list) {
  Tensor<T> x = empty({list.size()}, Dtype<T>());
  std::copy(list.begin(), list.end(), x.data_ptr());
  return x;
}

template <class T>
Tensor<T> make_scalar(T value) {
  return make_vector({value})[0];
}

}  // namespace

TEST_CASE("integers and bools share a width") {
  CHECK(to_text(arange(-2, 4).view({2, 3}) * 7) ==
        "[[-14  -7   0]\n"
        " [  7  14  21]]");
  CHECK(to_text(make_vector<std::int8_t>({-128, 65})) == "[-128   65]");
  CHECK(to_text(make_vector<std::uint64_t>({0, UINT64_MAX})) == "[                   0 18446744073709551615]");
  CHECK(to_text(make_vector<bool>({true, false})) == "[ True False]");
  CHECK(to_text(make_vector<bool>({true})) == "[ True]");
}

TEST_CASE("floats print their shortest round-trip digits, up to eight decimals") {
  CHECK(to_text(make_vector<float>({0.1F, -2.25F, 30})) == "[ 0.1  -2.25 30.  ]");
  CHECK(to_text(make_vector<double>({1.0 / 3, 0.999999999, -0.0})) == "[ 0.33333333  1.         -0.        ]");
  CHECK(to_text(make_vector<Half>({0.1, 0.12345, 0.015625})) == "[0.1     0.1235  0.01563]");
}

TEST_CASE("scientific notation is used for large or small magnitudes, or a large ratio between them") {
  CHECK(to_text(make_vector<double>({1, 1000})) == "[   1. 1000.]");
  CHECK(to_text(make_vector<double>({1, 1001})) == "[1.000e+00 1.001e+03]");
  CHECK(to_text(make_vector<double>({1e6})) == "[1000000.]");
  CHECK(to_text(make_vector<float>({1e6})) == "[1.e+06]");
  CHECK(to_text(make_vector<float>({1e-4F})) == "[0.0001]");
  CHECK(to_text(make_vector<float>({1e-5F, 123456.78F})) == "[9.9999997e-06 1.2345678e+05]");
  CHECK(to_text(make_vector<double>({-1.5e-200, 0, 3})) == "[-1.5e-200  0.0e+000  3.0e+000]");
}

TEST_CASE("nan and inf keep the columns aligned") {
  CHECK(to_text(make_vector<double>({kNan, 1.125, -kInf})) == "[  nan 1.125  -inf]");
  CHECK(to_text(make_vector<double>({kNan, 1, -kInf})) == "[ nan   1. -inf]");
  CHECK(to_text(make_vector<double>({kInf, 1e10})) == "[   inf 1.e+10]");
  CHECK(to_text(make_vector<double>({kNan})) == "[nan]");
}

TEST_CASE("each part of complex numbers has its own format") {
  CHECK(to_text(make_vector<std::complex<double>>({{1.5, -2}, {-10, 0.25}, {0, kNan}})) ==
        "[  1.5-2.j   -10. +0.25j   0.  +nanj]");
  CHECK(to_text(make_vector<std::complex<float>>({{1, 1e-6F}})) == "[1.+1.e-06j]");
}

TEST_CASE("a 0-d tensor prints as a scalar, and an empty one as brackets") {
  CHECK(to_text(make_scalar(true)) == "True");
  CHECK(to_text(make_scalar(std::int64_t{-7})) == "-7");
  CHECK(to_text(make_scalar(2.0F)) == "2.0");
  CHECK(to_text(make_scalar(1.0 / 3)) == "0.3333333333333333");
  CHECK(to_text(make_scalar(1e16)) == "1e+16");
  CHECK(to_text(make_scalar(1e6F)) == "1e+06");
  CHECK(to_text(make_scalar(std::complex<double>(1, -0.5))) == "(1-0.5j)");
  CHECK(to_text(make_scalar(std::complex<double>(0, 2))) == "2j");
  CHECK(to_text(zeros({2, 0})) == "[]");
}

TEST_CASE("long rows wrap, and blank lines separate blocks") {
  CHECK(to_text(arange(20.0) / 4) ==
        "[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25\n"
        " 3.5  3.75 4.   4.25 4.5  4.75]");
  CHECK(to_text(arange(8).view({2, 1, 2, 2})) ==
        "[[[[0 1]\n"
        "   [2 3]]]\n"
        "\n"
        "\n"
        " [[[4 5]\n"
        "   [6 7]]]]");
  CHECK(to_text(arange(100, 120).view({1, 1, 1, 20})) ==
        "[[[[100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116\n"
        "    117 118 119]]]]");
}

TEST_CASE("more than 1000 elements are summarized") {
  CHECK(to_text(arange(1001)) == "[   0    1    2 ...  998  999 1000]");
  CHECK(to_text(arange(1400).view({100, 2, 7}).permute({2, 1, 0})) ==
        "[[[   0   14   28 ... 1358 1372 1386]\n"
        "  [   7   21   35 ... 1365 1379 1393]]\n"
        "\n"
        " [[   1   15   29 ... 1359 1373 1387]\n"
        "  [   8   22   36 ... 1366 1380 1394]]\n"
        "\n"
        " [[   2   16   30 ... 1360 1374 1388]\n"
        "  [   9   23   37 ... 1367 1381 1395]]\n"
        "\n"
        " ...\n"
        "\n"
        " [[   4   18   32 ... 1362 1376 1390]\n"
        "  [  11   25   39 ... 1369 1383 1397]]\n"
        "\n"
        " [[   5   19   33 ... 1363 1377 1391]\n"
        "  [  12   26   40 ... 1370 1384 1398]]\n"
        "\n"
        " [[   6   20   34 ... 1364 1378 1392]\n"
        "  [  13   27   41 ... 1371 1385 1399]]]");
  CHECK(to_text(arange(1000)).find("...") == std::string::npos);
}

TEST_CASE("only the printed elements of a huge view or expression are computed") {
  const Tensor huge = arange(7).expand({std::int64_t{1} << 40, 7});
  CHECK(to_text(huge + arange(7)) ==
        "[[ 0  2  4 ...  8 10 12]\n"
        " [ 0  2  4 ...  8 10 12]\n"
        " [ 0  2  4 ...  8 10 12]\n"
        " ...\n"
        " [ 0  2  4 ...  8 10 12]\n"
        " [ 0  2  4 ...  8 10 12]\n"
        " [ 0  2  4 ...  8 10 12]]");
  CHECK(to_text(huge.select(1, 5)) == "[5 5 5 ... 5 5 5]");
}

TEST_CASE("a tensor of the maximum rank can be summarized") {
  Shape sizes = 1001;
  while (sizes.size() < kMaxRank) sizes.push_back(1);
  const std::string printed = to_text(arange(1001).view(sizes));
  CHECK(printed.starts_with(std::string(64, '[') + "   0]"));
  CHECK(printed.ends_with("[1000" + std::string(64, ']')));
}

TEST_CASE("borrowed memory prints through its strides") {
  const std::int64_t numbers[] = {1, 2, 3};
  CHECK(to_text(from_blob(numbers + 2, {3}, {-1})) == "[3 2 1]");
  std::uint8_t bytes[] = {0, 2};
  const Ref mask = from_blob(static_cast<void*>(bytes), {2}, kBool);
  CHECK(to_text(mask) == "[False  True]");
}

TEST_CASE("bfloat16, which NumPy lacks, follows the same rules") {
  CHECK(to_text(make_vector<BFloat16>({0.1, 3.14159})) == "[0.1  3.14]");
  CHECK(to_text(make_scalar(BFloat16(256))) == "2.56e+02");
}

TEST_CASE("dtypes print their names") {
  CHECK(to_text(kFloat32) == "float32");
  CHECK(to_text(ScalarType::Complex128) == "complex128");
  CHECK(to_text(arange(3).dtype()) == "int64");
}
