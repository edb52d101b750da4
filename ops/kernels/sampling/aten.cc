#include "ops/kernels/sampling/aten.h"

#include <cfloat>

namespace infini::ops::aten {
namespace {

constexpr int64_t kGolden = 0x9E3779B97F4A7C15;

Value Setting(const Operand& operand, int64_t count, DataType dtype,
              const Value& like) {
  const Tensor& given = operand.tensor();
  const Value zeros = like("new_zeros", Integers{count}, dtype);
  if (!given.defined()) return zeros;
  return zeros + As(given.rank() == 0 ? Value(given)
                                      : Call("flatten.using_ints", given),
                    dtype);
}

// The finalizer of Steele, Lea and Flood's SplitMix64.
Value Mixed(Value bits) {
  const auto fold = [&](int shift) {
    const int64_t mask = ~uint64_t{0} >> shift;
    return bits ^ (bits("bitwise_right_shift.Tensor_Scalar", shift) & mask);
  };
  bits = fold(30) * static_cast<int64_t>(0xBF58476D1CE4E5B9);
  bits = fold(27) * static_cast<int64_t>(0x94D049BB133111EB);
  return fold(31);
}

}  // namespace

Value Column(const Operand& setting, int64_t rows, DataType dtype,
             const Value& like) {
  return Setting(setting, rows, dtype, like)("unsqueeze", 1);
}

Value AsProbs(const Value& tensor) {
  const Value x = As(tensor, DataType::kFloat32);
  return Where(x > 0, x("clamp_max", FLT_MAX), 0);
}

Value RandomBits(const Operand& seed, const Operand& offset, int64_t count,
                 const Value& like) {
  const auto setting = [&](const Operand& operand) {
    return Setting(operand, count, DataType::kInt64, like);
  };
  if (!seed.tensor().defined()) return setting(seed)("random_");
  Value bits = Mixed(Mixed(setting(seed) + kGolden) + setting(offset));
  if (seed.tensor().numel() == 1) bits = bits + Range(count, like) * kGolden;
  return Mixed(bits) & INT64_MAX;
}

Value RandomStreams(const Value& bits, int64_t steps) {
  return Mixed(bits("unsqueeze", 1) + Range(steps, bits) * kGolden) & INT64_MAX;
}

}  // namespace infini::ops::aten
