#include "bindings/c/reader.h"

#include "bindings/dlpack.h"

namespace infini::ops::c {

Tensor Reader::AsTensor(ArgumentName name, const DLTensor* tensor) {
  if (!tensor) return {};
  if (tensor->ndim < 0 || tensor->ndim > Tensor::kMaxRank) {
    Refuse(StatusCode::kInvalidArgument, name, "have 0 to ", Tensor::kMaxRank,
           " dimensions, got ", tensor->ndim);
    return {};
  }
  const size_t rank = tensor->ndim;
  if (rank > 0 && !tensor->shape) {
    Refuse(StatusCode::kInvalidArgument, name,
           "have a shape, got a null pointer");
    return {};
  }
  char* const data = static_cast<char*>(tensor->data);
  return {data ? data + tensor->byte_offset : nullptr,
          Span<int64_t>(tensor->shape, rank), AsDataType(name, tensor->dtype),
          AsDevice(name, tensor->device),
          Span<int64_t>(tensor->strides, tensor->strides ? rank : 0)};
}

std::vector<Tensor> Reader::AsTensorList(ArgumentName name,
                                         const DLTensor* tensors,
                                         size_t count) {
  std::vector<Tensor> list(Readable(name, tensors, count));
  for (Tensor& tensor : list) {
    ++name.index;
    tensor = AsTensor(name, &tensors[name.index]);
  }
  return list;
}

Operand Reader::AsOperand(ArgumentName name, const infini_ops_value& value,
                          Tensor&& storage) {
  if (value.kind == INFINI_OPS_VALUE_NONE) return std::nullopt;
  if (value.kind != INFINI_OPS_VALUE_TENSOR) return AsScalar(name, value);
  storage = AsTensor(name, value.tensor);
  return Operand(storage);
}

Scalar Reader::AsScalar(ArgumentName name, const infini_ops_value& value) {
  switch (value.kind) {
    case INFINI_OPS_VALUE_BOOL:
      return value.integer != 0;
    case INFINI_OPS_VALUE_INT:
      return value.integer;
    case INFINI_OPS_VALUE_UINT:
      return static_cast<uint64_t>(value.integer);
    case INFINI_OPS_VALUE_FLOAT:
      return value.real;
    case INFINI_OPS_VALUE_NONE:
    case INFINI_OPS_VALUE_TENSOR:
      Refuse(StatusCode::kInvalidType, name, "be a number, got ",
             value.kind == INFINI_OPS_VALUE_NONE ? "none" : "a tensor");
      return 0;
    default:
      Refuse(StatusCode::kInvalidType, name,
             "have an INFINI_OPS_VALUE_ kind, got ", value.kind);
      return 0;
  }
}

DataType Reader::AsDataType(ArgumentName name, DLDataType dtype) {
  const auto found = dlpack::DataTypeOf(dtype.code, dtype.bits);
  if (found && dtype.lanes == 1) return *found;
  Refuse(StatusCode::kInvalidType, name,
         "have a bool, integer or float dtype, got DLPack type code ",
         int{dtype.code}, " with bits=", int{dtype.bits},
         " and lanes=", dtype.lanes);
  return {};
}

Integers Reader::AsIntegers(ArgumentName name, const int64_t* values,
                            size_t count) {
  return Span<int64_t>(values, Readable(name, values, count));
}

Padding Reader::AsPadding(ArgumentName name, const int64_t* sizes, size_t count,
                          const char* rule) {
  if (rule && count > 0)
    Refuse(StatusCode::kInvalidArgument, name,
           "have sizes or a name, got both");
  return rule ? Padding(rule) : AsIntegers(name, sizes, count);
}

std::string_view Reader::AsText(ArgumentName name, const char* text) {
  if (text) return text;
  Refuse(StatusCode::kInvalidArgument, name, "be a string, got a null pointer");
  return {};
}

Device Reader::AsDevice(ArgumentName name, DLDevice device) {
  if (const auto found = dlpack::DeviceOf(device)) return *found;
  if (device.device_type == kDLExtDev && kGpuPlatform == Device::Type::kMoore)
    return {kGpuPlatform, device.device_id};
  Refuse(StatusCode::kUnimplemented, name,
         "be on the CPU or a CUDA device, got DLPack device type ",
         device.device_type);
  return {};
}

size_t Reader::Readable(ArgumentName name, const void* items, size_t count) {
  if (items || count == 0) return count;
  Refuse(StatusCode::kInvalidArgument, name, "have ", count,
         " items, got a null pointer");
  return 0;
}

}  // namespace infini::ops::c
