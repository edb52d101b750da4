#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GPU_VISIT_LAYOUT_CUH_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GPU_VISIT_LAYOUT_CUH_

#include <type_traits>

#include "platforms/gpu/launch.cuh"

namespace infini::ops::gpu {

// Calls `visit` with `layout`, which is from `kFirst` to before `kEnd`, as a
// constant. All layouts then share a kernel, which saves compiling the rest of
// it for each. The first layout is the most common.
template <int kFirst, int kEnd, class Visit>
INFINI_OPS_INLINE void VisitLayout(int layout, Visit visit) {
  constexpr int kMiddle = kFirst == 0 && kEnd > 1 ? 1 : (kFirst + kEnd) / 2;
  if constexpr (kFirst + 1 == kEnd) {
    visit(std::integral_constant<int, kFirst>());
  } else if (layout < kMiddle) {
    VisitLayout<kFirst, kMiddle>(layout, visit);
  } else {
    VisitLayout<kMiddle, kEnd>(layout, visit);
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GPU_VISIT_LAYOUT_CUH_
