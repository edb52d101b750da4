#include "tests/kernels/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>
#include <utility>

namespace infini::ops {
namespace {

// A binary floating-point format of up to 32 bits.
struct Format {
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  int64_t sign() const { return int64_t{1} << (exponent_bits + mantissa_bits); }
  int64_t one() const { return int64_t{1} << mantissa_bits; }

  // The code of the largest size that is no NaN.
  int64_t limit() const { return has_infinity ? sign() - one() : sign() - 2; }

  int64_t Encode(double value) const {
    if (std::isnan(value)) return sign() - 1;
    const double size = std::min(std::abs(value), 1e100);
    const int power = std::max(std::ilogb(size), 1 - bias());
    const int64_t steps = std::llrint(std::ldexp(size, mantissa_bits - power));
    return std::min(steps + (power + bias() - 1) * one(), limit()) |
           (std::signbit(value) ? sign() : 0);
  }

  double Decode(int64_t code) const {
    const int64_t size = code & (sign() - 1), field = size / one();
    double value = std::ldexp(size % one() + (field ? one() : 0),
                              std::max<int>(field, 1) - bias() - mantissa_bits);
    if (has_infinity && size == limit()) value = INFINITY;
    if (size > limit()) value = NAN;
    return code & sign() ? -value : value;
  }

  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;
};

// None for an integer.
std::optional<Format> FormatOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat8E4M3:
      return Format{4, 3, false};
    case DataType::kFloat8E5M2:
      return Format{5, 2};
    case DataType::kFloat16:
      return Format{5, 10};
    case DataType::kBFloat16:
      return Format{8, 7};
    case DataType::kFloat32:
      return Format{8, 23};
    default:
      return std::nullopt;
  }
}

testing::AssertionResult Compare(const Array& found,
                                 const Array::Function& wanted, double relative,
                                 double tolerance) {
  if (found.count() == 0) return testing::AssertionFailure() << "it is empty";
  for (int64_t i = 0; i < found.count(); ++i) {
    const double a = found[i], b = wanted(i), size = std::abs(b);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const double most = relative * size + tolerance * std::max(1.0, size);
    if (!std::isfinite(b) || !(std::abs(a - b) <= most)) {
      return testing::AssertionFailure()
             << NameOf(found.dtype()) << " element " << i << " of "
             << found.count() << " is " << a << ", not " << b;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

Array::Array(std::vector<int64_t> shape, DataType dtype)
    : shape_(std::move(shape)), dtype_(dtype) {
  bytes_.resize(view().numel() * SizeOf(dtype));
}

Array::Array(std::vector<int64_t> shape, DataType dtype,
             const Function& element)
    : Array(std::move(shape), dtype) {
  for (int64_t i = 0; i < count(); ++i) Set(i, element(i));
}

Array Array::Random(std::vector<int64_t> shape, DataType dtype, double bound) {
  static std::mt19937 engine;
  return Array(std::move(shape), dtype,
               [=](int64_t) { return (engine() * 0x1p-31 - 1) * bound; });
}

double Array::operator[](int64_t index) const {
  const int64_t size = SizeOf(dtype_);
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes_[index * size], size);
  if (const auto format = FormatOf(dtype_)) return format->Decode(bits);
  if (IsUnsigned(dtype_)) return bits;
  const int unused = 64 - 8 * size;
  return static_cast<int64_t>(bits << unused) >> unused;
}

void Array::Set(int64_t index, double value) {
  const auto format = FormatOf(dtype_);
  const int64_t bits = format ? format->Encode(value) : std::llrint(value);
  std::memcpy(&bytes_[index * SizeOf(dtype_)], &bits, SizeOf(dtype_));
}

double SumOf(int64_t count, const Array::Function& term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

testing::AssertionResult IsOk(const Status& status) {
  return testing::AssertionResult(status.ok()) << status.message();
}

testing::AssertionResult IsNear(const Array& found,
                                const Array::Function& wanted,
                                double tolerance) {
  const auto format = FormatOf(found.dtype());
  return Compare(found, wanted, format ? 0.5 / format->one() : 0, tolerance);
}

testing::AssertionResult IsRounded(const Array& found,
                                   const Array::Function& wanted) {
  const Array rounded({found.count()}, found.dtype(), wanted);
  return Compare(found, [&](int64_t i) { return rounded[i]; }, 0, 0);
}

}  // namespace infini::ops
