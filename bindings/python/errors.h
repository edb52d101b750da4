#ifndef INFINI_OPS_BINDINGS_PYTHON_ERRORS_H_
#define INFINI_OPS_BINDINGS_PYTHON_ERRORS_H_

#include <nanobind/nanobind.h>

#include <string>
#include <utility>

#include "infini/ops/runtime/status.h"

namespace infini::ops::python {

namespace nb = nanobind;

// Raises the Python exception that the failure's code stands for.
[[noreturn]] void Raise(const Status& failure);

inline void RaiseIfError(const Status& status) {
  if (!status.ok()) Raise(status);
}

template <class T>
T ValueOrRaise(StatusOr<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

// Returns the first line of the error's message: torch adds a C++ stack trace.
std::string Summary(const nb::python_error& error);

// The failure that would raise an error of this class. Throws one that is no
// Exception, such as KeyboardInterrupt.
Status StatusOf(const nb::python_error& error);

// Returns the name of the object's type, for a message.
std::string TypeNameOf(nb::handle object);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_ERRORS_H_
