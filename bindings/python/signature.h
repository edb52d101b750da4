// Matches a Python call's arguments to an operator's parameters. nanobind's own
// overloads could not name the argument that is wrong.

#ifndef INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_
#define INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string_view>

#include "bindings/python/parameter.h"
#include "bindings/python/slot.h"
#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::python {

// One positional order, as indexes of parameters.
using Form = SmallVector<uint8_t, 32>;

struct Signature {
  std::string_view name;
  Span<Parameter> parameters;
  Span<Form> forms;
  // Indexes of parameters, or -1: the one that seeds the draws, and the input
  // whose position a short form gives to an output.
  int seed = -1;
  int input_or_output = -1;
};

// A call's arguments, as Python's vectorcall passes them.
struct Arguments {
  size_t keyword_count() const { return keywords ? PyTuple_Size(keywords) : 0; }

  PyObject* const* values;  // The positional ones, then those with keywords.
  size_t positional;
  PyObject* keywords;  // A tuple of names, or null.
};

// A function that takes them.
using Entry = PyObject* (*)(PyObject* self, PyObject* const* values,
                            Py_ssize_t positional, PyObject* keywords);

// The keywords that every operator takes. Each is null if left out or None.
struct Options {
  nb::handle stream;
  nb::handle handle;
  nb::handle config;
  nb::handle implementation_index;

  // Returns the member of this name, else null.
  nb::handle* Find(std::string_view name);
};

// Returns the name of a keyword argument.
std::string_view KeywordOf(const Arguments& arguments, size_t index);

// Returns the form that the positional arguments are all of, else the first
// that they fit and complete. If none fits, it is the one that the caller most
// likely meant, so that reading the arguments names the wrong one.
const Form* ChooseForm(const Signature& signature, const Arguments& arguments);

// Sets each slot's `object` by that form. A keyword may name any parameter.
// Returns the output that took the place of `input_or_output`, else null: only
// the operator's checks can tell which of the two that tensor is.
StatusOr<Slot*> Match(const Signature& signature, const Arguments& arguments,
                      Slot* slots, Options& options);

// The failure for a positional argument that two parameters could take.
Status Ambiguity(size_t position, const Parameter& one, const Parameter& other);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_SIGNATURE_H_
