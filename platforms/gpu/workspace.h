#ifndef INFINI_OPS_PLATFORMS_GPU_WORKSPACE_H_
#define INFINI_OPS_PLATFORMS_GPU_WORKSPACE_H_

#include <cstddef>

#include "infini/ops/runtime/handle.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::gpu {

// Scratch memory for the work that is put on the current handle's stream while
// this lives. It is the handle's, or else from the stream-ordered allocator.
class Workspace {
 public:
  static constexpr size_t kAlignment = 256;

  // What a handle needs to provide such a workspace.
  static constexpr size_t SizeFor(size_t bytes, size_t spare = 0) {
    return bytes + spare == 0 ? 0 : bytes + spare + kAlignment;
  }

  // What runs meanwhile finds `spare` more bytes in the current handle.
  Workspace(int device, size_t bytes, size_t spare = 0);
  ~Workspace();

  const Status& status() const { return status_; }

  // Aligned. Null if no bytes were asked for.
  char* data() const { return data_; }

 private:
  // Returns the handle with the spare bytes.
  Handle Acquire(size_t bytes, size_t spare);

  int device_;
  Status status_;
  char* data_ = nullptr;
  void* allocation_ = nullptr;
  Handle rest_;
  HandleScope scope_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_WORKSPACE_H_
