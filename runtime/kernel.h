#ifndef INFINI_OPS_RUNTIME_KERNEL_H_
#define INFINI_OPS_RUNTIME_KERNEL_H_

#include <cstddef>
#include <memory>
#include <type_traits>

#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/device.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

// An operator's names and arguments. The generator writes the specializations:
//
//   kName, kClassName   "rms_norm" and "RmsNorm".
//   kOutputCount        How many specs the operator's Check returns.
//   Args                Inputs, attributes and outputs, in that order.
//   Key(args)           The CacheKey that identifies a cached operator.
//   Attributes(args)    The Descriptions of the key's attributes.
//   Tensors(args)       An array of TensorArgument.
template <class Op>
struct Schema;

// One implementation of `Op`, planned for one geometry. Its constructor takes
// `(const Args&)` or `(const Config&, const Args&)`, after the checks passed.
//
// Threads share a kernel and the cache may drop it at any time, so it is
// immutable and keeps no address, stream or device memory. `Run` finds the
// stream and workspace in `HandleScope::current()`.
template <class Op>
class Kernel {
 public:
  using Args = typename Schema<Op>::Args;

  virtual ~Kernel() = default;
  virtual Status Run(const Args& args) const = 0;

  // The most that `Run` asks its handle's AcquireWorkspace for.
  virtual size_t WorkspaceSize(const Args&) const { return 0; }
};

template <class Op>
using KernelOr = StatusOr<std::unique_ptr<const Kernel<Op>>>;

// A row of an operator's table of kernels.
template <class Op>
struct Implementation {
  Device::Type device_type;
  int index;
  KernelOr<Op> (*make)(const Config&, const typename Schema<Op>::Args&);

  // For a kernel that learns its devices at run time, in place of
  // `device_type`. A failure says why it cannot serve one.
  Status (*check_device)(Device::Type) = nullptr;
};

// The usual `Implementation::make`: constructs a `K`.
template <class Op, class K>
KernelOr<Op> MakeKernel([[maybe_unused]] const Config& config,
                        const typename K::Args& args) {
  if constexpr (std::is_constructible_v<K, const Config&, decltype(args)>) {
    return std::unique_ptr<const Kernel<Op>>(new K(config, args));
  } else {
    return std::unique_ptr<const Kernel<Op>>(new K(args));
  }
}

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_KERNEL_H_
