// Lists of tensors as arguments: in braces, as a range such as std::vector, or as a tuple. Braces may mix tensors
// and expressions of one dtype, and a tuple may also mix dtypes.
#pragma once

#include <initializer_list>
#include <iterator>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensor/dispatch/assign.hpp"

namespace tensor::detail::inline TENSOR_ISA {

/// A tensor or an expression with elements of type T. It refers to that, and so is valid only during the call.
template <class T, class Backend>
struct ListItem {
  using value_type = T;
  using element_type = T;
  using backend_type = Backend;

  Statement statement;
  /// It is a tensor that can be written, so a view of it may share its storage.
  bool can_share;

  template <TensorLike X>
    requires std::is_same_v<ValueOf<X>, T> && std::is_same_v<BackendOf<X>, Backend>
  ListItem(const X& x) : can_share(MaterializedTensor<X> && !std::is_const_v<typename X::element_type>) {
    if constexpr (MaterializedTensor<X>)
      statement = make_copy_statement(kCopy<X>, x.handle(), "list");
    else
      statement = make_statement<Backend>(x.kernel, get_statement_inputs(x, "list"), "list");
  }
};

template <class X>
concept TensorListElement = TensorLike<X> || requires(const X& item) { item.can_share; };

template <class List>
concept TensorRange = requires(const List& list) {
  { *std::begin(list) } -> TensorListElement;
  requires std::is_reference_v<decltype(*std::begin(list))>;
};

template <class List>
inline constexpr bool kIsTensorTuple = false;
template <TensorLike... X>
inline constexpr bool kIsTensorTuple<std::tuple<X...>> = sizeof...(X) > 0;

template <class List>
concept TensorList = TensorRange<List> || kIsTensorTuple<List>;

/// Calls `use` with a span of ListItems, in the dtype that the list's promote to.
template <class List, class Use>
auto visit_list_items(const List& list, std::string_view op_name, const Use& use) {
  if constexpr (kIsTensorTuple<List>) {
    return std::apply(
        [&]<class... X>(const X&... x) {
          using T = tensor::TypeOf<common_type({PromotionOperand{X::scalar_type(), false}...})>;
          using Backend = BackendOf<std::tuple_element_t<0, List>>;
          (check_same_backend<Backend, BackendOf<X>>(), ...);
          return visit_list_items(std::initializer_list<ListItem<T, Backend>>{to(x, Dtype<T>())...}, op_name, use);
        },
        list);
  } else {
    using First = decltype(*std::begin(list));
    using Item = ListItem<ValueOf<First>, BackendOf<First>>;
    std::vector<Item> items(std::begin(list), std::end(list));
    if (items.empty()) throw_error(op_name, "expected at least one tensor, got an empty list");
    for (Item& item : items) item.statement.op_name = op_name;
    return use(std::span<const Item>(items));
  }
}

/// Views that hold references, at least one.
using ViewList = std::span<View* const>;

/// Returns a view of each tensor, in a tuple if `list` is one and otherwise in a vector. `reshape` receives all of
/// them.
template <class List, class Reshape>
auto make_views(const List& list, std::string_view op_name, const Reshape& reshape) {
  if constexpr (kIsTensorTuple<List>) {
    auto results = std::apply([&](const auto&... x) { return std::tuple(materialize(x, op_name)...); }, list);
    std::apply([&](auto&... x) { reshape(std::initializer_list<View*>{&x.handle()...}); }, results);
    return results;
  } else {
    using First = std::remove_cvref_t<decltype(*std::begin(list))>;
    using Backend = BackendOf<First>;
    std::vector<Tensor<typename First::element_type, Backend>> results;
    for (const First& x : list) {
      if constexpr (TensorLike<First>) {
        results.push_back(materialize(x, op_name));
      } else {
        const View& view = x.statement.inputs.views[0];
        results.emplace_back(x.can_share
                                 ? Handle(view)
                                 : run_into_new<Backend>(x.statement, MemoryFormat::Preserve, get_placement(view)));
      }
    }
    std::vector<View*> views;
    for (auto& result : results) views.push_back(&result.handle());
    if (!views.empty()) reshape(views);
    return results;
  }
}

/// The fallback parameter type for braces whose tensors differ in dtype or backend.
struct MixedList {
  struct Any {
    template <TensorLike X>
    Any(const X& /*x*/) {}
  };
  MixedList(std::initializer_list<Any> /*items*/) {}
};

}  // namespace tensor::detail::inline TENSOR_ISA

// C++ deduces nothing from braces of mixed types, so there is an overload for each dtype. `declare(name, head, List)`
// declares one: its first template parameters, and the type of its list.
#define TENSOR_BRACES_OF(declare, name, code, Backend) \
  declare(name, (), (std::initializer_list<detail::ListItem<TypeOf<static_cast<ScalarType>(code)>, Backend>>))
// clang-format off
#define TENSOR_BRACES_ON(declare, name, B)                                                                      \
  TENSOR_BRACES_OF(declare, name, 0, B) TENSOR_BRACES_OF(declare, name, 1, B) TENSOR_BRACES_OF(declare, name, 2, B)   \
  TENSOR_BRACES_OF(declare, name, 3, B) TENSOR_BRACES_OF(declare, name, 4, B) TENSOR_BRACES_OF(declare, name, 5, B)   \
  TENSOR_BRACES_OF(declare, name, 6, B) TENSOR_BRACES_OF(declare, name, 7, B) TENSOR_BRACES_OF(declare, name, 8, B)   \
  TENSOR_BRACES_OF(declare, name, 9, B) TENSOR_BRACES_OF(declare, name, 10, B) TENSOR_BRACES_OF(declare, name, 11, B) \
  TENSOR_BRACES_OF(declare, name, 12, B) TENSOR_BRACES_OF(declare, name, 13, B) TENSOR_BRACES_OF(declare, name, 14, B)
// clang-format on
static_assert(static_cast<int>(tensor::ScalarType::Undefined) == 15);

#ifdef TENSOR_CUDA_KERNELS
#define TENSOR_BRACES_ON_CUDA(declare, name) TENSOR_BRACES_ON(declare, name, Cuda)
#else
#define TENSOR_BRACES_ON_CUDA(declare, name)
#endif

#define TENSOR_ALL_BRACES(declare, name)                                                           \
  declare(name, (TensorLike X, ), (std::initializer_list<X>)) TENSOR_BRACES_ON(declare, name, Cpu) \
      TENSOR_BRACES_ON_CUDA(declare, name)

// Each passes a span on, which is not these overloads' type. Naming A there keeps the call from being compiled early.
#define TENSOR_BRACED_FUNCTION(name, head, List)         \
  template <TENSOR_UNWRAP head class... A>               \
  auto name(TENSOR_UNWRAP List tensors, const A&... a) { \
    return name(detail::as_span<A...>(tensors), a...);   \
  }
#define TENSOR_BRACED_OUT_FUNCTION(name, head, List)                            \
  template <TENSOR_UNWRAP head TensorLike Out, class... A>                      \
  Out name(Out&& out, TENSOR_UNWRAP List tensors, const A&... a) {              \
    return name(static_cast<Out&&>(out), detail::as_span<A...>(tensors), a...); \
  }

namespace tensor::detail::inline TENSOR_ISA {

template <class..., class Item>
std::span<const Item> as_span(std::initializer_list<Item> items) {
  return {items.begin(), items.size()};
}

}  // namespace tensor::detail::inline TENSOR_ISA

/// The overloads for braces, of a function that takes a TensorList first.
#define TENSOR_LIST_FORMS(name)                                                                                   \
  TENSOR_ALL_BRACES(TENSOR_BRACED_FUNCTION, name)                                                                 \
  template <class... A>                                                                                           \
  auto name(detail::MixedList /*tensors*/, const A&...) {                                                         \
    static_assert(                                                                                                \
        detail::kNever<A...>,                                                                                     \
        "tensor: the tensors in braces must have one dtype and backend; convert them with to, or use std::tie."); \
    return Tensor<std::conditional_t<detail::kNever<A...>, void, float>>();                                       \
  }

/// name(a, b, ...), which returns a tuple where the list form returns a vector.
#define TENSOR_VARIADIC_FORM(name)     \
  template <TensorLike... X>           \
    requires(sizeof...(X) > 0)         \
  auto name(const X&... tensors) {     \
    return name(std::tie(tensors...)); \
  }
