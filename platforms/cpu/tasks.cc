#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {

Scratch& Scratch::OfTasks() {
  thread_local Scratch scratch;
  return scratch;
}

Scratch& Scratch::OfCall() {
  thread_local Scratch scratch;
  return scratch;
}

char* Scratch::Reserve(int64_t bytes) {
  if (!memory_ || bytes > bytes_) {
    memory_.reset();
    bytes_ = RoundUp(bytes + 1, kCacheLine);
    memory_.reset(static_cast<char*>(std::aligned_alloc(kCacheLine, bytes_)));
  }
  return memory_.get();
}

Status OutOfMemory(int64_t bytes) {
  return Failure(StatusCode::kRuntimeError, "could not allocate ", bytes,
                 " bytes of scratch memory");
}

}  // namespace infini::ops::cpu
