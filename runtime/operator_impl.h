// The members of Operator<Op>, for the one unit that instantiates it:
//
//   template class infini::ops::Operator<MyOp>;

#ifndef INFINI_OPS_RUNTIME_OPERATOR_IMPL_H_
#define INFINI_OPS_RUNTIME_OPERATOR_IMPL_H_

#include <cstdint>
#include <memory>
#include <typeinfo>
#include <utility>
#include <vector>

#include "infini/ops/runtime/implementations.h"
#include "infini/ops/runtime/operator.h"
#include "infini/ops/runtime/operator_cache.h"
#include "infini/ops/runtime/trace.h"

namespace infini::ops {
namespace internal {

template <class Op>
SmallVector<Candidate, 8> CandidatesOf() {
  SmallVector<Candidate, 8> all;
  for (const Implementation<Op>& row : Op::Implementations())
    all.push_back({row.device_type, row.index, row.check_device});
  return all;
}

}  // namespace internal

template <class Op>
Status Operator<Op>::Call(const Handle& handle, const Config& config,
                          const Args& args) {
  CacheKey key = KeyOf(args);
  const size_t split = key.words().size();
  key.Add(key.number_kinds());
  key.Add(is_batch_invariant());
  key.Add(reinterpret_cast<uintptr_t>(&typeid(config)));
  key.Add(config.implementation_index());
  key.Add(config.CacheFingerprint());
  key.Add(split);  // No builder's words can then pass for a config's.

  std::shared_ptr<const void> op = cache().Find(key);
  if (!op) {
    const HandleScope scope(handle);
    StatusOr<Op> made = Plan(config, args);
    if (!made.ok()) return made.status().In(Schema<Op>::kName);
    op = std::make_shared<const Op>(std::move(*made));
    cache().Insert(key, op);
  }
  return static_cast<const Op*>(op.get())->Run(handle, args);
}

template <class Op>
StatusOr<Op> Operator<Op>::Make(const Config& config, const Args& args) {
  StatusOr<Op> op = Plan(config, args);
  if (!op.ok()) return op.status().In(Schema<Op>::kName);
  const CacheKey key = KeyOf(args);
  op->key_.assign(key.words().begin(), key.words().end());
  op->number_kinds_ = key.number_kinds();
  op->planned_ = Describe(args);
  return op;
}

template <class Op>
StatusOr<size_t> Operator<Op>::WorkspaceSize(const Config& config,
                                             const Args& args) {
  const StatusOr<Op> op = Plan(config, args);
  const Status status =
      op.ok() ? internal::CheckMemory(Schema<Op>::Tensors(args)) : op.status();
  if (!status.ok()) return status.In(Schema<Op>::kName);
  return op->kernel_->WorkspaceSize(args);
}

template <class Op>
auto Operator<Op>::Infer(const Args& args) -> StatusOr<Outputs> {
  StatusOr<Outputs> outputs = CheckAll(args);
  const Status status =
      outputs.ok() ? internal::CheckSpecs(Schema<Op>::Tensors(args), *outputs)
                   : outputs.status();
  if (!status.ok()) return status.In(Schema<Op>::kName);
  return outputs;
}

template <class Op>
std::vector<int> Operator<Op>::active_implementation_indices(
    Device::Type type) {
  return internal::ActiveIndices(internal::CandidatesOf<Op>(), type);
}

template <class Op>
size_t Operator<Op>::cache_size() {
  return cache().size();
}

template <class Op>
void Operator<Op>::clear_cache() {
  cache().Clear();
}

template <class Op>
Status Operator<Op>::operator()(const Handle& handle, const Args& args) const {
  const CacheKey key = KeyOf(args);
  if (key.words() != key_)
    return internal::Mismatch(planned_, Describe(args)).In(Schema<Op>::kName);
  // To a caller, 1 and 0.5 are one argument. They take different plans, as the
  // two states of the switch do.
  if (key.number_kinds() != number_kinds_ ||
      is_batch_invariant() != is_batch_invariant_)
    return Call(handle, *config_, args);
  return Run(handle, args);
}

template <class Op>
Status Operator<Op>::set_handle(const Handle& handle) {
  INFINI_OPS_ASSIGN_OR_RETURN(clone, CheckedClone(handle));
  handle_ = std::move(clone);
  return {};
}

template <class Op>
internal::OperatorCache& Operator<Op>::cache() {
  // Never destroyed: other threads may still call while the process exits.
  static auto* const cache = new internal::OperatorCache;
  return *cache;
}

template <class Op>
CacheKey Operator<Op>::KeyOf(const Args& args) {
  CacheKey key = CacheKeyBuilder<Op>()(args);
  key.Add(internal::DeviceOf(Schema<Op>::Tensors(args)));
  return key;
}

template <class Op>
Descriptions Operator<Op>::Describe(const Args& args) {
  return internal::Describe(Schema<Op>::Tensors(args),
                            Schema<Op>::Attributes(args));
}

template <class Op>
auto Operator<Op>::CheckAll(const Args& args) -> StatusOr<Outputs> {
  INFINI_OPS_RETURN_IF_ERROR(
      internal::CheckGeometry(Schema<Op>::Tensors(args)));
  return Op::Check(args);
}

template <class Op>
StatusOr<Op> Operator<Op>::Plan(const Config& config, const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(outputs, CheckAll(args));
  INFINI_OPS_RETURN_IF_ERROR(
      internal::CheckOutputs(Schema<Op>::Tensors(args), outputs));
  const Device::Type type =
      internal::DeviceOf(Schema<Op>::Tensors(args)).type();
  INFINI_OPS_ASSIGN_OR_RETURN(
      row, internal::ChooseImplementation(internal::CandidatesOf<Op>(), type,
                                          config.implementation_index()));
  const Implementation<Op>& implementation = Op::Implementations()[row];
  INFINI_OPS_RETURN_IF_ERROR(internal::CheckInvariance(implementation.index));
  INFINI_OPS_ASSIGN_OR_RETURN(clone, CheckedClone(config));
  INFINI_OPS_ASSIGN_OR_RETURN(kernel, implementation.make(*clone, args));

  Operator op;
  op.config_ = std::move(clone);
  op.kernel_ = std::move(kernel);
  op.device_type_ = type;
  op.implementation_index_ = implementation.index;
  op.is_batch_invariant_ = is_batch_invariant();
  return Op{std::move(op)};
}

template <class Op>
Status Operator<Op>::Run(const Handle& handle, const Args& args) const {
  const auto tensors = Schema<Op>::Tensors(args);
  Status status = internal::CheckMemory(tensors);
  if (status.ok() && handle.workspace()) {
    status = internal::CheckWorkspace(tensors, handle.workspace(),
                                      handle.workspace_size_in_bytes());
  }
  if (status.ok()) status = Op::CheckValues(args);
  if (status.ok()) {
    const HandleScope scope(handle);
    status = kernel_->Run(args);
    internal::TraceCall(Schema<Op>::kClassName, device_type_,
                        implementation_index_);
  }
  return status.ok() ? Status() : status.In(Schema<Op>::kName);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_OPERATOR_IMPL_H_
