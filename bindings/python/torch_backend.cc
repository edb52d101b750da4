#include "bindings/python/torch_backend.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "bindings/python/bind.h"
#include "bindings/python/context.h"
#include "bindings/python/errors.h"
#include "bindings/python/formats.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/memory.h"

namespace infini::ops::python {
namespace {

using aten::Value;

nb::object Helper(const char* name) {
  return nb::module_::import_("infini.ops._aten").attr(name);
}

// What every call uses. The GIL guards it, and it is never freed.
struct Torch {
  struct Overload {
    nb::object handle;
    std::vector<nb::object> defaults;  // Of the positional parameters.
    std::vector<nb::object> keywords;  // The names of the others.
  };

  static Torch& Get() {
    static Torch* torch = nullptr;  // A guard would deadlock with the GIL.
    if (!torch) torch = new Torch;
    return *torch;
  }

  const Overload& Find(std::string_view name) {
    if (const auto found = overloads.find(name); found != overloads.end())
      return found->second;
    const nb::object parts = Helper("find_overload")(name);
    using Objects = std::vector<nb::object>;
    Overload overload{parts[0], nb::cast<Objects>(parts[1]),
                      nb::cast<Objects>(parts[2])};
    return overloads.emplace(name, std::move(overload)).first->second;
  }

  nb::object module = nb::module_::import_("torch");
  nb::object call = module.attr("_C").attr("_dispatch_call_boxed");
  nb::object is_autocasting =
      module.attr("_C").attr("_is_any_autocast_enabled");
  nb::object is_inferring = module.attr("is_inference_mode_enabled");
  std::unordered_map<std::string_view, Overload> overloads;  // By literals.
};

const Context& CurrentCall() {
  return static_cast<const Context&>(HandleScope::current());
}

Value Own(nb::object object) {
  return Value::Object(object.release().ptr(), [](void* pointer) {
    Py_DECREF(static_cast<PyObject*>(pointer));
  });
}

template <class Result, class Function>
Result Catching(Function function) {
  try {
    return function();
  } catch (const nb::python_error& error) {
    return StatusOf(error);
  }
}

nb::object ToPython(Scalar number) {
  switch (number.dtype()) {
    case DataType::kBool:
      return nb::bool_(number.AsInteger() != 0);
    case DataType::kFloat64:
      return nb::float_(number.AsDouble());
    case DataType::kUInt64:
      return nb::int_(static_cast<uint64_t>(number.AsInteger()));
    default:
      return nb::int_(number.AsInteger());
  }
}

Value Results(nb::object result) {
  if (!PyTuple_Check(result.ptr())) return Own(std::move(result));
  Value::List results;
  for (const nb::handle member : nb::borrow<nb::tuple>(result))
    results.push_back(Own(nb::borrow(member)));
  return results;
}

// Outside inference mode, torch writes to an inference tensor and then raises.
// So that gets an ordinary tensor on its memory.
Value Writable(nb::handle tensor) {
  static PyObject* const kMethod = PyUnicode_InternFromString("is_inference");
  if (tensor.attr(nb::handle(kMethod))().is(Py_False) ||
      Torch::Get().is_inferring().is(Py_True))
    return WithoutGradient(tensor);
  return Own(tensor.attr("new_empty")(0).attr("set_")(tensor));
}

// Returns a view that an operator made of one of torch's tensors, or nothing.
Value ViewOfArgument(const Tensor& view) {
  const Context& call = CurrentCall();
  if (view.numel() == 0) {
    if (!(view.device() == call.device()) || !call.leader() ||
        !IsTorchTensor(call.leader()))
      return {};
    return Borrow(call.leader())("new_empty", view.shape(), view.dtype());
  }
  const Slot* owner = call.OwnerOf(view);
  if (!owner) return {};
  const int64_t bytes = static_cast<const char*>(view.data()) -
                        static_cast<const char*>(owner->tensor.data());
  const auto start = nb::cast<int64_t>(owner->object.attr("storage_offset")());
  return Writable(owner->object)("as_strided", view.shape(), view.strides(),
                                 start + bytes / SizeOf(view.dtype()));
}

class PythonBackend final : public aten::Backend {
 public:
  Status CheckDevice(Device::Type type) const override {
    const nb::gil_scoped_acquire gil;
    const unsigned bit = 1u << static_cast<int>(type);
    if (known_to_run_ & bit) return {};
    return Catching<Status>([&]() -> Status {
      const nb::object reason = Helper("why_not")(
          type == Device::Type::kOther ? "cpu" : aten::TorchNameOf(type));
      if (!reason.is_none())
        return {StatusCode::kUnimplemented, nb::cast<std::string>(reason)};
      known_to_run_ |= bit;
      return {};
    });
  }

  Status Enter(Device, const std::function<Status()>& body) const override {
    const nb::gil_scoped_acquire gil;
    return Catching<Status>([&] {
      const Context& call = CurrentCall();
      const bool switches = call.has_foreign_stream();
      if (!switches && !Torch::Get().is_autocasting().is(Py_True))
        return body();
      const Stream stream =
          switches ? Stream(reinterpret_cast<uintptr_t>(call.stream()))
                   : Stream();
      const nb::object scope =
          Helper("enter")(call.leader(), call.device().index(), stream);
      Status status;
      try {
        status = body();
      } catch (...) {
        scope.attr("close")();
        throw;
      }
      scope.attr("close")();
      return status;
    });
  }

  Value Invoke(std::string_view name,
               Span<const Value*> arguments) const override {
    return Catching<Value>([&] {
      const Torch::Overload& overload = Torch::Get().Find(name);
      const auto is_set = [&](size_t i) {
        return arguments[i] && !arguments[i]->get<Value::LeftOut>();
      };
      const size_t positional = overload.defaults.size();
      if (arguments.size() > positional + overload.keywords.size())
        Raise(Failure(StatusCode::kUnimplemented,
                      "this torch has another aten::", name));
      const size_t count = std::min(positional, arguments.size());
      const nb::object values = nb::steal(PyTuple_New(1 + count));
      PyTuple_SetItem(values.ptr(), 0, overload.handle.inc_ref().ptr());
      for (size_t i = 0; i < count; ++i) {
        nb::object value =
            is_set(i) ? python::ToPython(*arguments[i]) : overload.defaults[i];
        PyTuple_SetItem(values.ptr(), 1 + i, value.release().ptr());
      }
      nb::dict keywords;
      for (size_t i = positional; i < arguments.size(); ++i) {
        if (is_set(i))
          keywords[overload.keywords[i - positional]] =
              python::ToPython(*arguments[i]);
      }
      PyObject* result =
          PyObject_Call(Torch::Get().call.ptr(), values.ptr(), keywords.ptr());
      if (!result) throw nb::python_error();
      return Results(nb::steal(result));
    });
  }

  Value Wrap(const Tensor& tensor) const override {
    const nb::handle source = CurrentCall().SourceOf(tensor);
    return Catching<Value>([&] {
      if (source && IsTorchTensor(source)) return Writable(source);
      // DLPack cannot name every device.
      if (const Value view = source ? Value() : ViewOfArgument(tensor);
          view.is_given())
        return view;
      return Own(Torch::Get().module.attr("from_dlpack")(ExportDlpack(tensor)));
    });
  }

  StatusOr<aten::Facts> FactsOf(const Value& tensor) const override {
    return Catching<StatusOr<aten::Facts>>([&] {
      const nb::object facts = Helper("facts_of")(python::ToPython(tensor));
      using Vector = std::vector<int64_t>;
      return aten::Facts{nb::cast<Vector>(facts[0]),
                         nb::cast<std::optional<Vector>>(facts[1]),
                         nb::cast<std::string>(facts[2])};
    });
  }

  StatusOr<std::vector<int64_t>> Fetch(const Value& tensor) const override {
    return Catching<StatusOr<std::vector<int64_t>>>([&] {
      return nb::cast<std::vector<int64_t>>(
          python::ToPython(tensor).attr("tolist")());
    });
  }

 private:
  mutable unsigned known_to_run_ = 0;  // By Device::Type.
};

// A tensor that only torch can reach, or with no address, only a geometry.
Tensor MakeView(const std::vector<int64_t>& shape, nb::handle dtype,
                nb::handle device, int index,
                const std::vector<int64_t>& strides, uintptr_t address) {
  const Attribute type =
      ValueOrRaise(ReadAttribute({"tensor", Kind::kDataType}, dtype));
  return {reinterpret_cast<void*>(address), shape, type.dtype,
          Device(PlatformNamed(device).value_or(Device::Type::kOther), index),
          strides};
}

}  // namespace

Value Borrow(nb::handle object) {
  return Value::Object(Value::Object(), object.ptr());
}

// This costs less than turning autograd off and on.
Value WithoutGradient(nb::handle tensor) {
  static PyObject* const kAttribute =
      PyUnicode_InternFromString("requires_grad");
  return nb::getattr(tensor, kAttribute).is(Py_True)
             ? Own(tensor.attr("detach")())
             : Borrow(tensor);
}

nb::object ToPython(const Value& value) {
  if (const auto* view = value.get<Value::View>())
    return ToPython(aten::Read(*view->tensor));
  if (const auto* object = value.get<Value::Object>())
    return nb::borrow(static_cast<PyObject*>(object->get()));
  if (const auto* number = value.get<Scalar>()) return ToPython(*number);
  if (const auto* integers = value.get<Integers>()) return ToTuple(*integers);
  if (const auto* text = value.get<std::string_view>()) return nb::cast(*text);
  if (const auto* dtype = value.get<DataType>())
    return nb::getattr(Torch::Get().module, nb::cast(NameOf(*dtype)));
  if (const auto* members = value.get<Value::List>()) {
    nb::list list;
    for (const Value& member : *members) list.append(ToPython(member));
    return list;
  }
  RaiseIfError(value.status());
  return nb::none();
}

void BindTorchBackend(nb::module_& module) {
  static const PythonBackend backend;
  aten::Backend::Install(backend);

  nb::class_<Tensor>(module, "_View");
  module.def("_view", &MakeView, nb::arg("shape"), nb::arg("dtype"),
             nb::arg("device"), nb::arg("index") = 0,
             nb::arg("strides") = nb::tuple(), nb::arg("address") = 0);
  Define(
      module, "unavailable_reason", "(device, index=8)",
      "Says why ATen, implementation 8, cannot run on a device. None if it "
      "can.",
      [](nb::handle device, int index) -> std::optional<std::string> {
        if (index != kAtenImplementation)
          Raise(InvalidArgument("unavailable_reason: `index` must be 8, got ",
                                index));
        const std::optional<Device::Type> platform = PlatformNamed(device);
        if (!platform) return "there is no such device";
        const Status status = backend.CheckDevice(*platform);
        return status.ok() ? std::nullopt : std::optional(status.message());
      },
      nb::arg("device"), nb::arg("index") = kAtenImplementation);
}

}  // namespace infini::ops::python
