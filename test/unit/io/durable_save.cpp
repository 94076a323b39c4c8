// The durability of saves in every format. This program replaces fsync and access, to observe and to fail them.
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <sstream>
#include <tensor/io/npz.hpp>
#include <tensor/io/safetensors.hpp>

#include <catch2/generators/catch_generators.hpp>

#include "support/child_process.hpp"
#include "support/tensors.hpp"

using namespace tensor;
using namespace support;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

/// Is called in place of fsync, if set.
std::function<int(int)> fsync_hook;
/// Without procfs, a save uses a named temporary file, as it does on a file system that lacks O_TMPFILE.
bool is_procfs_hidden = false;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int fsync(int descriptor) {
  return fsync_hook ? fsync_hook(descriptor) : static_cast<int>(syscall(SYS_fsync, descriptor));
}

extern "C" int access(const char* path, int mode) noexcept {
  return is_procfs_hidden && std::string_view(path).starts_with("/proc/") ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace {

enum class Format : std::uint8_t { Npy, NpyWriter, Npz, Safetensors };

Format generate_format() { return GENERATE(Format::Npy, Format::NpyWriter, Format::Npz, Format::Safetensors); }

void save_as(Format format, const std::string& path, const Tensor<float>& x) {
  if (format == Format::Npy) return save_npy(path, x);
  if (format == Format::Npz) return save_npz(path, {{"x", x}});
  if (format == Format::Safetensors) return save_safetensors(path, {{"x", x}});
  NpyWriter writer(path, x.sizes());
  writer.append(x);
  writer.close();
}

Floats load_as(Format format, const std::string& path) {
  if (format == Format::Npz) return get_values(load_npz(path).get("x"));
  return get_values(format == Format::Safetensors ? load_safetensors(path).get("x") : load_npy(path));
}

struct SaveFixture {
  fs::path original_directory = fs::current_path();
  fs::path directory = fs::temp_directory_path() / ("tensor-durable-" + std::to_string(getpid()));
  std::string path = directory / "file";
  Tensor<float> x = arange(3.F);
  Floats expected{0, 1, 2};

  SaveFixture() { fs::create_directory(directory); }
  ~SaveFixture() {
    fsync_hook = nullptr;
    is_procfs_hidden = false;
    fs::current_path(original_directory);
    fs::remove_all(directory);
  }

  void write_file(const std::string& bytes) const { std::ofstream(path, std::ios::binary) << bytes; }
  std::string read_file() const {
    return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  }
  std::ptrdiff_t count_files() const { return std::distance(fs::directory_iterator(directory), {}); }
};

}  // namespace

TEST_CASE_METHOD(SaveFixture, "a save flushes all data before the rename, and the directory after it") {
  const Format format = generate_format();
  const bool target_exists = GENERATE(false, true);
  is_procfs_hidden = GENERATE(false, true);
  if (target_exists) write_file("old");
  const std::string old_bytes = read_file();
  std::vector<std::string> flushed_bytes, target_bytes;
  fsync_hook = [&](int descriptor) {
    const std::string flushed_path = "/proc/self/fd/" + std::to_string(descriptor);
    flushed_bytes.push_back(fs::equivalent(flushed_path, directory)
                                ? "the directory"
                                : (std::ostringstream() << std::ifstream(flushed_path).rdbuf()).str());
    target_bytes.push_back(read_file());
    return 0;
  };
  save_as(format, path, x);
  CHECK(flushed_bytes == std::vector{read_file(), "the directory"s});
  CHECK(target_bytes == std::vector{old_bytes, read_file()});
  CHECK(load_as(format, path) == expected);
  CHECK(count_files() == 1);
}

TEST_CASE_METHOD(SaveFixture, "a failed flush throws and keeps the old file, and an unsupported one is skipped") {
  const Format format = generate_format();
  is_procfs_hidden = GENERATE(false, true);
  write_file("old");
  fsync_hook = [](int /*descriptor*/) { return errno = EIO, -1; };
  CHECK_ERROR(save_as(format, path, x), "cannot write the file: Input/output error");
  CHECK((read_file() == "old" && count_files() == 1));
  fsync_hook = [](int /*descriptor*/) { return errno = EINVAL, -1; };
  save_as(format, path, x);
  CHECK(load_as(format, path) == expected);
}

TEST_CASE_METHOD(SaveFixture, "a signal that ends a save leaves only the old file") {
  const Format format = generate_format();
  const int signal_number = GENERATE(SIGTERM, SIGKILL);
  write_file("old");
  const pid_t child = start_child([&] {
    fsync_hook = [&](int /*descriptor*/) { return std::raise(signal_number); };
    save_as(format, path, x);
    return false;
  });
  CHECK(wait_for_child(child) == -signal_number);
  CHECK((read_file() == "old" && count_files() == 1));
}

TEST_CASE_METHOD(SaveFixture, "a save to a descriptor path writes the open file") {
  const Format format = generate_format();
  const std::string prefix = GENERATE("/proc/self/fd/", "/dev/fd/");
  const bool is_unlinked = GENERATE(false, true);
  write_file(std::string(5000, 'x'));
  const int descriptor = open(path.c_str(), O_RDWR);
  if (is_unlinked) fs::remove(path);
  const std::string descriptor_path = prefix + std::to_string(descriptor);
  CHECK_ERROR(save_safetensors(descriptor_path, {{"x", x}, {"x", x}}), "appears twice");
  CHECK(lseek(descriptor, 0, SEEK_END) == 5000);
  fs::create_symlink(descriptor_path, directory / "link");  // as /dev/stdout is
  save_as(format, directory / "link", x);
  CHECK(lseek(descriptor, 0, SEEK_END) < 5000);
  CHECK(load_as(format, descriptor_path) == expected);
  CHECK(count_files() == (is_unlinked ? 1 : 2));
  close(descriptor);
}

TEST_CASE_METHOD(SaveFixture, "save_npz rejects a pipe before writing to it") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  CHECK_ERROR(save_npz(path, {{"x", x}}), "cannot seek in the file");
  char byte = 0;
  CHECK(read(reader, &byte, 1) == 0);
  close(reader);
}

TEST_CASE_METHOD(SaveFixture, "a path with a NUL is rejected, not truncated") {
  CHECK_THROWS_AS(save_as(generate_format(), path + "\0.npy"s, x), Error);
  CHECK(count_files() == 0);
}

TEST_CASE_METHOD(SaveFixture, "the destructor of NpyWriter closes a complete file and discards an incomplete one") {
  is_procfs_hidden = GENERATE(false, true);
  NpyWriter(path, {4}).append(x);
  CHECK(count_files() == 0);
  NpyWriter(path, {3}).append(x);
  CHECK(get_values(load_npy(path)) == expected);
  CHECK(count_files() == 1);
}

TEST_CASE_METHOD(SaveFixture, "NpyWriter keeps its directory after chdir") {
  is_procfs_hidden = GENERATE(false, true);
  fs::create_directory(directory / "other");
  fs::current_path(directory);
  NpyWriter complete("file", {3});
  fs::current_path("other");
  complete.append(x);
  complete.close();
  CHECK(get_values(load_npy(path)) == expected);
  CHECK(fs::is_empty(directory / "other"));
}

TEST_CASE_METHOD(SaveFixture, "SIGTERM leaves no file of an open NpyWriter") {
  const pid_t child = start_child([&] {
    NpyWriter writer(path, {6});
    writer.append(x);
    return std::raise(SIGTERM) == 0;
  });
  CHECK(wait_for_child(child) == -SIGTERM);
  CHECK(count_files() == 0);
}

TEST_CASE_METHOD(SaveFixture, "a forked child neither writes, closes nor discards the NpyWriter of its parent") {
  is_procfs_hidden = GENERATE(false, true);
  std::optional<NpyWriter<float>> writer(std::in_place, path, Shape{3});
  NpyWriter<float>& open_writer = *writer;
  CHECK(wait_for_child(start_child([&] { return open_writer.append(x), true; })) == 1);
  open_writer.append(x);
  CHECK(wait_for_child(start_child([&] { return writer.reset(), true; })) == 0);
  CHECK(!fs::exists(path));
  open_writer.close();
  CHECK(get_values(load_npy(path)) == expected);
}
