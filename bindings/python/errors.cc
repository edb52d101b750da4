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

std::string Summary(const nb::python_error& error) {
  const std::string text = nb::str(error.value()).c_str();
  return text.substr(0, text.find('\n'));
}

Status StatusOf(const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw error;
  for (const StatusCode code :
       {StatusCode::kInvalidArgument, StatusCode::kInvalidType,
        StatusCode::kOutOfRange, StatusCode::kUnimplemented}) {
    if (error.matches(ExceptionFor(code))) return {code, Summary(error)};
  }
  return {StatusCode::kRuntimeError, Summary(error)};
}

std::string TypeNameOf(nb::handle object) {
  return object.is_none() ? "None" : nb::inst_name(object).c_str();
}

}  // namespace infini::ops::python
