#include "bindings/python/signature.h"

#include <algorithm>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

// Forms differ in where they take tensors, so this much tells them apart.
bool Fits(Kind kind, nb::handle object) {
  switch (kind) {
    case Kind::kOperand:
      return true;
    case Kind::kTensor:
      return IsTensor(object);
    case Kind::kOptionalTensor:
    case Kind::kOutput:
      return object.is_none() || IsTensor(object);
    default:
      return !object.is_none() && !IsTensor(object);
  }
}

// If no form fits, returns the one that the caller most likely meant, so that
// reading the arguments names the wrong one.
const Form* ChooseForm(const Signature& signature, const Arguments& arguments) {
  const size_t count = arguments.positional;
  const Form* closest = nullptr;
  for (const Form& form : signature.forms) {
    if (form.size() < count) continue;
    size_t i = count;
    while (i > 0 && Fits(signature.parameters[form[i - 1]].kind,
                         arguments.values[i - 1]))
      --i;
    if (i == 0) return &form;
    if (!closest || form.size() == count) closest = &form;
  }
  return closest;
}

nb::handle* FindOption(std::string_view name, Options& options) {
  if (name == "stream") return &options.stream;
  if (name == "handle") return &options.handle;
  if (name == "config") return &options.config;
  return name == "implementation_index" ? &options.implementation_index
                                        : nullptr;
}

const char* Describe(Kind kind) {
  switch (kind) {
    case Kind::kTensor:
      return "a tensor";
    case Kind::kOptionalTensor:
    case Kind::kOutput:
      return "a tensor or None";
    case Kind::kOperand:
      return "a tensor or a number";
    case Kind::kBool:
      return "a bool";
    case Kind::kInt:
      return "an integer";
    default:
      return "a number";
  }
}

}  // namespace

Status Match(const Signature& signature, const Arguments& arguments,
             Slot* slots, Options& options) {
  const Span<Parameter> parameters = signature.parameters;
  const Form* form = ChooseForm(signature, arguments);
  if (!form) {
    return InvalidType("takes at most ", parameters.size(),
                       " positional arguments, got ", arguments.positional);
  }
  for (size_t i = 0; i < arguments.positional; ++i)
    slots[(*form)[i]].object = arguments.values[i];

  const size_t keywords =
      arguments.keywords ? PyTuple_Size(arguments.keywords) : 0;
  for (size_t i = 0; i < keywords; ++i) {
    const char* text = PyUnicode_AsUTF8AndSize(
        PyTuple_GetItem(arguments.keywords, i), nullptr);
    if (!text) throw nb::python_error();
    const std::string_view name = text;
    const nb::handle value = arguments.values[arguments.positional + i];
    const Parameter* found =
        std::find_if(parameters.begin(), parameters.end(),
                     [&](const Parameter& p) { return p.name == name; });
    if (found != parameters.end()) {
      Slot& slot = slots[found - parameters.begin()];
      if (slot.object) return InvalidType("got two values for `", name, "`");
      slot.object = value;
    } else if (nb::handle* option = FindOption(name, options)) {
      if (!value.is_none()) *option = value;
    } else {
      return InvalidType("has no parameter `", name, "`");
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].required && !slots[i].object) {
      return InvalidType("`", parameters[i].name, "` is missing");
    }
  }
  return {};
}

StatusOr<Scalar> ReadNumber(const char* name, Kind kind, nb::handle object) {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) return Scalar(number == Py_True);
  if (PyFloat_Check(number) && kind != Kind::kBool && kind != Kind::kInt) {
    return Scalar(PyFloat_AsDouble(number));
  }
  if (PyLong_Check(number)) {
    if (int64_t value = 0; nb::try_cast(object, value)) return Scalar(value);
    if (uint64_t value = 0; kind != Kind::kInt && nb::try_cast(object, value))
      return Scalar(value);
    return InvalidArgument("`", name,
                           "` must fit in 64 bits, got a larger integer");
  }
  if (!IsTensor(object) && nb::hasattr(object, "item")) {  // A NumPy scalar.
    const nb::object item = object.attr("item")();
    if (!nb::hasattr(item, "item")) return ReadNumber(name, kind, item);
  }
  return WrongType(name, kind, object);
}

Status WrongType(const char* name, Kind kind, nb::handle object) {
  return InvalidType("`", name, "` must be ", Describe(kind), ", got ",
                     TypeNameOf(object));
}

}  // namespace infini::ops::python
