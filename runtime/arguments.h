// The checks that every operator's tensors go through, beside its own.

#ifndef INFINI_OPS_RUNTIME_ARGUMENTS_H_
#define INFINI_OPS_RUNTIME_ARGUMENTS_H_

#include <cstddef>
#include <ostream>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/device.h"
#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Prints as "input", or as "tensors[2]" for a member of a list.
struct ArgumentName {
  ArgumentName(const char* parameter = "") : parameter(parameter) {}

  const char* parameter;
  int index = -1;
};

std::ostream& operator<<(std::ostream& stream, ArgumentName name);

// A tensor of a call, with what the schema says about its parameter.
struct TensorArgument {
  enum Trait : unsigned {
    kInput = 0,
    kOutput = 1 << 0,    // Written, and described by the operator's Check.
    kMutable = 1 << 1,   // Read and written.
    kOptional = 1 << 2,  // May be undefined.
    kInPlace = 1 << 3,   // May be the very elements of an output.
    kOperand = 1 << 4,   // May be a 0-d CPU tensor in a call on any device.
    kCastable = 1 << 5,  // An output of any dtype that the result casts to.
    kNumber = 1 << 6,    // An operand that was given as a number.
  };

  bool is(Trait trait) const { return traits & trait; }
  bool is_written() const { return is(kOutput) || is(kMutable); }

  ArgumentName name;
  const Tensor* tensor;
  DataTypeSet dtypes;
  unsigned traits = kInput;
};

// The tensors of a call that has a list among them.
using TensorArguments = SmallVector<TensorArgument, 48>;

// Appends `argument` once for each tensor of `list`.
void AppendEach(Span<Tensor> list, TensorArgument argument,
                TensorArguments& all);

namespace internal {

// Returns the device that the call runs on.
Device DeviceOf(Span<TensorArgument> arguments);

// Checks all that a cache key holds: presence, dtypes, devices and geometry.
// Outputs may still be undefined.
Status CheckGeometry(Span<TensorArgument> arguments);

// Checks that outputs could have the shapes that the operator's Check returned.
Status CheckSpecs(Span<TensorArgument> arguments, Span<TensorSpec> specs);

// Checks the outputs against what the operator's Check returned.
Status CheckOutputs(Span<TensorArgument> arguments, Span<TensorSpec> specs);

// Checks what depends on addresses, and so can change with every call.
Status CheckMemory(Span<TensorArgument> arguments);

// Checks that the scratch memory of a call lies apart from its tensors.
Status CheckWorkspace(Span<TensorArgument> arguments, void* workspace,
                      size_t size);

}  // namespace internal
}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_ARGUMENTS_H_
