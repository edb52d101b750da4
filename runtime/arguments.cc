#include "infini/ops/runtime/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "infini/ops/runtime/overlap.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

std::ostream& operator<<(std::ostream& stream, ArgumentName name) {
  stream << name.parameter;
  return name.index < 0 ? stream : stream << '[' << name.index << ']';
}

void AppendEach(Span<Tensor> list, TensorArgument argument,
                TensorArguments& all) {
  for (const Tensor& tensor : list) {
    ++argument.name.index;
    argument.tensor = &tensor;
    all.push_back(argument);
  }
}

namespace internal {
namespace {

using Argument = TensorArgument;

// Leaves kernels room to compute byte offsets in int64.
constexpr double kMaxElements = 0x1p56;

bool FollowsAnyDevice(const Argument& argument) {
  const Tensor& tensor = *argument.tensor;
  return !tensor.defined() || (argument.is(Argument::kOperand) &&
                               tensor.rank() == 0 && tensor.device().is_cpu());
}

Status CheckLimits(ArgumentName name, Span<int64_t> shape) {
  if (shape.size() > Tensor::kMaxRank) {
    return InvalidArgument("`", name, "` must have at most ", Tensor::kMaxRank,
                           " dimensions, got ", shape.size());
  }
  double count = 1;
  for (const int64_t size : shape) {
    if (size < 0) {
      return InvalidArgument("`", name,
                             "` must have no negative size, got shape ", shape);
    }
    count *= std::max<int64_t>(size, 1);
  }
  if (count <= kMaxElements) return {};
  return InvalidArgument(
      "`", name, "` must span at most 2^56 elements, got shape ", shape);
}

Status CheckSizes(ArgumentName name, const Tensor& tensor) {
  INFINI_OPS_RETURN_IF_ERROR(CheckLimits(name, tensor.shape()));
  if (tensor.strides().size() != tensor.shape().size()) {
    return InvalidArgument("`", name,
                           "` must have a stride per dimension, got shape ",
                           tensor.shape(), " and strides ", tensor.strides());
  }
  double span = 0;
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    span += std::max<int64_t>(tensor.size(dim) - 1, 0) *
            std::abs(static_cast<double>(tensor.stride(dim)));
  }
  if (span <= kMaxElements) return {};
  return InvalidArgument("`", name,
                         "` must span at most 2^56 elements, got shape ",
                         tensor.shape(), " and strides ", tensor.strides());
}

Status CheckOne(const Argument& argument, Device device) {
  const Tensor& tensor = *argument.tensor;
  const ArgumentName name = argument.name;
  if (!argument.dtypes.contains(tensor.dtype())) {
    return InvalidType("`", name, "` must have one of the dtypes ",
                       argument.dtypes, "; got ", tensor.dtype());
  }
  if (tensor.device() != device && !FollowsAnyDevice(argument)) {
    return InvalidArgument("`", name, "` must be on ", device,
                           " like the other tensors, got ", tensor.device());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckSizes(name, tensor));
  if (argument.is_written() && MayOverlapItself(tensor)) {
    return InvalidArgument("`", name, "` must not overlap itself, got shape ",
                           tensor.shape(), " and strides ", tensor.strides());
  }
  return {};
}

Status CheckAddress(const Argument& argument) {
  const Tensor& tensor = *argument.tensor;
  const auto address = reinterpret_cast<uintptr_t>(tensor.data());
  if (address == 0 && tensor.numel() != 0) {
    return InvalidArgument("`", argument.name,
                           "` must have memory, got a null pointer (a fake or "
                           "freed tensor?)");
  }
  // The CPU kernels read from any address.
  const int64_t element = SizeOf(tensor.dtype());
  if (!tensor.device().is_cpu() && (address & (element - 1))) {
    return InvalidArgument("`", argument.name, "` must start at a multiple of ",
                           element, " bytes, got ", tensor.data());
  }
  if (argument.is_written() && !tensor.writable()) {
    return InvalidArgument("`", argument.name,
                           "` must be writable, got a read-only tensor");
  }
  return {};
}

Status CheckApart(const Argument& written, const Argument& other) {
  const bool in_place = other.is(Argument::kInPlace);
  if (in_place && SameElements(*written.tensor, *other.tensor)) return {};
  if (!MayOverlap(*written.tensor, *other.tensor)) return {};
  return InvalidArgument("`", written.name, "` must not overlap `", other.name,
                         in_place ? "`, unless it is the very same view" : "`");
}

}  // namespace

Device DeviceOf(Span<Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (!FollowsAnyDevice(argument)) return argument.tensor->device();
  }
  return {};
}

Status CheckGeometry(Span<Argument> arguments) {
  const Device device = DeviceOf(arguments);
  for (const Argument& argument : arguments) {
    if (argument.tensor->defined()) {
      INFINI_OPS_RETURN_IF_ERROR(CheckOne(argument, device));
    } else if (!argument.is(Argument::kOptional) &&
               !argument.is(Argument::kOutput)) {
      return InvalidArgument("`", argument.name,
                             "` must be a tensor, got none");
    }
  }
  return {};
}

Status CheckSpecs(Span<Argument> arguments, Span<TensorSpec> specs) {
  const TensorSpec* spec = specs.begin();
  for (const Argument& argument : arguments) {
    if (argument.is(Argument::kOutput))
      INFINI_OPS_RETURN_IF_ERROR(CheckLimits(argument.name, spec++->shape));
  }
  return {};
}

Status CheckOutputs(Span<Argument> arguments, Span<TensorSpec> specs) {
  const TensorSpec* spec = specs.begin();
  for (const Argument& argument : arguments) {
    if (!argument.is(Argument::kOutput)) continue;
    const Tensor& tensor = *argument.tensor;
    const auto& [shape, dtype] = *spec++;
    if (!tensor.defined()) {
      if (argument.is(Argument::kOptional)) continue;
      return InvalidArgument("`", argument.name,
                             "` must be a tensor, got none");
    }
    if (tensor.shape() != Span<int64_t>(shape)) {
      return InvalidArgument("`", argument.name, "` must have shape ", shape,
                             ", got ", tensor.shape());
    }
    if (!argument.is(Argument::kCastable) && tensor.dtype() != dtype) {
      return InvalidType("`", argument.name, "` must have dtype ", dtype,
                         ", got ", tensor.dtype());
    }
    if (!CanCast(dtype, tensor.dtype())) {
      return InvalidType("`", argument.name,
                         "` must have a dtype that holds a ", dtype,
                         " result, got ", tensor.dtype());
    }
  }
  return {};
}

Status CheckMemory(Span<Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (argument.tensor->defined())
      INFINI_OPS_RETURN_IF_ERROR(CheckAddress(argument));
  }
  for (const Argument& written : arguments) {
    if (!written.is_written() || !written.tensor->defined()) continue;
    for (const Argument& other : arguments) {
      if (&other == &written || !other.tensor->defined()) continue;
      INFINI_OPS_RETURN_IF_ERROR(CheckApart(written, other));
    }
  }
  return {};
}

Status CheckWorkspace(Span<Argument> arguments, void* workspace, size_t size) {
  const Tensor bytes(workspace, {std::min<size_t>(size, kMaxElements)},
                     DataType::kUInt8, DeviceOf(arguments));
  for (const Argument& argument : arguments) {
    if (argument.tensor->defined() && MayOverlap(bytes, *argument.tensor)) {
      return InvalidArgument("the handle's workspace must not overlap `",
                             argument.name, "`");
    }
  }
  return {};
}

}  // namespace internal
}  // namespace infini::ops
