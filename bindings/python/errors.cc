#include "bindings/python/errors.h"

namespace infini::ops::python {
namespace {

PyObject* ExceptionFor(StatusCode code) {
  switch (code) {
    case StatusCode::kInvalidArgument:
      return PyExc_ValueError;
    case StatusCode::kInvalidType:
      return PyExc_TypeError;
    case StatusCode::kOutOfRange:
      return PyExc_IndexError;
    case StatusCode::kUnimplemented:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

void Raise(const Status& failure) {
  PyErr_SetString(ExceptionFor(failure.code()), failure.message().c_str());
  throw nb::python_error();
}

void WarnOfDeprecation(const char* name, const char* successor) {
  if (PyErr_WarnFormat(PyExc_DeprecationWarning, 1, "%s is deprecated; use %s",
                       name, successor) < 0) {
    throw nb::python_error();
  }
}

std::string TypeNameOf(nb::handle object) {
  return object.is_none() ? "None" : nb::inst_name(object).c_str();
}

}  // namespace infini::ops::python
