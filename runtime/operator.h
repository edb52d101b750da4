#ifndef INFINI_OPS_RUNTIME_OPERATOR_H_
#define INFINI_OPS_RUNTIME_OPERATOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/runtime/cache_key.h"
#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/description.h"
#include "infini/ops/runtime/handle.h"
#include "infini/ops/runtime/kernel.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

namespace internal {
class OperatorCache;
}  // namespace internal

// Says which calls may share an operator. A specialization must keep all that
// the checks and the kernels' constructors read. `Call` adds the device and
// the config itself.
template <class Op>
struct CacheKeyBuilder {
  CacheKey operator()(const typename Schema<Op>::Args& args) const {
    return Schema<Op>::Key(args);
  }
};

// The base of every operator class. `Op` adds no data, and declares:
//
//   static StatusOr<Outputs> Check(const Args&);
//     Its own checks and its outputs' shapes. Runs on a cache miss.
//   static Status CheckValues(const Args&);
//     Optional: checks of values that the key leaves out. Runs on every call.
//   static Span<Implementation<Op>> Implementations();
//     Its kernels, lowest index first.
//
// Calls are safe from many threads, on one object too. A call that is refused
// has written nothing. The members are defined in operator_impl.h.
template <class Op>
class Operator {
 public:
  using Args = typename Schema<Op>::Args;
  using Outputs = std::array<TensorSpec, Schema<Op>::kOutputCount>;

  // Runs the cached operator for this geometry and config, made on a miss.
  static Status Call(const Handle& handle, const Config& config,
                     const Args& args);

  // Returns an operator for this geometry and config, outside the cache.
  static StatusOr<Op> Make(const Config& config, const Args& args);

  // The bytes of workspace with which that call allocates nothing on its
  // device. It checks the arguments as the call does, and launches nothing.
  static StatusOr<size_t> WorkspaceSize(const Config& config, const Args& args);

  // Checks the arguments and describes the outputs, which may be undefined.
  static StatusOr<Outputs> Infer(const Args& args);

  static std::vector<int> active_implementation_indices(Device::Type type);
  static size_t cache_size();
  static void clear_cache();

  // Runs on arguments of the geometry and attributes that it was made for.
  Status operator()(const Handle& handle, const Args& args) const;

  const Config& config() const { return *config_; }
  int implementation_index() const { return implementation_index_; }

  // The handle for calls that name none: the one set, else the thread's.
  const Handle& handle() const {
    return handle_ ? *handle_ : HandleScope::current();
  }

  // Keeps a clone of `handle`. Not safe while another thread calls this object.
  Status set_handle(const Handle& handle);

  static Status CheckValues(const Args&) { return {}; }

 private:
  Operator() {}

  static internal::OperatorCache& cache();
  static CacheKey KeyOf(const Args& args);
  static Descriptions Describe(const Args& args);
  static StatusOr<Outputs> CheckAll(const Args& args);
  static StatusOr<Op> Plan(const Config& config, const Args& args);
  Status Run(const Handle& handle, const Args& args) const;

  std::unique_ptr<const Config> config_;  // Outlives the kernel, which sees it.
  std::unique_ptr<const Kernel<Op>> kernel_;
  std::unique_ptr<const Handle> handle_;
  // What `operator()` compares its arguments with. A cached one has none.
  std::vector<int64_t> key_;
  uint64_t number_kinds_ = 0;
  Descriptions planned_;
  Device::Type device_type_ = Device::Type::kCpu;
  int implementation_index_ = 0;
  bool is_batch_invariant_ = false;  // The switch, when it was planned.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_OPERATOR_H_
