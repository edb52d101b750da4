#ifndef INFINI_OPS_RUNTIME_HANDLE_H_
#define INFINI_OPS_RUNTIME_HANDLE_H_

#include <cstddef>
#include <memory>

#include "infini/ops/runtime/cloneable.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

// What a call runs with: a stream and scratch memory. It owns neither.
class Handle {
 public:
  Handle() = default;
  explicit Handle(void* stream) : stream_(stream) {}
  Handle(const Handle&) = default;
  Handle& operator=(const Handle&) = default;
  virtual ~Handle() = default;

  // The vendor's stream, such as a cudaStream_t. Null is the default stream.
  void* stream() const { return stream_; }
  void set_stream(void* stream) { stream_ = stream; }

  // Scratch memory on the device of the call's tensors.
  void* workspace() const { return workspace_; }
  void set_workspace(void* workspace) { workspace_ = workspace; }
  size_t workspace_size_in_bytes() const { return workspace_size_; }
  void set_workspace_size_in_bytes(size_t size) { workspace_size_ = size; }

  // Returns `size` bytes for the work that a call next puts on `stream()`. A
  // call may ask again for later work, and may be given the same memory. The
  // base class has only `workspace()`; a subclass may allocate. A failed
  // allocation is a kRuntimeError, and ends the call. After any other failure,
  // the call allocates for itself.
  virtual StatusOr<void*> AcquireWorkspace(size_t size) const;

  virtual std::unique_ptr<Handle> Clone() const;

 private:
  void* stream_ = nullptr;
  void* workspace_ = nullptr;
  size_t workspace_size_ = 0;
};

// The base of a handle with state of its own. `Derived` must be final.
template <class Derived>
class CloneableHandle : public internal::Cloneable<Handle, Derived> {};

// Clones `handle`, and fails if the clone lost its type or its state.
StatusOr<std::unique_ptr<const Handle>> CheckedClone(const Handle& handle);

// Lends a handle to this thread's calls until the scope ends.
class HandleScope {
 public:
  explicit HandleScope(const Handle& handle);
  explicit HandleScope(const Handle&&) = delete;
  HandleScope(const HandleScope&) = delete;
  HandleScope& operator=(const HandleScope&) = delete;
  ~HandleScope();

  // The handle of this thread's innermost scope, else a default one.
  static const Handle& current();

 private:
  const Handle* outer_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_HANDLE_H_
