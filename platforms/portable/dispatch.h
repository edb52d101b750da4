// From a dtype known at run time to a C++ type.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_DISPATCH_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_DISPATCH_H_

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "infini/ops/runtime/data_type.h"

namespace infini::ops {

// The element type of `kDtype`, given a backend's 16-bit floats.
template <DataType kDtype, class Float16, class BFloat16>
using ElementType =
    std::tuple_element_t<static_cast<size_t>(kDtype),
                         std::tuple<bool, int8_t, int16_t, int32_t, int64_t,
                                    uint8_t, uint16_t, uint32_t, uint64_t, void,
                                    void, Float16, BFloat16, float, double>>;

// The dtype that operands of mixed dtypes are computed in.
constexpr DataType ComputeTypeOf(DataType result) {
  if (!IsFloat(result)) return DataType::kInt64;
  return result == DataType::kFloat64 ? result : DataType::kFloat32;
}

// Calls `visit` with `dtype` as a std::integral_constant. It is compiled only
// for the members of `kDtypes`, and not called for any other dtype.
template <const DataTypeSet& kDtypes, int kIndex = 0, class Visit>
void VisitDataType(DataType dtype, Visit&& visit) {
  if constexpr (kIndex < kDataTypeCount) {
    constexpr auto kDtype = static_cast<DataType>(kIndex);
    if constexpr (kDtypes.contains(kDtype)) {
      if (dtype == kDtype)
        return visit(std::integral_constant<DataType, kDtype>());
    }
    VisitDataType<kDtypes, kIndex + 1>(dtype, visit);
  }
}

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_DISPATCH_H_
