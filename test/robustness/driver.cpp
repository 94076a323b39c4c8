// Runs the cases that are linked with it: on edge-case shapes, layouts and values; with each allocation failing in
// turn; and on several threads concurrently.
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <tensor/random.hpp>
#include <thread>

#include "robustness/driver.hpp"
#include "support/tensors.hpp"

using namespace robustness;
using detail::Handle, detail::View;

namespace {

/// The allocation with the index `failing_index` fails, and so does the next, since the library retries once.
std::atomic<std::int64_t> failing_index = -2, allocation_count = 0;

void* allocate(std::size_t bytes, std::size_t alignment) {
  if (const std::int64_t distance = allocation_count++ - failing_index; distance == 0 || distance == 1) return nullptr;
  void* block = nullptr;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : nullptr;
}

enum class Layout : std::uint8_t { Contiguous, Expanded, Transposed, Reversed, Misaligned, Overlapped };

struct OperandConfig {
  std::int64_t n, m, k;
  Layout layout = Layout::Contiguous;
  bool is_0d = false, has_special_values = false;
};

template <class F>
void visit_as_tensor(ScalarType type, const View& view, const F& f) {
  visit(type, [&]<class T>(Dtype<T>) { f(Tensor<T>(Handle(view))); });
}

/// Copies element by element, so that no engine is involved.
Handle copy_elements(const View& destination, const View& source, ScalarType type) {
  visit_as_tensor(type, destination, [&]<class X>(const X& x) { std::ranges::copy(X(Handle(source)), x.begin()); });
  return Handle(destination);
}

/// Allocates exactly the view's extent plus `padding` elements, so that AddressSanitizer detects out-of-bounds
/// accesses.
Handle make_view(ScalarType type, const Shape& sizes, Layout layout, std::int64_t padding = 0) {
  const auto rank = std::ssize(sizes);
  Shape strides = sizes;
  std::int64_t extent = 1, offset = 0;
  for (std::int64_t i = 0; i < rank; ++i) {
    const std::int64_t d = layout == Layout::Transposed ? i : rank - 1 - i;
    strides[d] = layout == Layout::Expanded && d == 0 ? 0 : extent;
    if (strides[d] != 0 || sizes[d] == 0) extent *= sizes[d];
    if (layout == Layout::Reversed) strides[d] *= -1, offset = std::max<std::int64_t>(extent - 1, 0);
  }
  if (layout == Layout::Misaligned) offset = 1, ++extent;
  return visit(type, [&]<class T>(Dtype<T>) {
    const std::shared_ptr<T[]> memory(new T[static_cast<std::size_t>(extent + padding)]());
    return from_blob(memory.get() + offset, sizes, strides, [memory](T* /*data*/) {}).handle();
  });
}

class GeneratedOperands final : public Operands {
 public:
  /// With `is_contiguous`, the operands have the values of `config`'s layout, but are contiguous.
  GeneratedOperands(const OperandConfig& config, bool is_contiguous) : config_(config), is_contiguous_(is_contiguous) {
    n = config.n, m = config.m, k = config.k;
  }

  /// Returns nullopt if the op throws an Error.
  std::optional<Results> run(const Case& test_case) {
    next_index_ = 0;
    Results results;
    try {
      test_case.run(*this, results);
    } catch (const Error& error) {
      message = error.what();
      return {};
    }
    return results;
  }

  bool are_unchanged(bool include_written) const {
    return std::ranges::all_of(operands_, [&](const Operand& operand) {
      Results current, original_values;
      current.add(operand.handle, operand.type), original_values.add(operand.original, operand.type);
      return (operand.is_written && !include_written) ||
             support::are_bitwise_identical(current.numbers, original_values.numbers);
    });
  }

  /// Replaces each operand that the op writes with a new copy of its original value.
  void reset_written_operands() {
    for (Operand& operand : operands_) {
      if (operand.is_written)
        operand.handle = copy_elements(make_view(operand.type, operand.handle.size_list(), Layout::Contiguous),
                                       operand.original, operand.type);
    }
  }

  bool has_written_operand() const { return std::ranges::any_of(operands_, &Operand::is_written); }

  std::string message;

 private:
  struct Operand {
    Handle handle, original;
    ScalarType type;
    bool is_written;
  };
  static constexpr std::int64_t kPaddingCount = 1 << 16;

  double draw_value(OperandKind kind, std::int64_t bound, std::int64_t index, std::int64_t matrix_size) {
    if (kind == OperandKind::Index) return static_cast<double>(random_.draw_below(std::max<std::int64_t>(bound, 1)));
    if (kind == OperandKind::SmallInteger) return static_cast<double>(1 + random_.draw_below(5));
    if (kind == OperandKind::Boolean) return static_cast<double>(random_.draw_below(2));
    if (config_.has_special_values && random_.draw_one_in(9))
      return std::array{NAN, INFINITY, -INFINITY, -0.F}[static_cast<std::size_t>(random_.draw_below(4))];
    if (kind == OperandKind::UnitInterval) return static_cast<double>(1 + random_.draw_below(63)) / 64;
    if (kind == OperandKind::PositiveDefinite)
      return index % (matrix_size + 1) == 0
                 ? static_cast<double>(matrix_size + 1)
                 : std::cos(
                       static_cast<double>(index / matrix_size * (index % matrix_size)));  // NOLINT(*-integer-division)
    return random_.draw_number<double>() / 4;
  }

  Handle get_next_operand(ScalarType type, OperandKind kind, const Shape& requested_sizes,
                          std::int64_t bound) override {
    if (next_index_ < operands_.size()) return operands_[next_index_++].handle;
    const Shape sizes = config_.is_0d ? Shape() : requested_sizes;
    Handle handle = make_view(type, sizes, config_.layout, config_.layout == Layout::Overlapped ? kPaddingCount : 0);
    visit_as_tensor(type, handle, [&]<class X>(const X& x) {
      using T = typename X::value_type;
      std::int64_t index = 0;
      for (T& element : x) {
        element = static_cast<T>(static_cast<float>(draw_value(kind, bound, index++, sizes.empty() ? 1 : sizes[0])));
        if constexpr (X::is_complex()) element.imag(static_cast<float>(draw_value(kind, 0, 0, 0)));
      }
    });
    const auto make_contiguous_copy = [&] {
      return copy_elements(make_view(type, sizes, Layout::Contiguous), handle, type);
    };
    operands_.push_back(
        {is_contiguous_ ? make_contiguous_copy() : handle, make_contiguous_copy(), type, kind == OperandKind::Written});
    return operands_[next_index_++].handle;
  }

  Handle make_destination(ScalarType type, const Shape& sizes) override {
    const auto size = static_cast<std::int64_t>(element_size(type));
    if (is_contiguous_ || config_.layout != Layout::Overlapped || operands_.empty() ||
        (support::count_shape_elements(sizes.vec()) + 1) * size > kPaddingCount)
      return make_view(type, sizes,
                       is_contiguous_ || config_.layout == Layout::Expanded ? Layout::Contiguous : config_.layout);
    // The evaluation order of arguments is unspecified, so this alternates between the first and the last operand.
    const Operand& input = (sizes.size() + static_cast<std::size_t>(n)) % 2 == 0 ? operands_.front() : operands_.back();
    return visit(type, [&](auto dtype) {
      return from_blob(static_cast<void*>(input.handle.data + size), sizes, dtype).handle();
    });
  }

  OperandConfig config_;
  bool is_contiguous_;
  support::Random random_{1};
  std::vector<Operand> operands_;
  std::size_t next_index_ = 0;
};

bool are_results_identical(const Results& a, const Results& b) {
  return std::ranges::equal(a.numbers, b.numbers, [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

constexpr OperandConfig kDefaultConfig{5, 19, 3}, kLargeConfig{68, 130, 6};

void compare_with_contiguous(const Case& test_case, const OperandConfig& config) {
  CAPTURE(test_case.name, config.n, config.m, config.k, config.layout, config.is_0d, config.has_special_values);
  GeneratedOperands contiguous_operands(config, true), strided_operands(config, false);
  manual_seed(1);
  const auto expected = contiguous_operands.run(test_case);
  manual_seed(1);
  const auto actual = strided_operands.run(test_case);
  CAPTURE(contiguous_operands.message, strided_operands.message);
  const bool may_throw =
      test_case.depends_on_strides || (config.layout == Layout::Expanded && strided_operands.has_written_operand());
  const bool is_correct = actual
                              ? test_case.depends_on_strides || (expected && are_results_identical(*actual, *expected))
                              : !expected || may_throw;
  const bool are_inputs_unchanged =
      (actual && config.layout == Layout::Overlapped) || strided_operands.are_unchanged(!actual);
  CHECK(is_correct);
  CHECK(are_inputs_unchanged);
}

/// Returns true if the op writes an operand. After the first few allocations, the step between failures increases.
bool fail_each_allocation(const Case& test_case, OperandConfig config) {
  config.layout = Layout::Transposed;
  GeneratedOperands operands(config, false);
  const auto run_failing_at = [&](std::int64_t allocation_index) {
    operands.reset_written_operands();
    manual_seed(1);
    release_cached_memory();
    std::optional<Results> actual;
    allocation_count = 0, failing_index = allocation_index;
    try {
      actual = operands.run(test_case);
    } catch (const std::bad_alloc&) {
      actual.reset();
    }
    failing_index = -2;
    return actual;
  };
  run_failing_at(-2);
  const auto expected = run_failing_at(-2);
  for (std::int64_t allocation_index = 0, count = allocation_count; expected && allocation_index < count;
       allocation_index += 1 + allocation_index * allocation_index / 1600) {
    const auto actual = run_failing_at(allocation_index);
    CAPTURE(test_case.name, config.n, allocation_index);
    const bool is_correct = actual ? test_case.depends_on_strides || are_results_identical(*actual, *expected)
                                   : operands.are_unchanged(true);
    CHECK(is_correct);
  }
  return operands.has_written_operand();
}

}  // namespace

void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes, 16); }
void* operator new(std::size_t bytes) {
  void* const block = allocate(bytes, 16);
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
void operator delete(void* block) noexcept { std::free(block); }

std::vector<Case>& robustness::get_cases() {
  static std::vector<Case> all;
  return all;
}

void Results::add(const View& view, ScalarType type) {
  // The op has returned, so an allocation failure here must not be attributed to it.
  failing_index = -2;
  numbers.push_back(view.rank);
  for (const std::int64_t size : view.size_list()) numbers.push_back(static_cast<double>(size));
  visit_as_tensor(type, view, [&]<class X>(const X& x) {
    for (const auto element : x) {
      if constexpr (X::is_complex())
        numbers.insert(numbers.end(), {element.real(), element.imag()});
      else
        numbers.push_back(static_cast<double>(element));
    }
  });
}

TEST_CASE("each case is a valid call") {
  for (const Case& test_case : get_cases()) {
    GeneratedOperands operands(kDefaultConfig, true);
    const bool has_succeeded = operands.run(test_case).has_value();
    CAPTURE(test_case.name, operands.message);
    CHECK(has_succeeded);
  }
}

TEST_CASE("edge-case operands produce the result of contiguous ones, or an Error") {
  using enum Layout;
  for (const Case& test_case : get_cases()) {
    for (const Layout layout : {Expanded, Transposed, Reversed, Misaligned, Overlapped}) {
      for (OperandConfig config :
           {kDefaultConfig, OperandConfig{4, 8, 2}, OperandConfig{1, 1, 1}, OperandConfig{1, 19, 3},
            OperandConfig{5, 1, 3}, OperandConfig{0, 19, 3}, OperandConfig{5, 0, 3}, OperandConfig{5, 19, 0},
            OperandConfig{.n = 5, .m = 19, .k = 3, .is_0d = true},
            OperandConfig{.n = 5, .m = 19, .k = 3, .has_special_values = true}}) {
        config.layout = layout;
        compare_with_contiguous(test_case, config);
      }
    }
    compare_with_contiguous(test_case, {kLargeConfig.n, kLargeConfig.m, kLargeConfig.k, Transposed});
  }
}

TEST_CASE("a failed allocation throws, and leaves the operands unchanged") {
  // Only large operands need a heap-allocated workspace.
  for (const Case& test_case : get_cases()) {
    if (fail_each_allocation(test_case, kDefaultConfig)) fail_each_allocation(test_case, kLargeConfig);
  }
}

TEST_CASE("threads share operands", "[threads]") {
  for (const Case& test_case : get_cases()) {
    GeneratedOperands operands(kDefaultConfig, true);
    const auto expected = operands.run(test_case);
    std::atomic<int> correct_count = 0;
    std::vector<std::jthread> threads;
    for (int i = 0; i < 3; ++i) {
      threads.emplace_back([&, thread_operands = operands]() mutable {
        thread_operands.reset_written_operands();
        const auto actual = thread_operands.run(test_case);
        correct_count +=
            actual && expected && (test_case.is_random || are_results_identical(*actual, *expected)) ? 1 : 0;
      });
    }
    threads.clear();
    CAPTURE(test_case.name);
    CHECK(correct_count == 3);
  }
}
