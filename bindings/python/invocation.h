#ifndef INFINI_OPS_BINDINGS_PYTHON_INVOCATION_H_
#define INFINI_OPS_BINDINGS_PYTHON_INVOCATION_H_

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>

#include "bindings/python/autograd.h"
#include "bindings/python/context.h"
#include "bindings/python/signature.h"

namespace infini::ops::python {

// One call of a native operator, with its arguments in C++ form. Methods raise
// Python exceptions.
class Invocation final : public Context {
 public:
  // Fills `slots`, one per parameter.
  Invocation(const Signature& signature, Slot* slots,
             const Arguments& arguments, Takes takes);

  bool lacks_outputs() const { return lacks_outputs_; }

  // The output that may also be the signature's `input_or_output`, else null.
  const Tensor* undecided() const {
    return undecided_ ? &undecided_->tensor : nullptr;
  }

  // Has `check` try that tensor as the output and as the input. Returns whether
  // it is the input, and raises unless it is just one of the two.
  bool TryBothReadings(const std::function<Status()>& check);
  void ReadAsInput();

  // Gives a seed that was left out one from the producer's generator.
  void FillSeed(bool as_tensor);

  // Adds the arguments that the caller gave, which `tensors` are the views of.
  void AddTo(AutogradRecord& record, Span<TensorArgument> tensors) const;

  // Allocates the outputs that were left out. `specs` describes all outputs.
  void AllocateOutputs(Span<TensorSpec> specs);

  // Returns each output's shape and dtype, or None if the call allocates none.
  nb::list Describe(Span<TensorSpec> specs) const;

  // Whether the call is on the CPU, and long enough to let other threads run.
  bool IsLong() const;

  // Returns None, the output, or a tuple of the outputs.
  nb::object Result(const AutogradRecord& record) const;

  nb::handle SourceOf(const Tensor& tensor) const override;
  const Slot* OwnerOf(const Tensor& view) const override;

 private:
  Status ReadAll(const Arguments& arguments, Takes takes);
  Status Read(const Parameter& parameter, Slot& slot);
  bool IsWanted(const Parameter& output) const;
  Status ReadList(const Parameter& parameter, Slot& slot);
  void SwapReadings();

  const Signature& signature_;
  Slot* slots_;
  Slot* undecided_ = nullptr;
  bool lacks_outputs_ = false;
  uint64_t absent_outputs_ = 0;  // A bit for each one that is left out.
};

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_INVOCATION_H_
