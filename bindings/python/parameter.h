// What a parameter takes, and how a Python object is read as that.

#ifndef INFINI_OPS_BINDINGS_PYTHON_PARAMETER_H_
#define INFINI_OPS_BINDINGS_PYTHON_PARAMETER_H_

#include <nanobind/nanobind.h>

#include <cstdint>

#include "bindings/python/slot.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::python {

enum class Kind {
  kTensor,
  kOutput,
  kOperand,
  kTensorList,
  kBool,
  kInt,
  kFloat,
  kScalar,
  kText,
  kDataType,
  kIntegers,
  kSizes,
  kPadding
};

struct Parameter {
  const char* name;
  Kind kind;
  bool required = true;
  bool takes_none = false;
  Attribute default_value = {};
  // For an optional output, a bit for each parameter that is a flag of it.
  uint64_t allocated_with = 0;
};

inline bool IsList(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// Reads anything but a tensor. NumPy's scalars count as numbers.
StatusOr<Attribute> ReadAttribute(const Parameter& parameter,
                                  nb::handle object);

// The failure for an object that a parameter does not take.
Status WrongType(const Parameter& parameter, nb::handle object);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_PARAMETER_H_
