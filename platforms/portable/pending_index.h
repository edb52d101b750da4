#ifndef INFINI_OPS_PLATFORMS_PORTABLE_PENDING_INDEX_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_PENDING_INDEX_H_

#include <cstdint>

#include "platforms/portable/arrays.h"

namespace infini::ops {

// An int32 or int64 that is on its way from memory. On a GPU, IndexAt would
// wait for it, to extend an int32, and so hold up the loads after it.
class PendingIndex {
 public:
  PendingIndex() = default;

  // It is `absent` unless `is_read`.
  INFINI_OPS_HOST_DEVICE PendingIndex(const char* address, DataType dtype,
                                      bool is_read = true, int absent = -1)
      : is_wide_(is_read && dtype == DataType::kInt64),
        low_(is_read ? ReadAt<int32_t>(address) : absent),
        high_(is_wide_ ? ReadAt<int32_t>(address + sizeof(low_)) : 0) {}

  // It is `absent` if the view is null.
  INFINI_OPS_HOST_DEVICE PendingIndex(View1D view, uint32_t index, int absent)
      : PendingIndex(view.From(index).data, view.dtype, view.data, absent) {}

  constexpr int64_t Get() const {
    return is_wide_ ? int64_t{high_} * (int64_t{1} << 32) |
                          static_cast<uint32_t>(low_)
                    : low_;
  }

  // It is negative where an int cannot hold it.
  constexpr int AsInt() const { return high_ == 0 ? low_ : -1; }

 private:
  bool is_wide_;
  int32_t low_, high_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_PENDING_INDEX_H_
