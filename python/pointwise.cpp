#include "pointwise.hpp"

#include <nanobind/stl/string_view.h>

#include <cmath>
#include <sstream>
#include <string>

#include "families.hpp"

namespace binding {
namespace {

using tensor::Argument, tensor::Description, tensor::Role;

Value parse_value(const Argument& argument, nb::handle object, std::string_view op) {
  if (object.is_none()) {
    if (!argument.is_optional) throw_type_error(op, "the argument '" + std::string(argument.name) + "' is missing");
    if (!argument.has_default) return {};
    const auto integer = static_cast<std::int64_t>(argument.default_value);
    return {{},
            static_cast<double>(integer) == argument.default_value ? Number(integer) : Number(argument.default_value)};
  }
  if (std::string_view text_value; !argument.choices.empty()) {
    nb::try_cast(object, text_value);
    return {{}, find_choice_index(argument, text_value, op)};
  }
  if (!is_tensor_role(argument.role) || argument.role == Role::Value) return {{}, parse_number(object, op)};
  if (const auto number = try_parse_number(object)) return {{}, number};
  return {parse_array(object, op), {}};
}

ScalarType get_value_dtype(const Value& value) {
  return value.array ? value.array->dtype() : get_number_dtype(*value.number);
}

ScalarType get_common_dtype(const Description& op, const Values& values) {
  tensor::CommonType common;
  for (std::size_t i = 0; const Argument& argument : op.arguments) {
    const Value& value = values[i++];
    if (is_promoting_role(argument.role) && (value.array || value.number))
      common.add({get_value_dtype(value), !value.array});
  }
  return common.type();
}

/// Converts the scalar parameter `number` to the alternative that `get_typed_argument` expects.
Number convert_parameter(const Description& op, const Argument& argument, const Number& number,
                         ScalarType compute_type) {
  const auto value = to_complex(number);
  if (argument.role == Role::Factor && tensor::is_complex(compute_type)) return value;
  const bool needs_integer = argument.role == Role::Setting || tensor::can_cast(compute_type, tensor::kInt64);
  if (get_number_dtype(number) == tensor::kInt64 && needs_integer) return number;
  // For an integer op, PyTorch truncates a floating-point limit but rejects a floating-point factor.
  const bool is_convertible =
      get_number_dtype(number) == tensor::kBool || (argument.role == Role::Parameter && std::abs(value) < 0x1p63);
  if (get_number_dtype(number) == tensor::kComplex128 || (needs_integer && !is_convertible)) {
    throw_type_error(op.name, "expected " + std::string(argument.name) +
                                  (needs_integer ? " to be an integer" : " to be real") + " for dtype " +
                                  name_of(compute_type) + ", got " + name_of(get_number_dtype(number)));
  }
  return needs_integer ? Number(static_cast<std::int64_t>(value.real())) : Number(value.real());
}

/// Whether the integer dtype `type` represents `number` exactly.
bool can_represent(ScalarType type, const Number& number) {
  return get_number_dtype(number) == tensor::kBool || item(cast(to_array(number), type)) == number;
}

/// Returns the dtype to call the op in. The library has special rules for scalar operands, which would not apply once
/// they are converted to 0-d tensors; a wider dtype gives the same results.
ScalarType choose_call_dtype(const Description& op, const Values& values, ScalarType compute_type) {
  if (op.scalars == tensor::Scalars::Rounded) return compute_type;
  for (int i = 0; i < op.arguments.size(); ++i) {
    const auto& number = values[static_cast<std::size_t>(i)].number;
    if (!number || !is_promoting_role(op.arguments[i].role)) continue;
    if (op.scalars == tensor::Scalars::Arithmetic)
      return compute_type == tensor::kFloat16 || compute_type == tensor::kBFloat16 ? tensor::kFloat32 : compute_type;
    const Value& other = values[static_cast<std::size_t>(1 - i)];
    if (tensor::kIntegerTypes.contains(get_value_dtype(other)) && !can_represent(get_value_dtype(other), *number))
      return promote_types(compute_type, get_number_dtype(*number));
  }
  return compute_type;
}

Array convert_operand(const Description& op, const Argument& argument, const Value& value, ScalarType type) {
  if (argument.role == Role::Condition && get_value_dtype(value) != tensor::kBool)
    throw_type_error(
        op.name, "expected " + std::string(argument.name) + " of dtype bool, got " + name_of(get_value_dtype(value)));
  if (is_mask_role(argument.role)) type = tensor::kBool;
  if (value.array) return cast(*value.array, type);
  if (argument.role == Role::Value) return cast_number(*value.number, type, op.name);
  if (op.scalars == tensor::Scalars::Rounded && tensor::kIntegerTypes.contains(type) &&
      !can_represent(type, *value.number)) {
    throw tensor::Error(std::string(op.name) + ": the value " + std::to_string(std::get<std::int64_t>(*value.number)) +
                        " is out of range for " + name_of(type));
  }
  return cast(to_array(*value.number), type);
}

/// Converts `value` to int64 if it is an integral double and `other` has an integer dtype. The comparison is then
/// exact, whereas double cannot represent every int64.
void convert_integral_double(Value& value, const Value& other) {
  const double* number = value.number ? std::get_if<double>(&*value.number) : nullptr;
  if (number != nullptr && std::trunc(*number) == *number && std::abs(*number) < 0x1p63 &&
      tensor::kIntegerTypes.contains(get_value_dtype(other)))
    value.number = static_cast<std::int64_t>(*number);
}

Array compute_pointwise(const PointwiseOp& bound, Values values, const Array* out) {
  const Description& op = *bound.description;
  for (std::size_t i = 0; i < 2 && op.scalars == tensor::Scalars::Compared; ++i)
    convert_integral_double(values[i], values[1 - i]);
  const ScalarType common = get_common_dtype(op, values);
  if (!op.accepts.contains(common)) throw_unsupported_dtype(op.name, common);
  const ScalarType type = choose_call_dtype(op, values, op.computed_type(common));
  for (std::size_t i = 0; const Argument& argument : op.arguments) {
    Value& value = values[i++];
    if (!value.array && !value.number) continue;
    if (is_tensor_role(argument.role))
      value.array = convert_operand(op, argument, value, type);
    else
      value.number = convert_parameter(op, argument, *value.number, type);
  }
  const bool needs_final_cast = op.result_type(type) != op.result_type(common);
  return cast(bound.functions.at(static_cast<std::size_t>(type))(values, needs_final_cast ? nullptr : out),
              op.result_type(common));
}

std::string format_docstring(const Description& op, const std::string& name) {
  std::ostringstream text;
  text << name << '(';
  for (const Argument& argument : op.arguments) text << argument << ", ";
  text << "*, out=None)\n\n" << op.summary;
  return text.str();
}

}  // namespace

std::int64_t find_choice_index(const Argument& argument, std::string_view text_value, std::string_view op) {
  std::string_view remaining_choices = argument.choices;
  for (std::int64_t index = 0; !remaining_choices.empty(); ++index) {
    const std::string_view candidate = remaining_choices.substr(0, remaining_choices.find(' '));
    if (candidate == text_value) return index;
    remaining_choices.remove_prefix(std::min(candidate.size() + 1, remaining_choices.size()));
  }
  throw tensor::Error(std::string(op) + ": " + std::string(argument.name) +
                      " must be one of: " + std::string(argument.choices) + "; got '" + std::string(text_value) + "'");
}

nb::object call_pointwise(const PointwiseOp& bound, bool in_place, const nb::args& positional, nb::kwargs& keywords) {
  const Description& op = *bound.description;
  const auto count = static_cast<std::size_t>(op.arguments.size());
  nb::object target = in_place ? nb::none() : pop_keyword(keywords, "out"), first_tensor;
  const bool has_inplace_flag = bound.accepts_inplace;
  const bool ends_with_flag =
      positional.size() == count + 1 && nb::isinstance<nb::bool_>(positional[count]) && has_inplace_flag;
  if (has_inplace_flag)
    in_place = in_place || (ends_with_flag ? nb::cast<bool>(positional[count]) : pop_flag(keywords, "inplace"));
  if (positional.size() > count && !ends_with_flag)
    throw_type_error(op.name, "expected at most " + std::to_string(count) + " positional arguments, got " +
                                  std::to_string(positional.size()));

  Values values;
  for (std::size_t i = 0; const Argument& argument : op.arguments) {
    const nb::object object =
        i < positional.size() ? positional[i] : pop_keyword(keywords, std::string(argument.name).c_str());
    values[i++] = parse_value(argument, object, op.name);
    if (!first_tensor && is_tensor_role(argument.role)) first_tensor = object;
  }
  reject_unknown_keywords(keywords, op.name);
  return compute_into(in_place ? first_tensor : target, !in_place, op.name,
                      [&](const Array* out) { return compute_pointwise(bound, std::move(values), out); });
}

void define_method(nb::module_& module, const char* name) { nb::setattr(module.attr("Tensor"), name, nb::ellipsis()); }

void link_methods(nb::module_& module) {
  const nb::object type = module.attr("Tensor");
  for (const auto [name, value] : nb::cast<nb::dict>(type.attr("__dict__").attr("copy")())) {
    if (value.is(nb::ellipsis())) nb::setattr(type, name, nb::steal(PyInstanceMethod_New(module.attr(name).ptr())));
  }
}

void define_pointwise(nb::module_& module, PointwiseOp op, Forms forms) {
  const std::string full_name(op.description->name);
  const std::size_t dot = full_name.find('.');
  nb::module_ scope = dot == std::string::npos ? module : module.def_submodule(full_name.substr(0, dot).c_str());
  for (const bool in_place : {false, true}) {
    if (in_place && forms != Forms::IN_PLACE && forms != Forms::IN_PLACE_FUNCTION) break;
    const std::string name = full_name.substr(dot + 1) + (in_place ? "_" : "");
    scope.def(
        name.c_str(),
        [op, in_place](const nb::args& positional, nb::kwargs keywords) {
          return call_pointwise(op, in_place, positional, keywords);
        },
        in_place ? "The in-place form." : format_docstring(*op.description, name).c_str());
    if (forms == Forms::IN_PLACE || forms == Forms::METHOD) define_method(module, name.c_str());
  }
}

}  // namespace binding
