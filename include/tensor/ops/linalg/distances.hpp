// Distances and angles between vectors.
#pragma once

#include <cstdint>

#include "tensor/lane/horizontal.hpp"
#include "tensor/ops/linalg/products.hpp"
#include "tensor/ops/pointwise/elementwise.hpp"
#include "tensor/ops/reduction/norms.hpp"

namespace tensor {

/// Whether `cdist` computes Euclidean distances with a matmul in double. That is faster, and accurate enough for
/// float32, so by default it does for more than 25 rows of any dtype but float64.
enum class ComputeMode : std::uint8_t { UseMmIfNecessary, UseMm, DoNotUseMm };

namespace detail::inline TENSOR_ISA {

/// Returns sqrt(|a|² + |b|² - 2 a·b), or -1 if the sum cancels more than 22 bits or is outside the range of T.
template <class T>
struct EstimateDistance {
  template <class V>
  TENSOR_LANE auto operator()(V a_squared, V b_squared, V product) const {
    constexpr double kMaxSquare = sizeof(T) == 4 ? 0x1p120 : 0x1p900;
    const V total = a_squared + b_squared, square = total - product * 2;
    const auto is_accurate = (square > total * 0x1p-22 + 1 / kMaxSquare) & (square < kMaxSquare);
    return lane::select(is_accurate, lane::sqrt(lane::convert<T>(lane::select(is_accurate, square, 0))), -1);
  }
};

/// Recomputes each negative element of `distances` from the differences of the coordinates. The operands are
/// contiguous, with shapes {batch, row_count, depth}, {batch, depth, column_count} and {batch, row_count,
/// column_count}.
template <class T>
struct RecomputeDistances {
  const T *x1, *x2_transposed;
  T* distances;
  std::int64_t row_count, column_count, depth;

  template <int N, class ThreadGroupType>
  TENSOR_HOST_DEVICE void apply(std::int64_t row, const ThreadGroupType& thread_group) const {
    using Wide = lane::Vec<double, N>;
    const T* const point = x1 + row * depth;
    const T* const columns = x2_transposed + row / row_count * depth * column_count;
    T* const out = distances + row * column_count;
    lane::for_each_chunk<N>(
        column_count,
        [&](auto piece) {
          const auto estimate = piece.load(out);
          if (!lane::any(estimate < 0)) return;
          auto squares = ops::SumOfSquares<Wide, sizeof(T) == 8>::zero();
          for (std::int64_t k = 0; k < depth; ++k)
            squares = squares.plus(lane::convert<double>(piece.load(columns + k * column_count)) - point[k]);
          piece.store(out, lane::select(estimate < 0, lane::convert<T>(squares.total(1, true)), estimate));
        },
        thread_group);
  }
};

/// Euclidean distances from |a|² + |b|² - 2 a·b, or from a - b for the pairs where that cancels or leaves the range.
template <class T, class Backend>
Tensor<T, Backend> compute_distances_by_matmul(const Tensor<T, Backend>& a, const Tensor<T, Backend>& b) {
  // Centering on one of the rows keeps a common offset from causing cancellation in every pair.
  const Tensor<double, Backend> center = to(narrow(a, -2, 0, 1), kFloat64), first = a - center, second = b - center;
  const Tensor a_squared_norms = sum(square(first), -1, true),
               b_squared_norms = transpose(sum(square(second), -1, true), -2, -1);
  const auto distances = clone(
      elementwise(EstimateDistance<T>(), a_squared_norms, b_squared_norms, matmul(first, transpose(second, -2, -1))),
      MemoryFormat::Contiguous);
  if (distances.numel() == 0) return distances;

  const auto expand_batch = [&](const Tensor<T, Backend>& matrices) {
    Shape sizes = distances.sizes();
    sizes[distances.dim() - 2] = matrices.size(-2), sizes[distances.dim() - 1] = matrices.size(-1);
    return contiguous(expand(matrices, sizes));
  };
  const auto rows = expand_batch(a), columns = expand_batch(transpose(b, -2, -1));
  const RecomputeDistances<T> job{rows.data_ptr(), columns.data_ptr(), distances.data_ptr(),
                                  a.size(-2),      b.size(-2),         a.size(-1)};
  Engine<Backend>::template for_each_row<T>(distances.numel() / job.column_count, job.column_count / 4 + 4 * job.depth,
                                            job, TensorAccessList{"cdist", {distances}, {rows, columns}});
  return distances;
}

}  // namespace detail::inline TENSOR_ISA

inline namespace TENSOR_ISA {

/// The p-norm of the difference between each row of `x1` and each row of `x2`. Batches broadcast.
template <TensorLike A, TensorLike B>
auto cdist(const A& x1, const B& x2, double p = 2, ComputeMode compute_mode = ComputeMode::UseMmIfNecessary) {
  using namespace detail;
  using T = CommonElementType<A, B>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(cdist));
  if (x1.dim() < 2 || x2.dim() < 2)
    throw_error("cdist", "expected x1 and x2 with at least 2 dimensions, got shapes ", x1.sizes(), " and ", x2.sizes());
  if (x1.size(-1) != x2.size(-1))
    throw_error("cdist", "expected x1.size(-1) == x2.size(-1), got shapes ", x1.sizes(), " and ", x2.sizes());
  if (!(p >= 0)) throw_error("cdist", "expected p >= 0, got ", p);
  const Tensor<T, BackendOf<A>> a(make_unnamed_view(materialize_as<T>(x1, "cdist"))),
      b(make_unnamed_view(materialize_as<T>(x2, "cdist")));
  const bool prefers_matmul = sizeof(T) < 8 && max_int64(a.size(-2), b.size(-2)) > 25 && a.size(-1) > 4;
  if (p == 2 &&
      (compute_mode == ComputeMode::UseMm || (compute_mode == ComputeMode::UseMmIfNecessary && prefers_matmul)) &&
      a.numel() != 0) {
    return cast_to_result_type<T>(compute_distances_by_matmul(to_compute_tensor<MathType<T>>(a, "cdist"),
                                                              to_compute_tensor<MathType<T>>(b, "cdist")));
  }
  return compute_p_norm(unsqueeze(a, -2) - unsqueeze(b, -3), p, -1, false, "cdist");
}

/// The distances between all pairs of rows, in the order of a matrix's upper triangle.
template <TensorLike X>
auto pdist(const X& input, double p = 2) {
  using namespace detail;
  static_assert(kIsFloating<ValueOf<X>>, TENSOR_UNSUPPORTED_DTYPE(pdist));
  if (input.dim() != 2) throw_error("pdist", "expected a 2-D input, got shape ", input.sizes());
  if (!(p >= 0)) throw_error("pdist", "expected p >= 0, got ", p);
  const ResultLike<X> points(make_unnamed_view(materialize_as<ValueOf<X>>(input, "pdist")));
  const std::int64_t count = points.size(0);
  auto result = create_on_same_device("pdist", points,
                                      Shape(checked_numel(Shape{count, max_int64(count - 1, 0)}, 1, "pdist") / 2));
  for (std::int64_t i = 1, offset = 0; i < count; offset += count - i++)
    write(narrow(result, 0, offset, count - i),
          compute_p_norm(slice(points, 0, i) - select(points, 0, i - 1), p, -1, false, "pdist"), "pdist");
  return result;
}

/// The p-norm of x1 - x2 + eps along the last dimension.
template <TensorLike A, TensorLike B>
auto pairwise_distance(const A& x1, const B& x2, double p = 2, double eps = 1e-6, Flag keepdim = false) {
  return detail::compute_p_norm(x1 - x2 + eps, p, -1, keepdim, "pairwise_distance");
}

/// The cosine of the angle between vectors along `dim`. Each norm is clamped to at least `eps`.
template <TensorLike A, TensorLike B>
auto cosine_similarity(const A& x1, const B& x2, Dim dim = 1, double eps = 1e-8) {
  using namespace detail;
  using T = CommonElementType<A, B>;
  static_assert(kIsFloating<T>, TENSOR_UNSUPPORTED_DTYPE(cosine_similarity));
  const auto product_expression = x1 * x2;
  const auto normalize_operand = [&](const auto& x) {
    const auto wide = to(expand(materialize(x, "cosine_similarity"), product_expression.sizes()), Dtype<MathType<T>>());
    return divide_by_norm(wide, dim, eps, "cosine_similarity");
  };
  return cast_to_result_type<T>(sum(normalize_operand(x1) * normalize_operand(x2), dim));
}

}  // namespace TENSOR_ISA
}  // namespace tensor
