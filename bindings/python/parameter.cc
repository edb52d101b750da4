#include "bindings/python/parameter.h"

#include <optional>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

// By Kind.
constexpr const char* kDescriptions[] = {
    "a tensor",
    "a tensor",
    "a tensor or a number",
    "a list of tensors",
    "a bool",
    "an integer",
    "a number",
    "a number",
    "a string",
    "a dtype",
    "a list of integers",
    "an integer or a list of them",
    "an integer, a list of them or a string",
};

// Takes a dtype of torch or NumPy, a NumPy scalar type, or a name.
std::optional<DataType> ReadDataType(nb::handle object) {
  const nb::str text(object.is_type() ? nb::getattr(object, "__name__")
                                      : nb::borrow(object));
  std::string_view name = text.c_str();
  name.remove_prefix(name.rfind('.') + 1);
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (NameOf(static_cast<DataType>(i)) == name)
      return static_cast<DataType>(i);
  }
  return std::nullopt;
}

StatusOr<Attribute> ReadNumber(const Parameter& parameter, nb::handle object) {
  const Kind kind = parameter.kind;
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) {
    // Where a float belongs, it is a flag that is in the wrong position.
    if (kind == Kind::kFloat) return WrongType(parameter, object);
    return Attribute(number == Py_True);
  }
  if (PyFloat_Check(number) && kind != Kind::kBool && kind != Kind::kInt) {
    return Attribute(PyFloat_AsDouble(number));
  }
  if (PyLong_Check(number)) {
    if (int64_t value = 0; nb::try_cast(object, value)) return Attribute(value);
    if (uint64_t value = 0; kind != Kind::kInt && nb::try_cast(object, value))
      return Attribute(value);
    return InvalidArgument("`", parameter.name,
                           "` must fit in 64 bits, got a larger integer");
  }
  if (!IsTensor(object) && nb::hasattr(object, "item")) {
    const nb::object item = object.attr("item")();
    if (!nb::hasattr(item, "item")) return ReadNumber(parameter, item);
  }
  return WrongType(parameter, object);
}

StatusOr<Attribute> ReadIntegers(const Parameter& parameter,
                                 nb::handle object) {
  if (!IsList(object)) return WrongType(parameter, object);
  Integers integers;
  for (const nb::handle member : nb::tuple(object)) {
    StatusOr<Attribute> read = ReadNumber({parameter.name, Kind::kInt}, member);
    if (read.status().code() == StatusCode::kInvalidType) {
      return InvalidType("`", parameter.name, "` must hold integers, got ",
                         TypeNameOf(member));
    }
    if (!read.ok()) return read;
    integers.push_back(read->number.AsInteger());
  }
  return Attribute(integers);
}

StatusOr<Attribute> ReadSizes(const Parameter& parameter, nb::handle object) {
  if (IsList(object)) return ReadIntegers(parameter, object);
  StatusOr<Attribute> one = ReadNumber({parameter.name, Kind::kInt}, object);
  if (one.status().code() == StatusCode::kInvalidType)
    return WrongType(parameter, object);
  return one.ok() ? Attribute(Integers{one->number.AsInteger()}) : one;
}

}  // namespace

StatusOr<Attribute> ReadAttribute(const Parameter& parameter,
                                  nb::handle object) {
  if (parameter.kind == Kind::kDataType) {
    if (const std::optional<DataType> dtype = ReadDataType(object))
      return Attribute(*dtype);
    return InvalidType("`", parameter.name,
                       "` must be a bool, integer or float dtype, got ",
                       nb::repr(object).c_str());
  }
  if (parameter.kind == Kind::kIntegers) {
    // A checkpoint stores a shape as a tensor.
    if (IsTensor(object) && nb::hasattr(object, "tolist"))
      return ReadIntegers(parameter, object.attr("ravel")().attr("tolist")());
    return ReadIntegers(parameter, object);
  }
  const bool is_named =
      parameter.kind == Kind::kPadding && PyUnicode_Check(object.ptr());
  if (!is_named &&
      (parameter.kind == Kind::kSizes || parameter.kind == Kind::kPadding))
    return ReadSizes(parameter, object);
  if (!is_named && parameter.kind != Kind::kText)
    return ReadNumber(parameter, object);
  if (!PyUnicode_Check(object.ptr())) {
    // A member of an enum stands for its value, which it keeps alive.
    const nb::object value = nb::getattr(object, "_value_", nb::none());
    if (!PyUnicode_Check(value.ptr())) return WrongType(parameter, object);
    object = value;
  }
  Py_ssize_t size = 0;
  Attribute text("");
  const char* bytes = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (!bytes) throw nb::python_error();
  text.text = {bytes, static_cast<size_t>(size)};
  return text;
}

Status WrongType(const Parameter& parameter, nb::handle object) {
  return InvalidType("`", parameter.name, "` must be ",
                     kDescriptions[static_cast<int>(parameter.kind)],
                     parameter.takes_none ? " or None" : "", ", got ",
                     TypeNameOf(object));
}

}  // namespace infini::ops::python
