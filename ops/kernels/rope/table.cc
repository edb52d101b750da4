#include "ops/kernels/rope/table.h"

#include "platforms/portable/views.h"

namespace infini::ops {

Tensor FirstPositions(const Tensor& positions, const Integers& section) {
  return IsMrope(positions, section) ? WithoutDim(positions, 0) : positions;
}

MropeSections MropeSections::Of(const Integers& section, bool interleaved) {
  if (section.empty()) return {};
  const uint32_t time = section[0], height = section[1], width = section[2];
  if (interleaved) return {0, 3 * height, 3 * width, true};
  return {time, time + height, time + height + width, false};
}

RopeTable RopeTable::Of(const Tensor& table, const Tensor& positions,
                        const Integers& section, bool interleaved) {
  if (!table.defined()) return {};
  const bool is_mrope = IsMrope(positions, section);
  return {table.size(0),
          ByteStride(table, 0),
          table.size(1) / 2 * ByteStride(table, 1),
          table.dtype(),
          positions.dtype(),
          is_mrope,
          MropeSections::Of(section, interleaved),
          is_mrope ? ByteStride(positions, 0) : 0};
}

}  // namespace infini::ops
