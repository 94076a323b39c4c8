// Sorting, selection, searching and counting.
#include <nanobind/stl/string_view.h>

#include <vector>

#include "define.hpp"
#include "families.hpp"

namespace binding {
namespace {

using std::int64_t;
using tensor::Dim, tensor::Dims, tensor::kRealTypes;

template <class F>
void define_unique(nb::module_& module, const char* name, bool accepts_sorted, F f) {
  const auto run = [=](const Input& x, bool return_inverse, bool return_counts, const Dims& dims) -> nb::object {
    const std::vector<Array> results = without_gil([&] {
      return dispatch_as<kRealTypes, std::vector<Array>>(
          name, x.dtype(), [&]<class T>(tensor::Dtype<T>) -> std::vector<Array> {
            const auto dim = get_optional_dim(dims);
            if (!return_inverse && !return_counts) return {f(x.as<T>(), dim)};
            const auto [output, inverse, counts] = f(x.as<T>(), dim, tensor::kReturnInverse, tensor::kReturnCounts);
            if (return_inverse && return_counts) return {output, inverse, counts};
            return {output, return_inverse ? inverse : counts};
          });
    });
    nb::list list;
    for (const Array& result : results) list.append(result);
    return results.size() == 1 ? nb::object(list[0]) : nb::tuple(list);
  };
#define UNIQUE "return_inverse"_a = false, "return_counts"_a = false, "dim"_a = nb::none()
  if (accepts_sorted)
    module.def(
        name,
        [=](const Input& x, bool /*sorted*/, bool inverse, bool counts, const Dims& dim) {
          return run(x, inverse, counts, dim);
        },
        "input"_a, "sorted"_a = true, UNIQUE);
  else
    module.def(name, run, "input"_a, UNIQUE);
  define_method(module, name);
}

/// Parses a tensor, or a number as a 0-d tensor of a dtype that promotes with `other` as the number would.
Array parse_promoted_operand(nb::handle object, nb::handle other, std::string_view op) {
  const auto number = try_parse_number(object);
  if (!number) return parse_array(object, op);
  tensor::CommonType common;
  common.add({parse_array(other, op).dtype(), false});
  common.add({get_number_dtype(*number), true});
  return cast(to_array(*number), tensor::kIntegerTypes.contains(common.type()) ? tensor::kInt64 : common.type());
}

nb::object search_sorted(nb::handle sequence, nb::handle values, bool out_int32, bool right,
                         std::optional<std::string_view> side, nb::handle target, nb::handle sorter) {
  if (side && right && *side != "right")
    throw tensor::Error("searchsorted: right=True conflicts with side='" + std::string(*side) + "'");
  const tensor::Side search_side =
      side ? parse_enum<tensor::Side::Value>(*side, "left right", "side", "searchsorted") : tensor::Side(right).value;
  const Array rows = parse_array(sequence, "searchsorted"),
              queries = parse_promoted_operand(values, sequence, "searchsorted");
  const auto order = sorter.is_none() ? std::nullopt : std::optional(Indices(sorter));
  return compute_into(target, true, "searchsorted", [&](const Array* out) {
    const ScalarType type = out_int32 ? ScalarType::Int32 : ScalarType::Int64;
    require_dtype(out, type, "searchsorted");
    const Array insertion_indices =
        dispatch_promoted<kRealTypes>(rows, queries, "searchsorted", [&](const auto& a, const auto& b) {
          auto result = get_destination<int64_t>(out);
          return order ? searchsorted_out(result, a, b, search_side, order->get())
                       : searchsorted_out(result, a, b, search_side);
        });
    return cast(insertion_indices, type);
  });
}

void bind_searches(nb::module_& module) {
  module.def("searchsorted", search_sorted, "sorted_sequence"_a, "values"_a, nb::kw_only(), "out_int32"_a = false,
             "right"_a = false, "side"_a = nb::none(), "out"_a = nb::none(), "sorter"_a = nb::none());
  module.def(
      "bucketize",
      [](nb::handle input, nb::handle boundaries, bool out_int32, bool right, nb::handle out) {
        if (const auto rank = parse_array(boundaries, "bucketize").sizes().size(); rank != 1)
          throw tensor::Error("bucketize: expected 1-D boundaries, got " + std::to_string(rank) + "-D");
        return search_sorted(boundaries, input, out_int32, right, std::nullopt, out, nb::none());
      },
      "input"_a, "boundaries"_a, nb::kw_only(), "out_int32"_a = false, "right"_a = false, "out"_a = nb::none());
  module.def(
      "isin",
      [](nb::handle elements, nb::handle test_elements, bool /*assume_unique*/, bool invert, nb::handle target) {
        const Array a = parse_promoted_operand(elements, test_elements, "isin"),
                    b = parse_promoted_operand(test_elements, elements, "isin");
        return compute_into(target, true, "isin", [&](const Array* /*out*/) {
          return dispatch_promoted<kRealTypes>(a, b, "isin",
                                               [&](const auto& x, const auto& y) { return isin(x, y, false, invert); });
        });
      },
      "elements"_a, "test_elements"_a, nb::kw_only(), "assume_unique"_a = false, "invert"_a = false,
      "out"_a = nb::none());
}

void bind_counts(nb::module_& module) {
  module.def(
      "bincount",
      [](const Input& x, nb::handle object, int64_t minlength) {
        static constexpr tensor::TypeSet kSums{tensor::kFloat32, tensor::kFloat64};
        const auto weights = object.is_none() ? std::nullopt : std::optional(parse_array(object, "bincount"));
        return without_gil([&] {
          return dispatch_array<tensor::kIntegerTypes>(x, "bincount", [&](const auto& numbers) -> Array {
            if (!weights) return bincount(numbers, std::nullopt, minlength);
            return dispatch_array<kSums>(
                kSums.contains(weights->dtype()) ? *weights : cast(*weights, tensor::kFloat64), "bincount",
                [&](const auto& typed_weights) { return bincount(numbers, typed_weights, minlength); });
          });
        });
      },
      "input"_a, "weights"_a = nb::none(), "minlength"_a = 0);
  define_method(module, "bincount");
  define_result<tensor::kFloatTypes, int64_t, double, double>(module, "histc", AS_LAMBDA(histc), "bins"_a = 100,
                                                              "min"_a = 0, "max"_a = 0, nb::kw_only());
}

}  // namespace

void bind_sorting(nb::module_& module) {
#define VALUES_INDICES_OP(name) module, #name, kValuesIndices, AS_LAMBDA(name)
  const auto ignore_stable = [](auto f) {
    return
        [=](const auto& x, Dim dim, bool descending, std::optional<bool> /*stable*/) { return f(x, dim, descending); };
  };
#define SORT "dim"_a = -1, "descending"_a = false, "stable"_a = nb::none(), nb::kw_only()
  define_pair_result<kRealTypes, Dim, bool, std::optional<bool>>(module, "sort", kValuesIndices,
                                                                 ignore_stable(AS_LAMBDA(sort)), SORT);
  define_result<kRealTypes, Dim, bool, std::optional<bool>>(module, "argsort", ignore_stable(AS_LAMBDA(argsort)), SORT);
  define_pair_result<kRealTypes, int64_t, Dim, bool, bool>(VALUES_INDICES_OP(topk), "k"_a, "dim"_a = -1,
                                                           "largest"_a = true, "sorted"_a = true, nb::kw_only());
  define_pair_result<kRealTypes, int64_t, Dim, bool>(VALUES_INDICES_OP(kthvalue), "k"_a, "dim"_a = -1,
                                                     "keepdim"_a = false, nb::kw_only());
  define_pair_result<kRealTypes, Dim, bool>(VALUES_INDICES_OP(mode), "dim"_a = -1, "keepdim"_a = false, nb::kw_only());
  define_pair_result<kRealTypes, Dim, bool>(VALUES_INDICES_OP(median), "dim"_a, "keepdim"_a = false, nb::kw_only());
  define_pair_result<kRealTypes, Dim, bool>(VALUES_INDICES_OP(nanmedian), "dim"_a, "keepdim"_a = false, nb::kw_only());
  define_result<kRealTypes>(module, "median", AS_LAMBDA(median), nb::kw_only());
  define_result<kRealTypes>(module, "nanmedian", AS_LAMBDA(nanmedian), nb::kw_only());

  module.def(
      "quantile",
      [](const Input& x, nb::handle q, const Dims& dim, bool keepdim, std::string_view interpolation,
         nb::handle target) {
        static constexpr tensor::TypeSet kTypes{tensor::kFloat32, tensor::kFloat64};
        const auto number = try_parse_number(q);
        const Array fractions = number ? to_array(*number) : parse_array(q, "quantile");
        const auto method = parse_enum<tensor::Interpolation>(interpolation, "linear lower higher midpoint nearest",
                                                              "interpolation", "quantile");
        return compute_into(target, true, "quantile", [&](const Array* /*out*/) {
          return dispatch_array<kTypes>(x, "quantile", [&](const auto& typed) {
            return quantile(typed, require_same_dtype(typed, cast(fractions, x.dtype())), get_optional_dim(dim),
                            keepdim, method);
          });
        });
      },
      "input"_a, "q"_a, "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), "interpolation"_a = "linear",
      "out"_a = nb::none());
  define_method(module, "quantile");
  define_unique(module, "unique", true, AS_LAMBDA(unique));
  define_unique(module, "unique_consecutive", false, AS_LAMBDA(unique_consecutive));
  bind_searches(module);
  bind_counts(module);
}

}  // namespace binding
