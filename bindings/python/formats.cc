#include "bindings/python/formats.h"

#include <optional>
#include <string_view>

#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

// What `__array_struct__` points to: NumPy's PyArrayInterface.
struct ArrayInterface {
  static constexpr int kNativeOrder = 0x200;
  static constexpr int kWritable = 0x400;

  int version;
  int rank;
  char kind;
  int item_size;
  int flags;
  const Py_ssize_t* shape;
  const Py_ssize_t* byte_strides;
  void* data;
};

std::optional<DataType> DataTypeOf(int code, int bits) {
  const auto pick = [bits](std::optional<DataType> of8, std::optional<DataType> of16,
                           std::optional<DataType> of32, std::optional<DataType> of64) {
    return bits == 32 ? of32 : bits == 16 ? of16 : bits == 64 ? of64 : bits == 8 ? of8 : std::nullopt;
  };
  using D = DataType;
  switch (code) {
    case kDLInt:
      return pick(D::kInt8, D::kInt16, D::kInt32, D::kInt64);
    case kDLUInt:
      return pick(D::kUInt8, D::kUInt16, D::kUInt32, D::kUInt64);
    case kDLFloat:
      return pick({}, D::kFloat16, D::kFloat32, D::kFloat64);
    case kDLBfloat:
      return pick({}, D::kBFloat16, {}, {});
    case kDLBool:
      return pick(D::kBool, {}, {}, {});
    case kDLFloat8_e4m3fn:
      return pick(D::kFloat8E4M3, {}, {}, {});
    case kDLFloat8_e5m2:
      return pick(D::kFloat8E5M2, {}, {}, {});
    default:
      return std::nullopt;
  }
}

std::optional<DataType> DataTypeOf(const ArrayInterface& source, nb::handle array) {
  const int bits = source.item_size * 8;
  if (source.kind == 'f' && bits > 8) return DataTypeOf(kDLFloat, bits);
  if (source.kind == 'i') return DataTypeOf(kDLInt, bits);
  if (source.kind == 'u') return DataTypeOf(kDLUInt, bits);
  if (source.kind == 'b') return DataTypeOf(kDLBool, bits);
  const nb::str name(array.attr("dtype").attr("type").attr("__name__"));
  for (DataType dtype : {DataType::kBFloat16, DataType::kFloat8E4M3, DataType::kFloat8E5M2}) {
    if (NameOf(dtype) == name.c_str()) return dtype;
  }
  return std::nullopt;
}

std::optional<Device> DeviceOf(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
      return Device();
    case kDLCUDA:
    case kDLCUDAManaged:
      return Device(kCudaPlatform, device.device_id);
    default:
      return std::nullopt;
  }
}

Tensor::Address AddressOf(void* data, bool writable) {
  Tensor::Address address(data);
  address.writable = writable;
  return address;
}

}  // namespace

Status ViewDlpack(const DLTensor& source, bool writable, Tensor& tensor) {
  const std::optional<DataType> dtype = DataTypeOf(source.dtype.code, source.dtype.bits);
  if (!dtype || source.dtype.lanes != 1) {
    return InvalidType("must have a bool, integer or float dtype, got ",
                       source.dtype.code == kDLComplex ? "a complex one, " : "",
                       "DLPack type code ", int{source.dtype.code}, " of ",
                       int{source.dtype.bits}, " bits");
  }
  const std::optional<Device> device = DeviceOf(source.device);
  if (!device) {
    return Failure(StatusCode::kUnimplemented, "must be on the CPU or a CUDA device, got ",
                   "DLPack device type ", source.device.device_type);
  }
  char* data = static_cast<char*>(source.data);
  tensor = Tensor(AddressOf(data ? data + source.byte_offset : nullptr, writable),
                  Span<int64_t>(source.shape, source.ndim), *dtype, *device,
                  Span<int64_t>(source.strides, source.strides ? source.ndim : 0));
  return {};
}

Status ViewDlpackCapsule(nb::handle capsule, Tensor& tensor) {
  const auto find = [&](const char* name) {
    return PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name) : nullptr;
  };
  if (const auto* legacy = static_cast<const DLManagedTensor*>(find("dltensor"))) {
    return ViewDlpack(legacy->dl_tensor, true, tensor);
  }
  const auto* managed = static_cast<const DLManagedTensorVersioned*>(find("dltensor_versioned"));
  if (!managed || managed->version.major != DLPACK_MAJOR_VERSION) {
    return InvalidType("must export a DLPack 1 capsule, got ", TypeNameOf(capsule));
  }
  // Writing a copy would not reach the caller's memory.
  constexpr uint64_t kUnwritable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return ViewDlpack(managed->dl_tensor, !(managed->flags & kUnwritable), tensor);
}

Status ViewNumpy(nb::handle array, Tensor& tensor) {
  static PyObject* const kAttribute = PyUnicode_InternFromString("__array_struct__");
  const nb::object capsule = nb::getattr(array, kAttribute);
  const auto* source = static_cast<const ArrayInterface*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (!source) throw nb::python_error();
  const std::optional<DataType> dtype = DataTypeOf(*source, array);
  if (!dtype || !(source->flags & ArrayInterface::kNativeOrder)) {
    return InvalidType("must have a bool, integer or float dtype in native byte order, got ",
                       nb::str(nb::object(array.attr("dtype"))).c_str());
  }
  const Span<Py_ssize_t> shape(source->shape, source->rank);
  Tensor::Strides strides;
  for (int dim = 0; dim < source->rank; ++dim) {
    const int64_t bytes = source->byte_strides[dim];
    if (bytes % source->item_size != 0 && shape[dim] > 1) {
      return InvalidArgument("must have strides of whole elements, got ", bytes,
                             " bytes for elements of ", source->item_size);
    }
    strides.push_back(bytes / source->item_size);
  }
  tensor = Tensor(AddressOf(source->data, source->flags & ArrayInterface::kWritable), shape,
                  *dtype, Device(), std::move(strides));
  return {};
}

}  // namespace infini::ops::python
