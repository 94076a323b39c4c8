// Prints docs/reference/pointwise.md from the ops' descriptions. Given that file's path, it checks the file instead.
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <tensor/tensor.hpp>

using namespace tensor;

namespace {

constexpr const char* kIntroduction = R"(# Pointwise ops and activations

`tools/print_reference.cpp` generates this page from the ops' descriptions, which programs can read too:
`tensor::ops::Xlogy::description`.

Every op is lazy, broadcasts, and accepts scalars for all but one of its tensors. It is a function with `_out` and
`_outf` forms; the table shows which also have a method (`.`), an in-place form (`_`) and a
[derivative](../guide/autodiff.md) (∂). Arguments are positional in C++, with `std::nullopt` for `None`. `special.ndtr` is `tensor::special::ndtr`, and a string argument is an enum, as in
`Approximate::Tanh`. Every op runs on the CPU and on [CUDA](../guide/cuda.md).

The dtypes are those that the operands may promote to: **b**ool, **i**ntegers, **f**loats, **c**omplex.

The operators `+ - * / % & | ^ << >>`, their compound assignments, `== != < <= > >=` and unary `-` and `~` call these ops.
`%` is `remainder`. They replace ATen's `__and__`, `__or__`, `__xor__`, `__lshift__` and `__rshift__`;
`where` replaces `_s_where`, and `log_sigmoid` replaces `log_sigmoid_forward`.
)";

std::string format_dtypes(TypeSet set) {
  if (set.contains(kFloat32) && !set.contains(kFloat16)) return "float32, float64";
  return std::string(set.contains(kBool) ? "b" : "") + (set.contains(kInt32) ? "i" : "") +
         (set.contains(kFloat32) ? "f" : "") + (set.contains(kComplex64) ? "c" : "");
}

const char* format_result_type(const Description& op) {
  if (op.result == Result::Boolean) return "bool";
  if (op.result == Result::Complex) return "complex";
  if (op.result == Result::Real) return op.promotion == Promotion::ToFloat ? "real float" : "real";
  return op.promotion == Promotion::ToFloat  ? "float"
         : op.promotion == Promotion::Common ? "same"
                                             : "same; int64 for bool";
}

void print_row(std::ostream& page, const Description& op, std::string_view forms, const std::string& signature = "") {
  page << "| `" << op.name << '(' << signature;
  for (int i = 0; signature.empty() && i < op.arguments.size(); ++i) page << (i > 0 ? ", " : "") << op.arguments[i];
  page << ")` | ";
  for (const char character : op.summary)
    page << (character == '|' || character == '*' || character == '<' ? "\\" : "") << character;
  const bool has_explicit_method = op.name == "where" || op.name == "polygamma";  // see ops/methods/tensor_methods.hpp
  page << " | " << format_dtypes(op.accepts) << " | " << format_result_type(op) << " | "
       << (forms == "METHOD" || forms == "IN_PLACE" || has_explicit_method ? "`.` " : "")
       << (forms.starts_with("IN_PLACE") || op.name == "polygamma" ? "`_` " : "")
       << (op.accepts.contains(kFloat32) && op.result != Result::Boolean && op.derivative != Derivative::None ? "∂ "
                                                                                                              : "")
       << "|\n";
}

}  // namespace

int main(int argc, char** argv) {
  std::ostringstream page;
  page << kIntroduction;
#define ROW(Op, name, forms) print_row(page, ops::Op::description, #forms);
#define SECTION(title, list)                                                                        \
  page << "\n## " title "\n\n| Op | Computes | Dtypes | Result | Forms |\n|---|---|---|---|---|\n"; \
  list(ROW)
  SECTION("Arithmetic", TENSOR_ARITHMETIC_OPS)
  SECTION("Division", TENSOR_DIVISION_OPS)
  SECTION("Rounding", TENSOR_ROUNDING_OPS)
  SECTION("Comparison", TENSOR_COMPARISON_OPS)
  SECTION("Bitwise and logical ops", TENSOR_LOGIC_OPS)
  SECTION("Selection", TENSOR_SELECTION_OPS)
  SECTION("Complex numbers", TENSOR_COMPLEX_OPS)
  SECTION("Roots and powers", TENSOR_POWER_OPS)
  SECTION("Exponentials and logarithms", TENSOR_EXPONENTIAL_OPS)
  SECTION("Trigonometric and hyperbolic functions", TENSOR_TRIGONOMETRIC_OPS)
  SECTION("Special functions", TENSOR_SPECIAL_OPS)
  TENSOR_SPECIAL_NAMESPACE_OPS(ROW)
  SECTION("Activations", TENSOR_ACTIVATION_OPS)
  print_row(page, ops::Prelu::description, "METHOD");
  print_row(page, ops::Glu::description, "FUNCTION", "input, dim=-1");

  if (argc == 1) return std::cout << page.str() ? 0 : 1;
  std::ostringstream file;
  file << std::ifstream(argv[1]).rdbuf();
  if (file.str() == page.str()) return 0;
  std::cerr << "the reference is out of date; run: " << argv[0] << " > " << argv[1] << '\n';
  return 1;
}
