#ifndef INFINI_OPS_RUNTIME_DATA_TYPE_H_
#define INFINI_OPS_RUNTIME_DATA_TYPE_H_

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string_view>

namespace infini::ops {

enum class DataType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat8E4M3,  // The kind with no infinity: torch's float8_e4m3fn.
  kFloat8E5M2,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

inline constexpr int kDataTypeCount = static_cast<int>(DataType::kFloat64) + 1;

namespace internal {

struct DataTypeFacts {
  std::string_view name;
  int64_t size;
};

inline constexpr DataTypeFacts kDataTypeFacts[kDataTypeCount] = {
    {"bool", 1},     {"int8", 1},          {"int16", 2},       {"int32", 4},
    {"int64", 8},    {"uint8", 1},         {"uint16", 2},      {"uint32", 4},
    {"uint64", 8},   {"float8_e4m3fn", 1}, {"float8_e5m2", 1}, {"float16", 2},
    {"bfloat16", 2}, {"float32", 4},       {"float64", 8},
};

}  // namespace internal

// Returns the bytes in one element.
constexpr int64_t SizeOf(DataType dtype) {
  return internal::kDataTypeFacts[static_cast<int>(dtype)].size;
}

// Returns the name that NumPy and torch use, such as "bfloat16".
constexpr std::string_view NameOf(DataType dtype) {
  const int index = static_cast<int>(dtype);
  return index < kDataTypeCount ? internal::kDataTypeFacts[index].name
                                : "unknown";
}

class DataTypeSet {
 public:
  // The set as a template argument.
  enum class Mask : uint32_t {};

  constexpr DataTypeSet() = default;
  constexpr DataTypeSet(Mask mask) : bits_(static_cast<uint32_t>(mask)) {}
  constexpr DataTypeSet(std::initializer_list<DataType> dtypes) {
    for (DataType dtype : dtypes) bits_ |= 1u << static_cast<int>(dtype);
  }

  static constexpr DataTypeSet All() {
    DataTypeSet all;
    all.bits_ = (1u << kDataTypeCount) - 1;
    return all;
  }

  constexpr operator Mask() const { return static_cast<Mask>(bits_); }

  constexpr DataTypeSet Without(DataTypeSet others) const {
    others.bits_ = bits_ & ~others.bits_;
    return others;
  }

  constexpr bool contains(DataType dtype) const {
    const int bit = static_cast<int>(dtype);
    return bit < kDataTypeCount && (bits_ >> bit & 1);
  }

 private:
  uint32_t bits_ = 0;
};

constexpr bool IsFloat(DataType dtype) {
  return dtype >= DataType::kFloat8E4M3;
}

constexpr bool IsFloat8(DataType dtype) {
  return IsFloat(dtype) && SizeOf(dtype) == 1;
}

constexpr bool IsUnsigned(DataType dtype) {
  return dtype >= DataType::kUInt8 && dtype <= DataType::kUInt64;
}

std::ostream& operator<<(std::ostream& stream, DataType dtype);
std::ostream& operator<<(std::ostream& stream, DataTypeSet dtypes);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_DATA_TYPE_H_
