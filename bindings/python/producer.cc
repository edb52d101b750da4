#include "bindings/python/producer.h"

#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <string>

#include "bindings/python/errors.h"
#include "bindings/python/formats.h"
#include "bindings/python/torch_state.h"
#include "platforms/accelerator.h"

namespace infini::ops::python {
namespace {

// How the objects of one Python type show their memory, fastest way first.
struct Producer {
  enum Way { kExchangeApi, kNumpy, kCapsule, kGeometry, kOpaque, kNotATensor };

  PyTypeObject* type = nullptr;
  Way way = kNotATensor;
  const DLPackExchangeAPI* api = nullptr;
  bool is_torch = false;
  // Its arrays are values, and it names no stream: JAX and TensorFlow.
  bool is_immutable = false;
};

// Returns a class of a module that is imported already, else null.
nb::object LoadedClass(const char* module, const char* name) {
  PyObject* loaded = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  return loaded ? nb::getattr(loaded, name, nb::handle()) : nb::object();
}

bool Derives(PyTypeObject* type, nb::handle base) {
  return base && base.is_type() &&
         PyType_IsSubtype(type, reinterpret_cast<PyTypeObject*>(base.ptr()));
}

const DLPackExchangeAPI* ExchangeApiOf(nb::handle type) {
  constexpr char kName[] = "dlpack_exchange_api";
  const nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* api = static_cast<const DLPackExchangeAPI*>(
      PyCapsule_GetPointer(capsule.ptr(), kName));
  const bool usable = api->header.version.major == DLPACK_MAJOR_VERSION &&
                      api->dltensor_from_py_object_no_sync;
  return usable ? api : nullptr;
}

Producer Inspect(PyTypeObject* type) {
  const nb::handle cls(reinterpret_cast<PyObject*>(type));
  Producer producer{type};
  if (const nb::object torch = LoadedClass("torch", "Tensor");
      Derives(type, torch)) {
    // Fake, distributed and other such tensors keep their values elsewhere.
    if (!cls.attr("__torch_dispatch__").is(torch.attr("__torch_dispatch__"))) {
      return {type, Producer::kOpaque, nullptr, true};
    }
    producer.is_torch = true;
  }
  if (cls.is(nb::type<Tensor>())) {
    producer.way = Producer::kGeometry;
  } else if (Derives(type, LoadedClass("numpy.ma", "MaskedArray"))) {
    producer.way = Producer::kOpaque;
  } else if (Derives(type, LoadedClass("numpy", "ndarray"))) {
    producer.way = Producer::kNumpy;
  } else if ((producer.api = ExchangeApiOf(cls))) {
    producer.way = Producer::kExchangeApi;
  } else if (nb::hasattr(cls, "__dlpack__")) {
    producer.way = Producer::kCapsule;
    producer.is_immutable = Derives(type, LoadedClass("jax", "Array")) ||
                            Derives(type, LoadedClass("tensorflow", "Tensor"));
  }
  return producer;
}

// The types seen so far. The GIL guards them, and they are kept alive so that
// no other type takes their address.
std::array<Producer, 64> known_producers;
size_t known_count = 0;

[[gnu::noinline]] Producer Learn(PyTypeObject* type) {
  const Producer producer = Inspect(type);
  if (known_count < known_producers.size()) {
    Py_INCREF(reinterpret_cast<PyObject*>(type));
    known_producers[known_count++] = producer;
  }
  return producer;
}

inline Producer ProducerOf(nb::handle object) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  for (size_t i = 0; i < known_count; ++i) {
    if (known_producers[i].type == type) return known_producers[i];
  }
  return Learn(type);
}

nb::object Helper(const char* name) {
  static PyObject* module = nullptr;
  if (!module)
    module = nb::module_::import_("infini.ops._producers").release().ptr();
  return nb::getattr(module, name);
}

Status ViewByExchangeApi(const DLPackExchangeAPI& api, nb::handle object,
                         Tensor& tensor, Stream& stream, bool* is_complex) {
  DLTensor source;
  if (api.dltensor_from_py_object_no_sync(object.ptr(), &source) != 0)
    throw nb::python_error();
  if (is_complex) *is_complex = source.dtype.code == kDLComplex;
  INFINI_OPS_RETURN_IF_ERROR(is_complex && *is_complex
                                 ? ViewAsPairs(source, tensor)
                                 : ViewDlpack(source, true, tensor));
  if (stream || tensor.device().is_cpu()) return {};
  void* current = nullptr;
  if (api.current_work_stream(source.device.device_type,
                              source.device.device_id, &current) != 0) {
    throw nb::python_error();
  }
  stream = reinterpret_cast<uintptr_t>(current);
  return {};
}

using torch_state::Hidden;
using torch_state::HiddenOf;

Status CheckTorchView(Hidden hidden, const Tensor& tensor) {
  if (hidden.negated) {
    return InvalidArgument(
        "must hold its values in memory, got a lazily negated ",
        "tensor; call resolve_neg() on it");
  }
  // torch adds the offset even to a null pointer.
  if (reinterpret_cast<uintptr_t>(tensor.data()) ==
          hidden.storage_offset * SizeOf(tensor.dtype()) &&
      tensor.numel() != 0) {
    return InvalidArgument(
        "must hold its values in memory, got a tensor with no storage");
  }
  return {};
}

// Such a library would neither wait for our kernel before it reads a result,
// nor before it reuses an input's memory.
Status Freeze(nb::handle object, Tensor& tensor) {
  if (!tensor.device().is_cpu()) {
    return Failure(
        StatusCode::kUnimplemented, "must name its stream on a GPU, ", "and ",
        TypeNameOf(object), " does not; pass it as a torch ",
        "or CuPy tensor, and synchronize before its library goes on");
  }
  SetWritable(tensor, false);
  return {};
}

Status ViewBy(const Producer& producer, nb::handle object, Tensor& tensor,
              nb::object& keep_alive, Stream& stream, bool* is_complex) {
  switch (producer.way) {
    case Producer::kExchangeApi:
      return ViewByExchangeApi(*producer.api, object, tensor, stream,
                               producer.is_torch ? is_complex : nullptr);
    case Producer::kNumpy:
      return ViewNumpy(object, tensor);
    case Producer::kCapsule: {
      const nb::object exported = Helper("export")(object, stream);
      keep_alive = exported[0];
      stream = nb::cast<Stream>(exported[1]);
      INFINI_OPS_RETURN_IF_ERROR(ViewDlpackCapsule(keep_alive, tensor));
      return producer.is_immutable ? Freeze(object, tensor) : Status();
    }
    case Producer::kGeometry:
      tensor = nb::cast<const Tensor&>(object);
      return {};
    default:
      return InvalidType("must hold its values in memory, got ",
                         TypeNameOf(object));
  }
}

Status ViewIn(const Producer& producer, nb::handle object, Tensor& tensor,
              nb::object& keep_alive, Stream& stream, bool* is_complex) try {
  const bool is_torch = producer.is_torch && producer.way != Producer::kOpaque;
  const Hidden hidden = is_torch ? HiddenOf(object) : Hidden{true, false, 0};
  // torch's own refusal takes milliseconds, and ATen's operators go on after
  // it.
  if (!hidden.dense) {
    return InvalidArgument("must be a plain strided tensor, got the layout ",
                           nb::str(nb::object(object.attr("layout"))).c_str());
  }
  INFINI_OPS_RETURN_IF_ERROR(
      ViewBy(producer, object, tensor, keep_alive, stream, is_complex));
  return is_torch ? CheckTorchView(hidden, tensor) : Status();
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return InvalidArgument(
      "must be a plain strided tensor, and its library says: ", Summary(error));
}

// For a torch tensor on a device that DLPack does not name. Returns `refusal`
// for any other.
Status ViewElsewhere(const Producer& producer, nb::handle object,
                     Tensor& tensor, Stream& stream, const Status& refusal) {
  const nb::object view =
      Helper("view_elsewhere")(object, aten::TorchNameOf(kGpuPlatform));
  if (view.is_none()) return refusal;
  tensor = nb::cast<const Tensor&>(view);
  INFINI_OPS_RETURN_IF_ERROR(CheckTorchView(HiddenOf(object), tensor));
  if (tensor.device().type() != kGpuPlatform) return {};
  // Our kernels will read it, and not torch's.
  if (producer.way == Producer::kOpaque) return refusal;
  if (!stream) stream = nb::cast<uintptr_t>(Helper("current_stream")(object));
  return {};
}

// With Inductor's allocators, which take half the time of `torch.empty`.
// Returns null where they do not serve.
nb::object AllocateQuickly(Device device, const TensorSpec& spec) {
  struct Allocators {
    nb::object cpu, cuda, current_cuda_device;
    std::array<nb::object, kDataTypeCount> dtypes;
  };
  static Allocators* known = nullptr;  // A guard would deadlock with the GIL.
  if (!known) {
    const nb::object found = Helper("quick_allocators")();
    known = new Allocators{found[0], found[1], found[2], {}};
  }
  const bool is_current_cuda =
      device.type() == Device::Type::kNvidia && !known->cuda.is_none() &&
      nb::cast<int>(known->current_cuda_device()) == device.index();
  const nb::object& allocate = is_current_cuda ? known->cuda : known->cpu;
  if (allocate.is_none() || !(is_current_cuda || device.is_cpu())) return {};
  nb::object& dtype = known->dtypes[static_cast<int>(spec.dtype)];
  if (!dtype) {
    dtype = nb::getattr(nb::module_::import_("torch"),
                        nb::cast(NameOf(spec.dtype)));
  }
  Tensor::Strides strides = spec.shape;
  int64_t stride = 1;
  for (size_t dim = strides.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(spec.shape[dim], 1);
  }
  return allocate(ToTuple(spec.shape), ToTuple(strides), dtype);
}

}  // namespace

bool IsTensor(nb::handle object) {
  return ProducerOf(object).way != Producer::kNotATensor;
}

bool IsTorchTensor(nb::handle object) { return ProducerOf(object).is_torch; }

Status View(nb::handle object, Tensor& tensor, nb::object& keep_alive,
            Stream& stream, bool* is_complex) {
  const Producer producer = ProducerOf(object);
  const Status status =
      ViewIn(producer, object, tensor, keep_alive, stream, is_complex);
  if (status.ok() || !producer.is_torch) return status;
  return ViewElsewhere(producer, object, tensor, stream, status);
}

std::optional<Device::Type> PlatformNamed(nb::handle device) {
  const nb::str text(device);
  std::string_view name = text.c_str();
  name = name.substr(0, name.find(':'));
  if (const auto platform = aten::PlatformOf(name)) return platform;
  if (const auto platform = DeviceTypeNamed(name)) return platform;
  if (Helper("is_torch_accelerator")(name).is(Py_True))
    return Device::Type::kOther;
  return std::nullopt;
}

nb::tuple ToTuple(Span<int64_t> integers) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(integers.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < integers.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(integers[i]).release().ptr());
  return tuple;
}

void SetWritable(Tensor& tensor, bool writable) {
  Tensor::Address address = tensor.data();
  address.writable = writable;
  tensor = {address, tensor.shape(), tensor.dtype(), tensor.device(),
            tensor.strides()};
}

StatusOr<nb::object> Allocate(nb::handle like, Device device,
                              const TensorSpec& spec, Stream stream) {
  if (IsTorchTensor(like) && (device.is_cpu() || !stream)) {
    if (nb::object tensor = AllocateQuickly(device, spec)) return tensor;
  }
  nb::object tensor =
      Helper("empty")(like, ToTuple(spec.shape), NameOf(spec.dtype), stream);
  if (!tensor.is_none()) return tensor;
  return InvalidType("must be given, since there is no way to allocate a ",
                     TypeNameOf(like));
}

}  // namespace infini::ops::python
