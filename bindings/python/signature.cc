#include "bindings/python/signature.h"

#include <algorithm>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

// NumPy's too.
bool IsBool(nb::handle object) {
  PyObject* value = object.ptr();
  if (PyBool_Check(value)) return true;
  return !PyFloat_Check(value) && !PyLong_Check(value) &&
         nb::hasattr(object, "item") &&
         PyBool_Check(object.attr("item")().ptr());
}

// Checks no more than it takes to tell forms apart.
bool Fits(const Parameter& parameter, nb::handle object) {
  if (object.is_none()) return parameter.takes_none;
  switch (parameter.kind) {
    case Kind::kOperand:
      return true;
    case Kind::kTensor:
    case Kind::kOutput:
      return IsTensor(object);
    case Kind::kFloat:
      return !IsTensor(object) && !IsBool(object);
    default:
      return !IsTensor(object);
  }
}

bool HasKeyword(const Arguments& arguments, const char* name) {
  for (size_t i = arguments.keyword_count(); i-- > 0;) {
    if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments.keywords, i),
                                         name) == 0)
      return true;
  }
  return false;
}

// Whether keywords give all that `form` needs after the positional arguments.
bool IsComplete(const Signature& signature, const Form& form,
                const Arguments& arguments) {
  return std::all_of(
      form.begin() + arguments.positional, form.end(), [&](int index) {
        const Parameter& parameter = signature.parameters[index];
        return !parameter.required || HasKeyword(arguments, parameter.name);
      });
}

bool FitsAll(const Signature& signature, const Form& form,
             const Arguments& arguments) {
  for (size_t i = arguments.positional; i-- > 0;) {
    if (!Fits(signature.parameters[form[i]], arguments.values[i])) return false;
  }
  return true;
}

// Whether the positional arguments fit `form`, and no keyword repeats one.
bool Begins(const Signature& signature, const Form& form,
            const Arguments& arguments) {
  return FitsAll(signature, form, arguments) &&
         std::none_of(
             form.begin(), form.begin() + arguments.positional, [&](int index) {
               return HasKeyword(arguments, signature.parameters[index].name);
             });
}

// Whether the positional arguments are all of a short form, and also begin the
// full one, which reads the last of them as another tensor.
bool HasTwoReadings(const Signature& signature, const Form& form,
                    const Arguments& arguments) {
  const Form& full = signature.forms[0];
  const size_t last = arguments.positional - 1;
  return form.size() == arguments.positional && form[last] != full[last] &&
         signature.parameters[full[last]].kind == Kind::kTensor &&
         arguments.values[last] != Py_None &&
         Begins(signature, full, arguments) &&
         IsComplete(signature, full, arguments);
}

bool HasRankZero(nb::handle object) {
  Tensor tensor;
  nb::object keep_alive;
  Stream stream;
  return IsTensor(object) && View(object, tensor, keep_alive, stream).ok() &&
         tensor.rank() == 0;
}

// Whether `form` reads a 0-d tensor as a tensor, where another has a number.
bool TakesANumberForATensor(const Signature& signature, const Form& form,
                            const Arguments& arguments) {
  for (size_t i = 0; i < arguments.positional; ++i) {
    if (signature.parameters[form[i]].kind != Kind::kTensor) continue;
    for (const Form& other : signature.forms) {
      if (i < other.size() &&
          signature.parameters[other[i]].kind == Kind::kOperand &&
          HasRankZero(arguments.values[i]))
        return true;
    }
  }
  return false;
}

// Whether the positional arguments end in a 0-d output, where the full form has
// an integer. torch would read that tensor as the integer.
bool TakesAnIntegerForAnOutput(const Signature& signature, const Form& form,
                               const Arguments& arguments) {
  const size_t last = arguments.positional - 1;
  return arguments.positional > 0 &&
         signature.parameters[form[last]].kind == Kind::kOutput &&
         signature.parameters[signature.forms[0][last]].kind == Kind::kInt &&
         HasRankZero(arguments.values[last]);
}

}  // namespace

nb::handle* Options::Find(std::string_view name) {
  if (name == "stream") return &stream;
  if (name == "handle") return &handle;
  if (name == "config") return &config;
  return name == "implementation_index" ? &implementation_index : nullptr;
}

std::string_view KeywordOf(const Arguments& arguments, size_t index) {
  const char* text = PyUnicode_AsUTF8AndSize(
      PyTuple_GetItem(arguments.keywords, index), nullptr);
  if (!text) throw nb::python_error();
  return text;
}

const Form* ChooseForm(const Signature& signature, const Arguments& arguments) {
  const size_t count = arguments.positional;
  for (const Form& form : signature.forms) {
    if (form.size() == count && Begins(signature, form, arguments))
      return &form;
  }
  const Form* incomplete = nullptr;
  const Form* closest = nullptr;
  for (const Form& form : signature.forms) {
    if (form.size() < count) continue;
    if (FitsAll(signature, form, arguments) &&
        !TakesANumberForATensor(signature, form, arguments)) {
      if (IsComplete(signature, form, arguments)) return &form;
      if (!incomplete) incomplete = &form;
    }
    if (!closest || form.size() == count) closest = &form;
  }
  return incomplete ? incomplete : closest;
}

StatusOr<Slot*> Match(const Signature& signature, const Arguments& arguments,
                      Slot* slots, Options& options) {
  const Span<Parameter> parameters = signature.parameters;
  const Form* form = ChooseForm(signature, arguments);
  if (!form) {
    return InvalidType("takes at most ", signature.forms[0].size(),
                       " positional arguments, got ", arguments.positional);
  }
  for (size_t i = 0; i < arguments.positional; ++i)
    slots[(*form)[i]].object = arguments.values[i];

  const size_t last = arguments.positional - 1;
  if (TakesAnIntegerForAnOutput(signature, *form, arguments)) {
    return InvalidType("`", parameters[(*form)[last]].name,
                       "` must be given by name here, since torch would take "
                       "that argument for `",
                       parameters[signature.forms[0][last]].name, "`");
  }
  const size_t keywords = arguments.keyword_count();
  for (size_t i = 0; i < keywords; ++i) {
    const std::string_view name = KeywordOf(arguments, i);
    const nb::handle value = arguments.values[arguments.positional + i];
    const Parameter* found =
        std::find_if(parameters.begin(), parameters.end(),
                     [&](const Parameter& p) { return p.name == name; });
    if (found != parameters.end()) {
      Slot& slot = slots[found - parameters.begin()];
      if (slot.object) return InvalidType("got two values for `", name, "`");
      // The caller may have begun the full form, so a guess could overwrite an
      // input.
      if (signature.input_or_output < 0 &&
          HasTwoReadings(signature, *form, arguments)) {
        return Ambiguity(last, parameters[signature.forms[0][last]],
                         parameters[(*form)[last]]);
      }
      slot.object = value;
    } else if (nb::handle* option = options.Find(name)) {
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
  const bool is_undecided = signature.input_or_output >= 0 &&
                            HasTwoReadings(signature, *form, arguments);
  return is_undecided ? &slots[(*form)[last]] : nullptr;
}

Status Ambiguity(size_t position, const Parameter& one,
                 const Parameter& other) {
  return InvalidType("argument ", position + 1, " could be `", one.name,
                     "` or `", other.name, "`; pass it by name");
}

}  // namespace infini::ops::python
