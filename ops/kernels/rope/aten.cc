#include "ops/kernels/rope/aten.h"

namespace infini::ops::aten {

Rotation::Rotation(const Value& positions, const Value& cosines,
                   const Value& sines, int64_t count, DataType dtype,
                   bool interleaved, bool inverse)
    : wide_(WideType(dtype)), interleaved_(interleaved) {
  const Value given = As(positions, DataType::kInt64)("unsqueeze", -1);
  const Value::List rows = {given("clamp", 0, count - 1)};
  is_valid_ = (rows[0] == given)("unsqueeze", -1);
  cosines_ = As(cosines("index.Tensor", rows), wide_);
  sines_ = As(sines("index.Tensor", rows), wide_) * (inverse ? -1 : 1);
}

Status Rotation::Apply(const Value& heads) const {
  const int dim = interleaved_ ? -1 : -2;
  const Value x = As(heads, wide_);
  const Value pairs =
      x("unflatten.int", -1, interleaved_ ? Integers{-1, 2} : Integers{2, -1});
  const Value first = pairs("select.int", dim, 0),
              second = pairs("select.int", dim, 1);
  const Value turned = Call("stack",
                            Value::List{first * cosines_ - second * sines_,
                                        second * cosines_ + first * sines_},
                            dim);
  return Write(heads, Where(is_valid_, turned("flatten.using_ints", -2), x));
}

}  // namespace infini::ops::aten
