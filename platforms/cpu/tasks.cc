#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {

char* Scratch::Reserve(int64_t bytes) {
  constexpr int64_t kMostKept = 16 << 20;
  thread_local Buffer kept[kOfOperator + 1];
  Buffer& buffer = bytes <= kMostKept ? kept[use_] : large_;
  if (!buffer.memory || bytes > buffer.bytes) {
    buffer.memory.reset();
    buffer.bytes = RoundUp(bytes + 1, kCacheLine);
    buffer.memory.reset(
        static_cast<char*>(std::aligned_alloc(kCacheLine, buffer.bytes)));
  }
  return buffer.memory.get();
}

Status OutOfMemory(int64_t bytes) {
  return Failure(StatusCode::kRuntimeError, "could not allocate ", bytes,
                 " bytes of scratch memory");
}

}  // namespace infini::ops::cpu
