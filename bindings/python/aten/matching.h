// Matches a Python call's arguments to a form of an operator that only ATen
// has.

#ifndef INFINI_OPS_BINDINGS_PYTHON_ATEN_MATCHING_H_
#define INFINI_OPS_BINDINGS_PYTHON_ATEN_MATCHING_H_

#include <nanobind/nanobind.h>

#include <array>

#include "bindings/python/signature.h"
#include "infini/ops/aten/definition.h"

namespace infini::ops::python {

struct AtenMatch {
  const aten::Form* form = nullptr;
  std::array<nb::handle, aten::kMaxParameters> objects;  // Null if left out.
  Options options;
};

// Takes the first form that the arguments are all of. Else it takes the first
// that defaults complete: with the positional arguments as its first
// parameters, or failing that, with the last of them as its outputs.
Status MatchAten(const aten::Definition& definition, const Arguments& arguments,
                 AtenMatch& match);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_ATEN_MATCHING_H_
