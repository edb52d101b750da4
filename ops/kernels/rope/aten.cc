#include "ops/kernels/rope/aten.h"

#include "ops/kernels/rope/table.h"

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

Rotation Rotation::Of(const Tensor& table, const Tensor& positions,
                      const Integers& mrope_section, bool mrope_interleaved,
                      DataType dtype, bool interleaved, bool inverse) {
  const int64_t pairs = table.size(1) / 2;
  Rotation rotation(positions, Call("narrow", table, 1, 0, pairs),
                    Call("narrow", table, 1, pairs, pairs), table.size(0),
                    dtype, interleaved, inverse);
  if (!IsMrope(positions, mrope_section)) return rotation;

  const auto [height_begin, height_end, width_end, _] =
      MropeSections::Of(mrope_section, mrope_interleaved);
  const Value pair = Range(pairs, table);
  const auto section = [&](int axis, int64_t begin, int64_t end) {
    return (pair < end) &
           (mrope_interleaved ? pair % 3 == axis : pair >= begin);
  };
  const Value is_height = section(1, height_begin, height_end);
  const Value is_width = section(2, height_end, width_end);
  for (Value* factors : {&rotation.cosines_, &rotation.sines_}) {
    const auto of = [&](int axis) { return (*factors)("select.int", 0, axis); };
    *factors = Where(is_height, of(1), Where(is_width, of(2), of(0)));
  }
  rotation.is_valid_ = rotation.is_valid_("all.dim", 0);
  return rotation;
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
