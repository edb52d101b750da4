#include "bindings/python/formats.h"

#include <memory>
#include <optional>
#include <string_view>

#include "bindings/dlpack.h"
#include "bindings/python/errors.h"
#include "bindings/python/producer.h"

namespace infini::ops::python {
namespace {

using dlpack::DataTypeOf;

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

std::optional<DataType> DataTypeOf(const ArrayInterface& source,
                                   nb::handle array) {
  const int bits = source.item_size * 8;
  if (source.kind == 'f' && bits > 8) return DataTypeOf(kDLFloat, bits);
  if (source.kind == 'i') return DataTypeOf(kDLInt, bits);
  if (source.kind == 'u') return DataTypeOf(kDLUInt, bits);
  if (source.kind == 'b') return DataTypeOf(kDLBool, bits);
  const nb::str name(array.attr("dtype").attr("type").attr("__name__"));
  for (DataType dtype :
       {DataType::kBFloat16, DataType::kFloat8E4M3, DataType::kFloat8E5M2}) {
    if (NameOf(dtype) == name.c_str()) return dtype;
  }
  return std::nullopt;
}

// Builds the tensor where it stands: an assignment would copy its metadata
// twice.
void Emplace(Tensor& tensor, void* data, bool writable, Span<int64_t> shape,
             DataType dtype, Device device, Span<int64_t> strides) {
  Tensor::Address address(data);
  address.writable = writable;
  std::destroy_at(&tensor);
  new (&tensor) Tensor(address, shape, dtype, device, strides);
}

// CuPy divides byte strides as unsigned numbers, so a negative one comes out
// too large by 2^64 bytes.
Status ViewExported(DLTensor source, bool writable, Tensor& tensor) {
  const int64_t size = source.dtype.bits / 8;
  Tensor::Strides strides;
  for (int dim = 0; source.strides && dim < source.ndim; ++dim) {
    const int64_t bytes = static_cast<uint64_t>(source.strides[dim]) * size;
    strides.push_back(bytes < 0 ? bytes / size : source.strides[dim]);
  }
  if (source.strides) source.strides = strides.data();
  return ViewDlpack(source, writable, tensor);
}

}  // namespace

Status ViewDlpack(const DLTensor& source, bool writable, Tensor& tensor) {
  const std::optional<DataType> dtype =
      DataTypeOf(source.dtype.code, source.dtype.bits);
  if (!dtype || source.dtype.lanes != 1) {
    return InvalidType("must have a bool, integer or float dtype, got ",
                       source.dtype.code == kDLComplex ? "a complex one, " : "",
                       "DLPack type code ", int{source.dtype.code}, " of ",
                       int{source.dtype.bits}, " bits");
  }
  const std::optional<Device> device = dlpack::DeviceOf(source.device);
  if (!device) {
    return Failure(StatusCode::kUnimplemented,
                   "must be on the CPU or a CUDA device, got ",
                   "DLPack device type ", source.device.device_type);
  }
  char* data = static_cast<char*>(source.data);
  const size_t rank = source.ndim;
  Emplace(tensor, data ? data + source.byte_offset : nullptr, writable,
          {source.shape, rank}, *dtype, *device,
          {source.strides, source.strides ? rank : 0});
  return {};
}

Status ViewAsPairs(const DLTensor& source, Tensor& tensor) {
  DLTensor reals = source;
  reals.dtype = {kDLFloat, static_cast<uint8_t>(source.dtype.bits / 2), 1};
  INFINI_OPS_RETURN_IF_ERROR(ViewDlpack(reals, true, tensor));
  Tensor::Shape shape = tensor.shape();
  Tensor::Strides strides = tensor.strides();
  for (int64_t& stride : strides) stride *= 2;
  shape.push_back(2);
  strides.push_back(1);
  tensor = {tensor.data(), shape, tensor.dtype(), tensor.device(), strides};
  return {};
}

nb::object ExportDlpack(const Tensor& tensor) {
  const auto gpu = kGpuPlatform == Device::Type::kHygon ? kDLROCM : kDLCUDA;
  const DLDevice device = {tensor.device().is_cpu() ? kDLCPU : gpu,
                           tensor.device().index()};
  if (!(dlpack::DeviceOf(device) == tensor.device())) {
    Raise(Failure(StatusCode::kUnimplemented,
                  "only torch's own tensors can be used on ", tensor.device()));
  }
  struct Export : DLManagedTensor {
    Tensor::Shape shape;
    Tensor::Strides strides;
  };
  auto* exported = new Export{{}, tensor.shape(), tensor.strides()};
  exported->deleter = [](DLManagedTensor* self) {
    delete static_cast<Export*>(self);
  };
  DLTensor& target = exported->dl_tensor;
  target.data = tensor.data();
  target.device = device;
  target.ndim = tensor.rank();
  target.shape = exported->shape.data();
  target.strides = exported->strides.data();
  const auto bits = static_cast<uint8_t>(SizeOf(tensor.dtype()) * 8);
  for (uint8_t code = 0; code <= kDLFloat8_e5m2; ++code) {
    if (DataTypeOf(code, bits) == tensor.dtype())
      target.dtype = {code, bits, 1};
  }
  // A consumer renames the capsule, and then owns the struct.
  const nb::object capsule =
      nb::steal(PyCapsule_New(exported, "dltensor", [](PyObject* self) {
        if (PyCapsule_IsValid(self, "dltensor"))
          delete static_cast<Export*>(PyCapsule_GetPointer(self, "dltensor"));
      }));
  if (!capsule) throw nb::python_error();
  return capsule;
}

Status ViewDlpackCapsule(nb::handle capsule, Tensor& tensor) {
  const auto find = [&](const char* name) {
    return PyCapsule_IsValid(capsule.ptr(), name)
               ? PyCapsule_GetPointer(capsule.ptr(), name)
               : nullptr;
  };
  if (const auto* legacy =
          static_cast<const DLManagedTensor*>(find("dltensor"))) {
    return ViewExported(legacy->dl_tensor, true, tensor);
  }
  const auto* managed =
      static_cast<const DLManagedTensorVersioned*>(find("dltensor_versioned"));
  if (!managed || managed->version.major != DLPACK_MAJOR_VERSION) {
    return InvalidType("must export a DLPack 1 capsule, got ",
                       TypeNameOf(capsule));
  }
  // Writing a copy would not reach the caller's memory.
  constexpr uint64_t kUnwritable =
      DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return ViewExported(managed->dl_tensor, !(managed->flags & kUnwritable),
                      tensor);
}

Status ViewNumpy(nb::handle array, Tensor& tensor) {
  static PyObject* const kAttribute =
      PyUnicode_InternFromString("__array_struct__");
  const nb::object capsule = nb::getattr(array, kAttribute);
  const auto* source = static_cast<const ArrayInterface*>(
      PyCapsule_GetPointer(capsule.ptr(), nullptr));
  if (!source) throw nb::python_error();
  const std::optional<DataType> dtype = DataTypeOf(*source, array);
  if (!dtype || !(source->flags & ArrayInterface::kNativeOrder)) {
    return InvalidType(
        "must have a bool, integer or float dtype in native byte order, got ",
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
  Emplace(tensor, source->data, source->flags & ArrayInterface::kWritable,
          shape, *dtype, Device(), strides);
  return {};
}

}  // namespace infini::ops::python
