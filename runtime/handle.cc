#include "infini/ops/runtime/handle.h"

#include <utility>

namespace infini::ops {
namespace {

const Handle kDefaultHandle;
thread_local const Handle* current_handle = &kDefaultHandle;

}  // namespace

StatusOr<void*> Handle::AcquireWorkspace(size_t size) const {
  const size_t available = workspace_ ? workspace_size_ : 0;
  if (size <= available) return workspace_;
  return InvalidArgument("the handle's workspace must hold ", size,
                         " bytes, got ", available);
}

std::unique_ptr<Handle> Handle::Clone() const {
  return std::make_unique<Handle>(*this);
}

StatusOr<std::unique_ptr<const Handle>> CheckedClone(const Handle& handle) {
  return internal::CheckedClone(handle, "Handle", [&](const Handle& clone) {
    return clone.stream() == handle.stream() &&
           clone.workspace() == handle.workspace() &&
           clone.workspace_size_in_bytes() == handle.workspace_size_in_bytes();
  });
}

HandleScope::HandleScope(const Handle& handle)
    : outer_(std::exchange(current_handle, &handle)) {}

HandleScope::~HandleScope() { current_handle = outer_; }

const Handle& HandleScope::current() { return *current_handle; }

}  // namespace infini::ops
