// DLPack's names for dtypes and devices.

#ifndef INFINI_OPS_BINDINGS_DLPACK_H_
#define INFINI_OPS_BINDINGS_DLPACK_H_

#include <dlpack/dlpack.h>

#include <optional>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/device.h"
#include "platforms/accelerator.h"

namespace infini::ops::dlpack {

constexpr int Format(int code, int bits) { return code * 1024 + bits; }

inline std::optional<DataType> DataTypeOf(int code, int bits) {
  switch (Format(code, bits)) {
    case Format(kDLBool, 8):
      return DataType::kBool;
    case Format(kDLInt, 8):
      return DataType::kInt8;
    case Format(kDLInt, 16):
      return DataType::kInt16;
    case Format(kDLInt, 32):
      return DataType::kInt32;
    case Format(kDLInt, 64):
      return DataType::kInt64;
    case Format(kDLUInt, 8):
      return DataType::kUInt8;
    case Format(kDLUInt, 16):
      return DataType::kUInt16;
    case Format(kDLUInt, 32):
      return DataType::kUInt32;
    case Format(kDLUInt, 64):
      return DataType::kUInt64;
    case Format(kDLFloat8_e4m3fn, 8):
      return DataType::kFloat8E4M3;
    case Format(kDLFloat8_e5m2, 8):
      return DataType::kFloat8E5M2;
    case Format(kDLBfloat, 16):
      return DataType::kBFloat16;
    case Format(kDLFloat, 16):
      return DataType::kFloat16;
    case Format(kDLFloat, 32):
      return DataType::kFloat32;
    case Format(kDLFloat, 64):
      return DataType::kFloat64;
    default:
      return std::nullopt;
  }
}

inline std::optional<Device> DeviceOf(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
      return Device();
    case kDLCUDA:
    case kDLCUDAManaged:
      return Device(CudaPlatform(), device.device_id);
    case kDLROCM:
      if (kGpuPlatform != Device::Type::kHygon) return std::nullopt;
      return Device(kGpuPlatform, device.device_id);
    default:
      return std::nullopt;
  }
}

}  // namespace infini::ops::dlpack

#endif  // INFINI_OPS_BINDINGS_DLPACK_H_
