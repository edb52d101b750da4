// What an operator's `aten.cc` writes its implementation 8 with:
//
//   Status Compose(const Silu::Args& args) {
//     const Value x = Wide(args.input);
//     return Write(args.out, x * x("sigmoid"));
//   }
//
// The operator's checks have passed by then.

#ifndef INFINI_OPS_PLATFORMS_TORCH_COMPOSE_H_
#define INFINI_OPS_PLATFORMS_TORCH_COMPOSE_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/aten/value.h"
#include "platforms/torch/memory.h"

namespace infini::ops::aten {

// The dimensions of a reduction along rows.
inline const Integers kLast = {-1};

// Elementwise, with a tensor on the left and a tensor or a number on the right.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator%(const Value& a, const Value& b);
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);
Value operator^(const Value& a, const Value& b);
Value operator==(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value operator>(const Value& a, const Value& b);
Value operator>=(const Value& a, const Value& b);
Value operator~(const Value& a);

// `otherwise` may be a number.
Value Where(const Value& condition, const Value& then, const Value& otherwise);

Value As(const Value& tensor, DataType dtype);

// The dtype that a result is computed in: float32, float64, int64 or bool.
DataType WideType(DataType dtype);
Value Wide(const Tensor& tensor);

// These two give a contiguous copy of a layout that a GPU's library cannot
// take. BLAS refuses strides past 32 bits. The fused attention kernels read
// whole aligned packs of 16 bytes, and do not check that they may.
Value ForBlas(const Tensor& tensor);
Value InPacks(const Tensor& tensor);

// The same bits as integers, which every device can move.
Value Bits(const Value& tensor, DataType dtype);

// The int64 from 0 up to `count`, on the device of `like`.
Value Range(int64_t count, const Value& like);

// Does `table[places] = rows` where `is_wanted`, and never waits for the
// device. `places` has a vector of `count` indexes, or none, for each first
// dimension. They must be in range even where they are not wanted.
Status PutRows(const Tensor& table, int64_t count, const Value::List& places,
               const Value& is_wanted, const Value& rows);

// Calls an out= overload. Many resize, restride or misread an output that is
// not contiguous, so they never see one.
template <class... Arguments>
Status Into(const Tensor& out, std::string_view overload,
            const Arguments&... arguments) {
  if (FitsTorch(out) && IsContiguous(out))
    return Call(overload, arguments..., out).status();
  return Write(
      out, Call(overload, arguments..., Call("new_empty", out, out.shape())));
}

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_PLATFORMS_TORCH_COMPOSE_H_
