// load_npy and save_npy, on files whose bytes are constructed from the format's specification.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <tensor/io.hpp>

#include "support/limits.hpp"

using namespace tensor;
using namespace std::string_literals;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

/// Provides an empty directory for each test.
struct NpyFixture {
  fs::path directory = fs::temp_directory_path() / ("tensor-npy-" + std::to_string(getpid()));
  fs::path path = directory / "x.npy";

  NpyFixture() { fs::create_directory(directory); }
  ~NpyFixture() { fs::remove_all(directory); }

  void write_file(const std::string& bytes) const { std::ofstream(path, std::ios::binary) << bytes; }
  std::string read_file() const {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }
  std::ptrdiff_t count_files() const { return std::distance(fs::directory_iterator(directory), {}); }

  template <class T = double>
  Tensor<T> load(const std::string& bytes) const {
    write_file(bytes);
    return load_npy<T>(path);
  }

  template <class T = double>
  void check_rejected(const std::string& bytes, const std::string& cause) const {
    CHECK_THROWS_WITH(load<T>(bytes), ContainsSubstring("load_npy: '" + path.string()) && ContainsSubstring(cause));
  }
};

std::string make_npy_file(const std::string& header, const std::string& data = "", char version = 1) {
  std::string bytes = "\x93NUMPY"s + version + '\0';
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) bytes += static_cast<char>(header.size() >> 8 * i);
  return bytes + header + data;
}

std::string make_header_dict(const std::string& descr, const std::string& shape,
                             const std::string& fortran_order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }";
}

template <class T>
std::string to_bytes(const std::vector<T>& numbers, char order = '<') {
  std::string bytes;
  for (const T& number : numbers) {
    std::string element_bytes(reinterpret_cast<const char*>(&number), sizeof(T));
    if ((order == '<') != (std::endian::native == std::endian::little)) std::ranges::reverse(element_bytes);
    bytes += element_bytes;
  }
  return bytes;
}

/// Returns the elements of `x` in logical order, using a scalar loop.
template <class T>
std::vector<T> get_elements(const Tensor<T>& x) {
  std::vector<T> result;
  for (std::int64_t i = 0; i < x.numel(); ++i) {
    std::int64_t offset = 0;
    for (std::int64_t d = x.dim() - 1, quotient = i; d >= 0; quotient /= x.size(d--))
      offset += quotient % x.size(d) * x.stride(d);
    result.push_back(x.data_ptr()[offset]);
  }
  return result;
}

template <class Stored>
void check_conversion(const NpyFixture& fixture, const std::string& code) {
  std::vector<Stored> stored;
  std::vector<double> expected;
  for (int i = 0; i < 101; ++i) {
    stored.push_back(static_cast<Stored>(std::is_unsigned_v<Stored> ? 2 * i : 50 - i));
    expected.push_back(static_cast<double>(stored.back()));
  }
  for (const char order : {'<', '>'}) {
    CAPTURE(order, code);
    CHECK(get_elements(fixture.load(
              make_npy_file(make_header_dict(order + code, "(101,)"), to_bytes(stored, order)))) == expected);
  }
}

/// Returns the bytes of a one-dimensional file of `numbers`, which are the parts of its elements if `code` is complex.
template <class Stored>
std::string make_vector_file(const std::string& code, const std::vector<Stored>& numbers) {
  const std::size_t count = numbers.size() / (code[0] == 'c' ? 2 : 1);
  return make_npy_file(make_header_dict('<' + code, "(" + std::to_string(count) + ",)"), to_bytes(numbers));
}

/// Loads integers near the limits of each dtype as To. Each must load if a plain cast keeps its value, and else throw.
template <class To, class From>
void check_integer_boundaries(const NpyFixture& fixture, const std::string& code) {
  std::vector<From> preserved, changed;
  for (const int exponent : {7, 11, 16, 24, 31, 32, 53, 63}) {
    for (const int offset : {-32, -2, -1, 0, 1, 2}) {
      const std::uint64_t bits = (std::uint64_t{1} << exponent) + static_cast<std::uint64_t>(offset);
      for (const From value : {static_cast<From>(bits), static_cast<From>(0 - bits)}) {
        const bool is_preserved = static_cast<long double>(static_cast<To>(value)) == static_cast<long double>(value);
        (is_preserved ? preserved : changed).push_back(value);
      }
    }
  }
  CAPTURE(code, name_of(scalar_type_of<To>));
  CHECK(std::ranges::equal(get_elements(fixture.load<To>(make_vector_file(code, preserved))), preserved,
                           [](To actual, From expected) { return actual == static_cast<To>(expected); }));
  std::size_t index = 0;
  for (const From value : changed) {
    std::vector<From> numbers(300);  // one vectorized block and a tail
    index = (index + 37) % numbers.size();
    numbers[index] = value;
    fixture.check_rejected<To>(make_vector_file(code, numbers),
                               "element " + std::to_string(index) + " has the value " + std::to_string(value) + ",");
  }
}

}  // namespace

TEST_CASE_METHOD(NpyFixture, "every real dtype converts, in both byte orders") {
  check_conversion<std::int8_t>(*this, "i1");
  check_conversion<std::int16_t>(*this, "i2");
  check_conversion<std::int32_t>(*this, "i4");
  check_conversion<std::int64_t>(*this, "i8");
  check_conversion<std::uint8_t>(*this, "u1");
  check_conversion<std::uint16_t>(*this, "u2");
  check_conversion<std::uint32_t>(*this, "u4");
  check_conversion<std::uint64_t>(*this, "u8");
  check_conversion<Half>(*this, "f2");
  check_conversion<float>(*this, "f4");
  check_conversion<double>(*this, "f8");
  check_conversion<long double>(*this, "f" + std::to_string(sizeof(long double)));
}

TEST_CASE_METHOD(NpyFixture, "each version loads, and complex numbers swap each part") {
  const std::string bytes =
      make_npy_file(make_header_dict(">c8", "(1,)"), to_bytes<float>({1.5, 2}, '>'), GENERATE('\1', '\2', '\3'));
  CHECK(load<std::complex<float>>(bytes)(0) == std::complex<float>(1.5, 2));
}

TEST_CASE_METHOD(NpyFixture, "Fortran order becomes strides") {
  const Tensor x =
      load(make_npy_file(make_header_dict(">i2", "(3, 2)", "True"), to_bytes<std::int16_t>({0, 1, 2, 3, 4, 5}, '>')));
  CHECK(x.strides() == Shape{1, 3});
  CHECK(get_elements(x) == std::vector<double>{0, 3, 1, 4, 2, 5});
}

TEST_CASE_METHOD(NpyFixture, "0-d and empty arrays load") {
  const Tensor scalar = load(make_npy_file(make_header_dict("<f8", "()"), to_bytes<double>({2.5})));
  CHECK(scalar.dim() == 0);
  CHECK(scalar.item() == 2.5);
  CHECK(load(make_npy_file(make_header_dict(GENERATE("<f8", ">i4"), "(3, 0)"))).sizes() == Shape{3, 0});
}

TEST_CASE_METHOD(NpyFixture, "any byte but zero is true") {
  const std::string bytes = make_npy_file(make_header_dict("|b1", "(4,)"), "\0\1\2\xff"s);
  CHECK(get_elements(load(bytes)) == std::vector<double>{0, 1, 1, 1});
  const Tensor mask = load<bool>(bytes);
  CHECK(std::string(reinterpret_cast<const char*>(mask.data_ptr()), 4) == "\0\1\1\1"s);
}

TEST_CASE_METHOD(NpyFixture, "a conversion is correct across chunk boundaries") {
  std::vector<std::int32_t> numbers(200'003);
  std::iota(numbers.begin(), numbers.end(), -7);
  CHECK(std::ranges::equal(
      get_elements(load(make_npy_file(make_header_dict(">i4", "(200003,)"), to_bytes(numbers, '>')))), numbers));
}

TEST_CASE_METHOD(NpyFixture, "headers may use any equivalent Python literal syntax") {
  const std::string header = GENERATE(R"({"shape":(1,2),"fortran_order":False,"descr":"u1"})",
                                      "{u'descr': u'|u1', u'fortran_order': False, u'shape': (1L, 2L), }  \n",
                                      " { 'descr' : 'B' ,\r\n\t'fortran_order' : True , 'shape' : ( 1 , 2 , ) } # c\n",
                                      "{'descr': 'uint8', 'fortran_order': False, 'shape': (1, 2)}");
  const Tensor x = load(make_npy_file(header, "\3\4 and a second array"));
  CHECK(x.sizes() == Shape{1, 2});
  CHECK(get_elements(x) == std::vector<double>{3, 4});
}

TEST_CASE_METHOD(NpyFixture, "a cast that can_cast forbids names both dtypes") {
  check_rejected(make_npy_file(make_header_dict("<c8", "(0,)")), "complex64, which cannot be cast to float64");
  check_rejected<bool>(make_npy_file(make_header_dict("|u1", "(0,)")), "uint8, which cannot be cast to bool");
}

TEST_CASE_METHOD(NpyFixture, "a conversion that changes an integer throws and names the value") {
  const std::string timestamp = make_vector_file<std::int64_t>("i8", {1700000000123});
  check_rejected<std::int32_t>(timestamp, "element 0 has the value 1700000000123, which int32 cannot represent");
  check_rejected<float>(timestamp, "1700000000123, which float32 cannot represent; load it as int64");
  check_rejected<std::complex<float>>(timestamp, "1700000000123, which complex64 cannot represent");
  CHECK(load<double>(timestamp).item() == 1700000000123.0);

  check_integer_boundaries<std::int32_t, std::int64_t>(*this, "i8");
  check_integer_boundaries<std::int32_t, std::uint32_t>(*this, "u4");
  check_integer_boundaries<std::uint32_t, std::int8_t>(*this, "i1");
  check_integer_boundaries<std::uint32_t, std::int64_t>(*this, "i8");
  check_integer_boundaries<std::uint32_t, std::uint64_t>(*this, "u8");
  check_integer_boundaries<float, std::int32_t>(*this, "i4");
  check_integer_boundaries<double, std::int64_t>(*this, "i8");
  check_integer_boundaries<double, std::uint64_t>(*this, "u8");
  check_integer_boundaries<Half, std::int32_t>(*this, "i4");

  std::vector<std::int32_t> numbers(100'000);
  numbers.back() = -1;
  check_rejected<std::uint32_t>(make_npy_file(make_header_dict(">i4", "(100000,)"), to_bytes(numbers, '>')),
                                "element 99999 has the value -1,");
}

TEST_CASE_METHOD(NpyFixture, "a conversion may round a float, but throws if it overflows") {
  constexpr double kInfinity = std::numeric_limits<double>::infinity(), kMax = std::numeric_limits<float>::max();
  constexpr double kOverflowThreshold = kMax + 0x1p103;  // half an ulp above kMax
  std::vector<double> numbers{0.1, 1e-300, std::nextafter(kOverflowThreshold, 0), -kMax, -kInfinity, NAN};
  numbers.resize(600);
  const Tensor x = load<float>(make_vector_file("f8", numbers));
  CHECK((x(0) == 0.1F && x(1) == 0 && x(2) == kMax && x(3) == -kMax && x(4) == -kInfinity && std::isnan(x(5))));

  const std::size_t index = GENERATE(7U, 599U);
  numbers[index] = -kOverflowThreshold;
  const std::string cause = " has the value -3.40282357e+38, which ";
  check_rejected<float>(make_vector_file("f8", numbers), std::to_string(index) + cause + "float32");
  check_rejected<std::complex<float>>(make_vector_file("f8", numbers), std::to_string(index) + cause + "complex64");
  check_rejected<std::complex<float>>(make_vector_file("c16", numbers), std::to_string(index / 2) + cause);

  CHECK(load<Half>(make_vector_file<float>("f4", {65519})).item() == 65504);
  check_rejected<Half>(make_vector_file<float>("f4", {65520}), "65520, which float16 cannot represent");
  if constexpr (std::numeric_limits<long double>::max_exponent > std::numeric_limits<double>::max_exponent) {
    const std::string code = "f" + std::to_string(sizeof(long double));
    check_rejected(make_vector_file<long double>(code, {kInfinity, 1e400L}), "element 1 has the value 1e+400");
  }
}

TEST_CASE_METHOD(NpyFixture, "a file truncated at any length is rejected") {
  const std::string bytes =
      make_npy_file(make_header_dict("<f8", "(2,)"), to_bytes<double>({1, 2}), GENERATE('\1', '\2'));
  check_rejected("", "empty");
  for (std::size_t length = 1; length < bytes.size(); ++length) check_rejected(bytes.substr(0, length), "truncated");
}

TEST_CASE_METHOD(NpyFixture, "invalid shapes are rejected before allocating") {
  check_rejected(make_npy_file(make_header_dict("<f8", "(1000000000000000,)")),
                 "needs 8000000000000000 bytes, but only 0");
  check_rejected(make_npy_file(make_header_dict("<f8", "(4294967296, 4294967296)")), "too large");
  check_rejected(make_npy_file(make_header_dict("<f8", "(0, 4294967296, 4294967296)")), "too large");
  check_rejected(make_npy_file(make_header_dict("<f8", "(99999999999999999999,)")), "too large");
  check_rejected(make_npy_file(make_header_dict("<f8", "(-1,)")), "negative");
  std::string ones;
  for (int d = 0; d < 64; ++d) ones += "1,";
  CHECK(load(make_npy_file(make_header_dict("|u1", "(" + ones + ")"), "x")).dim() == 64);
  check_rejected(make_npy_file(make_header_dict("|u1", "(" + ones + "1)"), "x"), "more than 64 dimensions");
}

TEST_CASE_METHOD(NpyFixture, "a malformed header is rejected with the cause") {
  check_rejected(make_npy_file(make_header_dict("<f8", "(0,)"), "", 4), "3.0, got 4.0");
  check_rejected("\x93NUMPY\2\0\xff\xff\xff\xff"s, "at most 65535 bytes");
  check_rejected(make_npy_file("{'descr': '<f8', 'shape': ()}"), "no 'fortran_order'");
  check_rejected(make_npy_file("{'descr': '<f8', 'fortran_order': True}"), "no 'shape'");
  check_rejected(make_npy_file("{}"), "no 'descr'");
  check_rejected(make_npy_file("{'size': 3}"), "unknown key 'size'");
  check_rejected(make_npy_file("{'descr': '<f8"), "expected a quoted string");
  check_rejected(make_npy_file(make_header_dict("<f8", "(0,)", "0")), "expected True or False");
  check_rejected(make_npy_file(make_header_dict("<f8", "(2.5,)")), "expected ',' or ')' at \".5");
  check_rejected(make_npy_file(make_header_dict("<f8", "(0,)") + "x"), "nothing after");
}

TEST_CASE_METHOD(NpyFixture, "errors identify other file formats and unsupported dtypes") {
  check_rejected("PK\3\4\x14\0\0\0"s, ".npz");
  check_rejected("\x80\4\x95\0"s, "pickle");
  check_rejected("1,2\n", "text");
  check_rejected(make_npy_file(make_header_dict("|O", "(1,)")), "Python objects");
  check_rejected(make_npy_file(make_header_dict("<U3", "(1,)")), "strings");
  check_rejected(make_npy_file(make_header_dict("<M8[s]", "(1,)")), "dates");
  check_rejected(make_npy_file(make_header_dict("<i3", "(1,)")), "'<i3' is not a supported numeric type");
  check_rejected(make_npy_file("{'descr': [('x', '<f4')]}"), "structured");
  CHECK_THROWS_WITH(load_npy<double>(directory), ContainsSubstring("got a directory"));
  CHECK_THROWS_WITH(load_npy<double>(directory / "none"),
                    ContainsSubstring("none': cannot open the file: No such file"));
}

TEST_CASE_METHOD(NpyFixture, "a corrupt header either throws Error or loads no more elements than the file has bytes") {
  std::mt19937 random(1);
  const std::string valid_bytes = make_npy_file(make_header_dict("<i2", "(2, 3)"), std::string(12, 'x'));
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = valid_bytes;
    bytes[random() % bytes.size()] =
        trial % 2 == 0 ? valid_bytes[random() % valid_bytes.size()] : static_cast<char>(random());
    std::int64_t loaded = 0;
    try {
      loaded = load(bytes).numel();
    } catch (const Error& error) {
      CHECK_THAT(error.what(), ContainsSubstring(path.string()));
    }
    CHECK(loaded <= 12);
  }
}

TEST_CASE_METHOD(NpyFixture, "a saved file has the bytes that the format specifies") {
  const auto pad_header = [](std::string header) { return header.append(117 - header.size(), ' ') += '\n'; };
  const Tensor x = arange(6.0, kFloat64).view({2, 3});
  save_npy(path, x.t());
  CHECK(read_file() ==
        make_npy_file(pad_header(make_header_dict("<f8", "(3, 2)")), to_bytes<double>({0, 3, 1, 4, 2, 5})));
  save_npy(path, x[0] > 0);
  CHECK(read_file() == make_npy_file(pad_header(make_header_dict("|b1", "(3,)")), "\0\1\1"s));
  save_npy(path, x[1][1].to(kUInt16));
  CHECK(read_file() == make_npy_file(pad_header(make_header_dict("<u2", "()")), "\4\0"s));
  save_npy(path, empty({0, 2}, kComplex128));
  CHECK(read_file() == make_npy_file(pad_header(make_header_dict("<c16", "(0, 2)"))));
  CHECK(count_files() == 1);
}

TEST_CASE_METHOD(NpyFixture, "views and expressions larger than a slab are saved in logical order") {
  const Shape sizes = GENERATE(Shape{300'001, 1, 1}, Shape{70, 61, 83}, Shape{140'000, 2, 2}, Shape{2, 70'000, 3});
  const Tensor x = arange(sizes[0] * sizes[1] * sizes[2], kFloat64).view(sizes).permute({2, 1, 0});
  const Tensor row = arange(sizes[0], kFloat64);
  save_npy(path, x);
  CHECK((get_elements(load_npy<double>(path)) == get_elements(x)));
  save_npy(path, row - x);
  CHECK((get_elements(load_npy<double>(path)) == get_elements(Tensor(row - x))));
}

TEST_CASE_METHOD(NpyFixture, "a failed save leaves the old file and nothing else") {
  write_file("old");
  const Tensor x = zeros({100'000}, kFloat64);

  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  CHECK_THROWS_WITH(support::run_with_resource_limit(RLIMIT_FSIZE, 4096, [&] { save_npy(path, x); }),
                    ContainsSubstring("x.npy': cannot write the file: File too large"));
  std::signal(SIGXFSZ, handler);

  CHECK_THROWS_WITH(save_npy(directory / "none" / "x.npy", x), ContainsSubstring("directory does not exist"));
  CHECK_THROWS_WITH(save_npy(directory, x), ContainsSubstring("Is a directory"));
  CHECK(read_file() == "old");
  CHECK(count_files() == 1);
}

TEST_CASE_METHOD(NpyFixture, "saving keeps permissions and links") {
  const Tensor x = zeros({3}, kFloat64);
  const fs::path link = directory / "link.npy";
  fs::create_symlink("x.npy", link);
  save_npy(link, x);  // the link's target does not exist yet
  constexpr auto kMode = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(path, kMode);
  save_npy(link, x.slice(0, 1));
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path).permissions() == kMode);
  CHECK(load_npy<double>(path).numel() == 2);
  CHECK(count_files() == 2);
}

TEST_CASE_METHOD(NpyFixture, "a pipe is written in place, and rejected for loading") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  CHECK_THROWS_WITH(load_npy<double>(path), ContainsSubstring("pipe"));
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  save_npy(path, zeros({3}, kFloat64));
  char bytes[256];
  CHECK(read(reader, bytes, sizeof bytes) == 128 + 3 * 8);
  close(reader);
  CHECK(fs::is_fifo(path));
}

TEST_CASE_METHOD(NpyFixture, "NpyWriter produces the bytes of save_npy, and only once it is closed") {
  const Tensor x = arange(24.F).view({2, 3, 4});
  save_npy(path, x * 2);
  const std::string expected = read_file();
  write_file("old");
  NpyWriter file(path, x.sizes());
  file.append(x.slice(0, 0, 1) * 2);
  CHECK_THROWS_WITH(file.append(x), ContainsSubstring("at most the remaining 12 elements"));
  CHECK_THROWS_WITH(file.append(ones({4, 3})), ContainsSubstring("to match the end of [2, 3, 4], got shape [4, 3]"));
  CHECK_THROWS_WITH(file.close(), ContainsSubstring("12 elements of [2, 3, 4] are still to be written"));
  file.append(x[1] * 2);
  CHECK(read_file() == "old");
  file.close();
  CHECK(read_file() == expected);
  CHECK(npy_dtype(path) == kFloat32);
  CHECK_THROWS_WITH(file.close(), ContainsSubstring("the writer is closed"));
  NpyWriter<double>(path, {5}).append(ones({2}, kFloat64));
  CHECK((read_file() == expected && count_files() == 1));
}
