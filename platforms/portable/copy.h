// Copies between any layouts and dtypes. Equal dtypes keep their bits; others
// convert as CastTo does.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_COPY_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_COPY_H_

#include <array>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/loop.h"

namespace infini::ops {

struct CopyPlan {
  // `source` broadcasts to `out`. One element on the CPU serves every device.
  CopyPlan(const Tensor& out, const Tensor& source)
      : loop(std::array{&out, &source}),
        to(out.dtype()),
        from(source.dtype()),
        device(out.device().index()),
        from_host(source.device().is_cpu()) {}

  Loop loop;
  DataType to;
  DataType from;
  int device;
  bool from_host;
};

struct CopyJob {
  const CopyPlan* plan;
  void* to;
  void* from;
};

// The most jobs that a GPU runs in one launch.
inline constexpr int kCopiesPerLaunch = 8;

// The jobs are on one device, and may run in any order.
namespace cpu {
Status RunCopies(Span<CopyJob> jobs);
}  // namespace cpu

namespace gpu {
Status RunCopies(Span<CopyJob> jobs);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_COPY_H_
