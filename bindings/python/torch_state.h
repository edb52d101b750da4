// What DLPack does not tell of a torch tensor, and the modes that torch is in.
// Asking torch's Python functions costs as much as the rest of a call, so these
// use the fields and functions that `_torch_fields.py` finds, if it does.
//
// All need the GIL, and torch to be imported.

#ifndef INFINI_OPS_BINDINGS_PYTHON_TORCH_STATE_H_
#define INFINI_OPS_BINDINGS_PYTHON_TORCH_STATE_H_

#include <nanobind/nanobind.h>

#include <cstdint>

namespace infini::ops::python::torch_state {

namespace nb = nanobind;

struct Hidden {
  bool dense;
  bool negated;
  uint64_t storage_offset;
};

Hidden HiddenOf(nb::handle tensor);

// If not, the tensor neither requires a gradient nor has a tangent.
bool MayHaveAutogradState(nb::handle tensor);

bool IsInference(nb::handle tensor);

// Does nothing to an inference tensor, which has no version.
void RaiseVersion(nb::handle tensor);

bool IsGradEnabled();

// Whether forward-mode differentiation has a level open.
bool HasDualLevel();

struct Modes {
  bool may_be_traced;  // If not, no tracer, transform or dispatch mode is on.
  bool has_autograd;  // Not in inference mode, nor within an operator's kernel.
};

// Those of this thread.
Modes CurrentModes();

}  // namespace infini::ops::python::torch_state

#endif  // INFINI_OPS_BINDINGS_PYTHON_TORCH_STATE_H_
