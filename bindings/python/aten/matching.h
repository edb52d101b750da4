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
  enum class Way { kAsInTorch, kWhole, kWithDefaults, kOutputsLast };

  const aten::Form* form = nullptr;
  std::array<nb::handle, aten::kMaxParameters> objects;  // Null if left out.
  Options options;
  Way way = Way::kAsInTorch;
  // The parameter that each argument went to.
  std::array<const aten::Parameter*, aten::kMaxParameters> takers;
};

// Takes the first form that fits with the positional arguments in torch's
// order. Else they are in ours: it takes the first form that the arguments are
// all of, or the first that defaults complete, with the positional arguments as
// its first parameters, or failing that, with the last of them as its outputs.
Status MatchAten(const aten::Definition& definition, const Arguments& arguments,
                 AtenMatch& match);

// Refuses a call whose positional arguments torch would give to other
// parameters. That depends on the tensors' ranks and dtypes, since torch takes
// some tensors for numbers. `values` has one for each parameter of the match.
Status CheckTorchAgrees(const aten::Definition& definition,
                        const Arguments& arguments, const AtenMatch& match,
                        const aten::Value* values);

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_ATEN_MATCHING_H_
