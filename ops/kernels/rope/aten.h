// RoPE in ATen calls.

#ifndef INFINI_OPS_OPS_KERNELS_ROPE_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_ROPE_ATEN_H_

#include <cstdint>

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Turns pairs of elements by the angles of their token's position.
class Rotation {
 public:
  // The tables are [count, pairs]. A position past them turns nothing.
  Rotation(const Value& positions, const Value& cosines, const Value& sines,
           int64_t count, DataType dtype, bool interleaved,
           bool inverse = false);

  // From `cos_sin_cache`, with M-RoPE's options.
  static Rotation Of(const Tensor& table, const Tensor& positions,
                     const Integers& mrope_section, bool mrope_interleaved,
                     DataType dtype, bool interleaved, bool inverse = false);

  // Works in place on [positions..., heads, 2 * pairs].
  Status Apply(const Value& heads) const;

 private:
  DataType wide_;
  bool interleaved_;
  Value is_valid_, cosines_, sines_;
};

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_ROPE_ATEN_H_
