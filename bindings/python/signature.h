// Matches a Python call's arguments to an operator's parameters. nanobind's own
// overloads could not name the argument that is wrong.

#ifndef INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_
#define INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/operand.h"
#include "infini/ops/runtime/scalar.h"
#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops::python {

namespace nb = nanobind;

enum class Kind {
  kTensor,
  kOptionalTensor,
  kOperand,
  kOutput,
  kBool,
  kInt,
  kFloat,
  kScalar
};

struct Parameter {
  const char* name;
  Kind kind;
  bool required;
  Scalar default_number = 0;
};

// One positional order, as indexes of parameters.
using Form = SmallVector<uint8_t, 32>;

struct Signature {
  std::string_view name;
  Span<Parameter> parameters;
  Span<Form> forms;
};

// A call's arguments, as Python's vectorcall passes them.
struct Arguments {
  PyObject* const* values;  // The positional ones, then those with keywords.
  size_t positional;
  PyObject* keywords;  // A tuple of names, or null.
};

// One parameter's value during a call.
struct Slot {
  Slot() {}

  nb::handle object;  // Null if it was left out.
  nb::object keep_alive;
  nb::object allocated;
  Tensor tensor;
  Scalar number = 0;
  std::optional<Operand> operand;
};

// The keywords that every operator takes. Each is null if left out or None.
struct Options {
  nb::handle stream;
  nb::handle handle;
  nb::handle config;
  nb::handle implementation_index;
};

// Sets each slot's `object`, by the first form that the positional arguments
// fit. A keyword may name any parameter.
Status Match(const Signature& signature, const Arguments& arguments,
             Slot* slots, Options& options);

// Reads a Python or NumPy number of a kind that the parameter takes.
StatusOr<Scalar> ReadNumber(const char* name, Kind kind, nb::handle object);

// The failure for an object that a parameter does not take.
Status WrongType(const char* name, Kind kind, nb::handle object);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_
