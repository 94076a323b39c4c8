// safetensors and .npz files. `./dev check-all formats` compares them with the reference implementations.
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <tensor/io/npz.hpp>
#include <tensor/io/safetensors.hpp>
#include <thread>

#include "support/child_process.hpp"
#include "support/limits.hpp"
#include "support/tensors.hpp"

using namespace tensor;
using namespace support;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

struct ArchiveFixture {
  fs::path directory = fs::temp_directory_path() / ("tensor-archives-" + std::to_string(getpid()));
  std::string path = directory / "file";

  ArchiveFixture() { fs::create_directory(directory); }
  ~ArchiveFixture() { fs::remove_all(directory); }

  const std::string& write_file(const std::string& bytes) const {
    return std::ofstream(path, std::ios::binary) << bytes, path;
  }
  std::string read_file() const {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }

  SafetensorsFile load(const std::string& header, const std::string& data) const {
    std::string length;
    for (int i = 0; i < 8; ++i) length += static_cast<char>(header.size() >> 8 * i);
    return load_safetensors(write_file(length + header + data));
  }
};

std::string make_entry_json(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return R"({"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

}  // namespace

TEST_CASE_METHOD(ArchiveFixture, "safetensors round-trip, and writing to a loaded tensor never changes the file") {
  const Tensor w = arange(6.F).view({2, 3});
  save_safetensors(path, {{"odd", arange(3, kUInt8)}, {"a \"w\"\n", w.t()}, {"half", (w * 2).to(kBFloat16)}},
                   {{"k", "v"}});
  const std::string original_bytes = read_file();
  const Tensor loaded = [&] {
    const auto file = load_safetensors(path);
    CHECK(file.names() == std::vector<std::string>{"a \"w\"\n", "half", "odd"});
    CHECK((file.dtype("half") == kBFloat16 && file.shape("half") == Sizes{2, 3} && file.metadata().at("k") == "v"));
    CHECK(equal(file.get("half"), w * 2));
    CHECK_ERROR(file.get("hal"), "3 tensors is named 'hal'; the alphabetically adjacent name is 'half'");
    CHECK_ERROR(file.get<std::uint8_t>("half"), "'half': the stored dtype is bfloat16, which cannot be cast to uint8");
    return file.get("a \"w\"\n");
  }();
  CHECK(get_values(loaded.add_(1)) == Floats{1, 4, 2, 5, 3, 6});
  CHECK(read_file() == original_bytes);
  CHECK_ERROR(save_safetensors(path, {{"w", w}, {"w", w}}), "'w' appears twice");
  CHECK_ERROR(save_safetensors(path, {{"\xff", w}}), "must be UTF-8");
  CHECK_ERROR(save_safetensors(path, {{"z", w.to(kComplex128)}}), "which the format does not support");
  CHECK(read_file() == original_bytes);
  save_safetensors(path, std::map<std::string, Tensor<float>>{{"again", loaded}});
  CHECK(equal(load_safetensors(path).get("again"), loaded));
}

TEST_CASE_METHOD(ArchiveFixture, "loaded tensors keep their values when the file is overwritten or truncated") {
  const auto check_format = [&](const auto& save_file, const auto& load_file) {
    save_file(full({5000}, 2.F));
    const std::string other_bytes = read_file();
    save_file(ones({5000}));
    // Makes the next write detectable even where timestamps are coarse.
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::seconds(10));
    const auto file = load_file(path);
    const Tensor w = file.get("w");
    write_file(other_bytes);
    CHECK(get_values(w) == Floats(5000, 1));
    CHECK_ERROR(file.get("w"), "the file was modified after it was opened");
    fs::resize_file(path, 0);
    CHECK(get_values(w) == Floats(5000, 1));
    CHECK_ERROR(file.get("w"), "the file was truncated");

    // A save renames a new file over the path, which an open file does not see.
    save_file(ones({3}));
    const auto old_file = load_file(path);
    save_file(zeros({4}));
    CHECK(get_values(old_file.get("w")) == Floats(3, 1));
  };
  check_format([&](const Tensor<float>& w) { save_safetensors(path, {{"w", w}}); }, load_safetensors);
  check_format([&](const Tensor<float>& w) { save_npz(path, {{"w", w}}); }, load_npz);
}

TEST_CASE_METHOD(ArchiveFixture, "tensors from one safetensors file share no memory") {
  save_safetensors(path, {{"a", ones({2})}, {"b", full({2}, 2.F)}});
  const auto file = load_safetensors(path);
  Tensor a = file.get("a"), mapped_a = file.map("a");
  const Tensor b = file.get("b"), mapped_b = file.map("b");
  a.resize_({4}).zero_();
  CHECK_ERROR(mapped_a.resize_({4}), "a capacity of 2 elements");
  mapped_a.zero_();
  CHECK((get_values(b) == Floats{2, 2} && get_values(mapped_b) == Floats{2, 2}));
  CHECK((get_values(file.get("a")) == Floats{1, 1} && get_values(file.map("a")) == Floats{1, 1}));
}

TEST_CASE_METHOD(ArchiveFixture, "map returns the pages of the file, and a copy where it must convert") {
  save_safetensors(path, {{"empty", empty({0, 2})}, {"first", ones({3001})}, {"last", arange(6.F).view({2, 3})}});
  const Tensor mapped = load_safetensors(path).map("last");
  const Tensor converted = load_safetensors(path).map<double>("last");
  CHECK((mapped.sizes() == Sizes{2, 3} && get_values(mapped) == Floats{0, 1, 2, 3, 4, 5}));
  CHECK(load_safetensors(path).map("empty").sizes() == Sizes{0, 2});
  from_file(path, true).select(0, -1).fill_(9);
  CHECK((mapped(1, 2) == 9 && converted(1, 2) == 5));
}

TEST_CASE_METHOD(ArchiveFixture, "archives check conversions as load_npy does") {
  const NamedTensors tensors{{"count", full({1}, 257)}, {"large", full({1}, 3.4e38F)}};
  save_npz(path, tensors);
  CHECK_ERROR(load_npz(path).get<std::uint8_t>("count"), "'count': element 0 has the value 257, which uint8");
  save_safetensors(path, tensors);
  CHECK_ERROR(load_safetensors(path).get<BFloat16>("count"), "'count': element 0 has the value 257, which bfloat16");
  CHECK_ERROR(load_safetensors(path).get<BFloat16>("large"), "e+38, which bfloat16 cannot represent");
  save_safetensors(path, {{"x", full({1}, 65536, kBFloat16)}});
  CHECK_ERROR(load_safetensors(path).get<Half>("x"), "65536, which float16 cannot represent");
}

TEST_CASE_METHOD(ArchiveFixture, "a safetensors header may have whitespace, unknown fields and up to 100 MB") {
  const std::string float_one_bytes = "\0\0\x80\x3f"s,
                    header = R"({"x":)" + make_entry_json("F32", "[]", "[0,4]") + "}";
  for (const char* whitespace : {" ", "\n", "\t", "\r\n  "})
    CHECK(load(whitespace + header + whitespace, float_one_bytes).map("x").item() == 1);
  CHECK(load(header + std::string(20'000'000, ' '), float_one_bytes).get("x").item() == 1);
  CHECK(load(R"({"__metadata__":null,"x":{"shape":[1],"extra":[{"shape":[-1],"dtype":"U8"},2.5],)"
             R"("data_offsets":[0,4],"dtype":"F32","more":7}})",
             float_one_bytes)
            .shape("x") == Sizes{1});
  CHECK_ERROR(load_safetensors(write_file("\x01\xe1\xf5\x05\0\0\0\0{}"s)), "[1, 100000000] bytes, got 100000001");
  CHECK_ERROR(load(" []", ""), "not a JSON object");
  CHECK_ERROR(load("  ", ""), "the header is malformed");
  CHECK_ERROR(load(R"({"__metadata__":{"a":1}})", ""), "must map strings to strings");
  CHECK_ERROR(load(R"({"x":)" + make_entry_json("I32", "[]", "[0,4]") + "," + header.substr(1), float_one_bytes),
              "'x' appears twice");
  for (const char* shape : {"1", "[[1]]", "[1.0]", R"({"a":1})", R"(["1"])", "[9223372036854775808]"})
    CHECK_ERROR(load(R"({"x":)" + make_entry_json("F32", shape, "[0,4]") + "}", float_one_bytes),
                "expected shape to be");
  CHECK_ERROR(load_safetensors(write_file("a comma, then a space")), "got text");
}

TEST_CASE_METHOD(ArchiveFixture, "unaligned safetensors load, and invalid ones throw") {
  const std::string float_one_bytes = "\0\0\x80\x3f"s;
  for (const char* padding : {"", " ", "  ", "   "})
    CHECK(load(R"({"x":)" + make_entry_json("F32", "[]", "[0,4]") + "}" + padding, float_one_bytes).get("x").item() ==
          1);
  const auto load_entry = [&](const std::string& x, const std::string& extra_entries = "") {
    return load(R"({"x":)" + x + extra_entries + "}", float_one_bytes);
  };
  CHECK(get_values(load_entry(make_entry_json("BOOL", "[4]", "[0,4]")).get<bool>("x")) ==
        std::vector{false, false, true, true});
  CHECK_ERROR(load_entry(make_entry_json("F8_E4M3", "[4]", "[0,4]")).get("x"), "unsupported dtype 'F8_E4M3'");
  CHECK_ERROR(load_entry(make_entry_json("F32", "[2]", "[0,4]")), "'x': the shape [2] of float32 needs 8 bytes");
  CHECK_ERROR(load_entry(make_entry_json("F32", "[2]", "[0,8]")), "the file is truncated");
  CHECK_ERROR(load_entry(make_entry_json("U8", "[2]", "[2,4]")), "'x' starts at byte 2");
  CHECK_ERROR(load_entry(make_entry_json("U8", "[4]", "[0,4]"), R"(,"y":)" + make_entry_json("U8", "[3]", "[1,4]")),
              "'y' starts at byte 1");
  CHECK_ERROR(load_entry(make_entry_json("F32", "[-1]", "[0,4]")), "non-negative integers");
  CHECK_ERROR(load_entry(make_entry_json("F32", "[4611686018427387904,4]", "[0,4]")), "too large");
  CHECK_ERROR(load_entry(std::string(99, '[')), "nested more than 16 deep");
  CHECK(load_entry(make_entry_json("U8", "[4]", "[0,4]"), R"(,"__metadata__":{"a":"\"[[[[[[[[[[[[[[[[[[[[\\"})")
            .metadata()
            .size() == 1);
  CHECK_ERROR(load_entry("7"), "must have a dtype");
  CHECK_ERROR(load_entry("[1e999"), "the header is malformed");
  CHECK_ERROR(load_safetensors(write_file("\0\0\0\0\0\0\0\1{}"s)), "expected a header length in");
  CHECK_ERROR(load_safetensors(write_file("version https://git-lfs")), "Git LFS pointer");
  CHECK_ERROR(load_safetensors(write_file("")), "load_safetensors: '" + path + "': the file has only 0 bytes");
}

TEST_CASE_METHOD(ArchiveFixture, "npz files") {
  const Tensor w = sin(arange(6000.F)).view({20, 300});
  for (const bool compressed : {true, false}) {
    save_npz(path, {{"l/重", w.t()}, {"none", empty({0, 2}, kInt8)}}, compressed);
    const auto file = load_npz(path);
    CHECK((file.names() == std::vector<std::string>{"l/重", "none"} && file.dtype("none") == kInt8 &&
           file.shape("none") == Sizes{0, 2}));
    CHECK(equal(file.get<double>("l/重"), w.t()));
    CHECK_ERROR(file.get("w"), "none of the file's 2 tensors is named 'w'");
  }
  std::string bytes = read_file();
  CHECK_ERROR(save_npz(path, {{"w", w.to(kBFloat16)}}), "which the format does not support");
  CHECK_ERROR(save_npz(path, {{"\xff", w}}), "cannot add");
  CHECK(read_file() == bytes);

  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, directory / "link");
  save_npz(directory / "link", {});
  CHECK(load_npz(path).names().empty());
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  bytes[5000] ^= 1;
  CHECK_ERROR(load_npz(write_file(bytes)).get("l/重"), "the member is corrupt");
  CHECK_ERROR(load_npz(write_file(bytes.substr(0, 9000))), "truncated");
  CHECK_ERROR(load_npz(write_file("")), "the file is not a ZIP archive");
  CHECK_ERROR(load_npz(directory), "got a directory");
}

TEST_CASE_METHOD(ArchiveFixture, "a parent, its threads and its forked children read one NpzFile at once") {
  const Tensor w = sin(arange(6000.F));
  for (const bool compressed : {false, true}) {
    save_npz(path, {{"w", w}}, compressed);
    const auto file = load_npz(path);
    const auto read_and_compare = [&] {
      const auto is_correct = [&](const Tensor<float>& actual) {
        return std::equal(w.data_ptr(), w.data_ptr() + w.numel(), actual.data_ptr());
      };
      return is_correct(file.get("w")) && is_correct(load_npz(path).get("w"));
    };
    std::atomic<int> failure_count = 0;
#ifndef __SANITIZE_ADDRESS__  // whose allocator may be locked by another thread at the fork
    const std::jthread reader([&](const std::stop_token& token) {
      while (!token.stop_requested()) failure_count += read_and_compare() ? 0 : 1;
    });
#endif
    for (int trial = 0; trial < 40; ++trial) {
      const pid_t child = start_child(read_and_compare);
      CHECK(read_and_compare());
      REQUIRE(wait_for_child(child) == 0);
    }
    CHECK(failure_count == 0);
  }
}

TEST_CASE_METHOD(ArchiveFixture, "a full disk leaves the old file and nothing else") {
  write_file("old");
  const Tensor x = sin(arange(100'000));
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  CHECK_ERROR(run_with_resource_limit(RLIMIT_FSIZE, 4096, [&] { save_safetensors(path, {{"x", x}}); }),
              "File too large");
  CHECK_ERROR(run_with_resource_limit(RLIMIT_FSIZE, 4096, [&] { save_npz(path, {{"x", x}}, true); }), "File too large");
  CHECK_ERROR(run_with_resource_limit(RLIMIT_FSIZE, 4096, [&] { from_file(path, true, 100'000); }), "File too large");
  std::signal(SIGXFSZ, handler);
  CHECK(read_file() == "old");
  CHECK(std::distance(fs::directory_iterator(directory), {}) == 1);
}

#ifndef __SANITIZE_ADDRESS__  // which needs far more address space
TEST_CASE_METHOD(ArchiveFixture, "oversized declared sizes are rejected within 1 GB of address space") {
  const auto run_with_memory_limit = [](const auto& action) {
    run_with_resource_limit(RLIMIT_AS, 1'000'000'000, action);
  };
  const std::string dict = "{'descr': '<f8', 'fortran_order': False, 'shape': (100000, 100000)}\n";
  write_file("\x93NUMPY\1\0"s + static_cast<char>(dict.size()) + '\0' + dict);

  CHECK_ERROR(run_with_memory_limit([&] { load_npy<double>(path); }), "truncated");
  CHECK_ERROR(run_with_memory_limit(
                  [&] { load(R"({"x":)" + make_entry_json("U8", "[9000000000]", "[0,9000000000]") + "}", ""); }),
              "truncated");

  std::string brackets = "\0\0\0\1\0\0\0\0{\"x\":"s;
  brackets.resize(8 + (16 << 20), '[');
  CHECK_ERROR(run_with_memory_limit([&] { load_safetensors(write_file(brackets)); }), "nested");
  CHECK_ERROR(run_with_memory_limit([] { empty({1LL << 40, 1LL << 40}); }), "too large");
  CHECK_ERROR(run_with_memory_limit([] { empty({1 << 30}); }), "out of memory");
}
#endif

TEST_CASE_METHOD(ArchiveFixture, "two mappings of one file overlap") {
  const Tensor first = from_file(path, true, 5000).copy_(arange(5000));
  for (const bool shared : {true, false}) {
    const Tensor expected = first.slice(0, 0, -1) + 1;
    first.slice(0, 1) = from_file(path, shared).slice(0, 0, -1) + 1;
    CHECK(equal(first.slice(0, 1), expected));
  }
}
