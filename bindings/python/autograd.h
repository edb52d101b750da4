// Keeps autograd right about a call that it cannot differentiate: a write
// raises the tensor's version, and a backward pass through a result raises.

#ifndef INFINI_OPS_BINDINGS_PYTHON_AUTOGRAD_H_
#define INFINI_OPS_BINDINGS_PYTHON_AUTOGRAD_H_

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "bindings/python/torch_state.h"
#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/small_vector.h"

namespace infini::ops::python {

namespace nb = nanobind;

// One call, as torch must learn of it. Methods raise Python exceptions.
class AutogradRecord {
 public:
  enum Access {
    kRead = 1,
    kWritten = 2,
    kUpdated = kRead | kWritten,
    kBuffer =
        4,  // Changed beside the outputs with no history, as statistics are.
  };

  static Access AccessOf(const TensorArgument& argument) {
    return argument.is(TensorArgument::kMutable)  ? kUpdated
           : argument.is(TensorArgument::kOutput) ? kWritten
                                                  : kRead;
  }

  // `name` is the operator's, and must outlive this.
  explicit AutogradRecord(std::string_view name) : name_(name) {}

  // Borrows an argument that the caller gave. Only torch's tensors count.
  void Add(nb::handle argument, Access access);

  // Before the call runs. Raises if a trace or a tangent would lack it.
  void CheckMayRun() const;

  // After it ran. Returns what stands for an output that the call allocated.
  nb::object Result(nb::object output) const {
    if (sources_.empty()) return output;
    return WithoutBackward(output);
  }

  // After every `Result`.
  void CommitWrites() const;

 private:
  // Returns a tensor on the same memory, which depends on the sources and whose
  // backward raises.
  nb::object WithoutBackward(nb::handle tensor) const;
  void Rebase(nb::handle written) const;

  using Tensors = SmallVector<PyObject*, 8>;

  std::string_view name_;
  std::optional<torch_state::Modes> modes_;  // If a tensor is torch's.
  Tensors written_;
  Tensors buffers_;
  Tensors tracked_;              // Those that autograd may know something of.
  Tensors sources_;              // Those that are read, and need a gradient.
  bool needs_gradient_ = false;  // Whether any does, read or not.
};

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_AUTOGRAD_H_
