#include "bindings/python/context.h"

#include <nanobind/stl/optional.h>

#include <cstdint>
#include <utility>

#include "bindings/python/errors.h"
#include "bindings/python/torch_state.h"
#include "bindings/python/triton_config.h"
#include "platforms/accelerator.h"
#include "platforms/torch/memory.h"

namespace infini::ops::python {
namespace {

Status About(ArgumentName name, const Status& status) {
  return status.ok()
             ? Status()
             : Failure(status.code(), "`", name, "` ", status.message());
}

Tensor AsIfOnTheCard(const Tensor& tensor) {
  Tensor::Address address = tensor.data();
  address.writable = tensor.writable();
  return {address, tensor.shape(), tensor.dtype(), CudaPlatform(),
          tensor.strides()};
}

}  // namespace

Status Context::ReadOptions(const Options& options, Takes takes) {
  if (options.stream || options.handle) {
    if (!(takes & kRunOptions))
      return InvalidType(
          "`stream` and `handle` go to each call, not to the constructor or "
          "`workspace_size`");
    INFINI_OPS_RETURN_IF_ERROR(ReadRunOptions(options));
  }
  if (options.config || options.implementation_index) {
    if (!(takes & kPlanOptions)) {
      return InvalidType(
          "`config` and `implementation_index` go to the constructor, not to "
          "each call");
    }
    INFINI_OPS_RETURN_IF_ERROR(ReadPlanOptions(options));
  }
  return {};
}

void Context::Precompile() {
  precompiles_ = true;
  SetImplementation(kTritonImplementation);
}

Status Context::FinishReading() {
  if (!leader_)
    return InvalidType("needs a tensor among its arguments, got only numbers");
  if (given_workspace_) INFINI_OPS_RETURN_IF_ERROR(ReadWorkspace());
  set_stream(reinterpret_cast<void*>(stream_.value_or(0)));
  return {};
}

// Not left to AcquireWorkspace: a kernel that gets none may go on without it.
Status Context::ReadWorkspace() {
  if (!IsTensor(given_workspace_)) {
    return WrongType({"workspace", Kind::kTensor, false, true},
                     given_workspace_);
  }
  workspace_.object = given_workspace_;
  INFINI_OPS_RETURN_IF_ERROR(ReadTensor("workspace", workspace_));
  const Tensor& tensor = workspace_.tensor;
  if (tensor.device() != device_ || !tensor.writable() ||
      !aten::IsContiguous(tensor)) {
    return InvalidArgument(
        "`workspace` must be a writable, contiguous tensor on ", device_);
  }
  if (IsTorchTensor(given_workspace_))
    torch_state::RaiseVersion(given_workspace_);
  set_workspace(tensor.data());
  set_workspace_size_in_bytes(tensor.numel() * SizeOf(tensor.dtype()));
  return {};
}

bool Context::has_foreign_stream() const {
  return !device_.is_cpu() && (given_stream_ || !IsTorchTensor(leader_));
}

Status Context::ReadRunOptions(const Options& options) {
  if (options.handle) {
    if (!nb::isinstance<PythonHandle>(options.handle)) {
      return InvalidType("`handle` must be a Handle, got ",
                         TypeNameOf(options.handle));
    }
    const auto& handle = nb::cast<const PythonHandle&>(options.handle);
    given_stream_ = handle.stream;
    if (!handle.workspace.is_none()) given_workspace_ = handle.workspace;
  }
  if (options.stream) {
    INFINI_OPS_ASSIGN_OR_RETURN(
        stream, ReadAttribute({"stream", Kind::kInt}, options.stream));
    const Scalar address = stream.number;
    if (address.AsInteger() < 0) {
      return InvalidArgument("`stream` must be an address, got ",
                             address.AsInteger());
    }
    given_stream_ = address.AsInteger();
  }
  stream_ = given_stream_;
  return {};
}

Status Context::ReadPlanOptions(const Options& options) {
  if (options.config && nb::isinstance<Config>(options.config)) {
    config_ = &nb::cast<const Config&>(options.config);
  } else if (options.config && nb::isinstance<nb::dict>(options.config)) {
    INFINI_OPS_ASSIGN_OR_RETURN(config, ReadTritonConfig(options.config));
    changed_config_ = std::make_unique<TritonConfig>(std::move(config));
    config_ = changed_config_.get();
  } else if (options.config) {
    return InvalidType("`config` must be a Config or a dict, got ",
                       TypeNameOf(options.config));
  }
  if (!options.implementation_index) return {};
  INFINI_OPS_ASSIGN_OR_RETURN(
      given, ReadAttribute({"implementation_index", Kind::kInt},
                           options.implementation_index));
  const Scalar number = given.number;
  const int index = static_cast<int>(number.AsInteger());
  if (index != number.AsInteger()) {
    return InvalidArgument(
        "`implementation_index` must be a small integer, got ",
        number.AsInteger());
  }
  SetImplementation(index);
  return {};
}

void Context::SetImplementation(int index) {
  if (config_->implementation_index() == index) return;
  Config* changed = config_ == &default_config_
                        ? &default_config_
                        : (changed_config_ = config_->Clone()).get();
  changed->set_implementation_index(index);
  config_ = changed;
}

void Context::Nominate(nb::handle tensor, Device device) {
  if (leader_ && (device.is_cpu() || !device_.is_cpu())) return;
  leader_ = tensor;
  device_ = device;
}

Status Context::ReadTensor(ArgumentName name, nb::handle object, Tensor& tensor,
                           nb::object& keep_alive, bool* is_complex) const {
  const Status status = View(object, tensor, keep_alive, stream_, is_complex);
  if (precompiles_) tensor = AsIfOnTheCard(tensor);
  return About(name, status);
}

Status Context::AllocateInto(const char* name, const TensorSpec& spec,
                             Slot& slot) const {
  // While precompiling, `device_` is not where the leader lies.
  StatusOr<nb::object> tensor =
      Allocate(leader_, precompiles_ ? Device::Type::kOther : device_, spec,
               given_stream_);
  if (!tensor.ok()) return About(name, tensor.status());
  slot.object = slot.allocated = *std::move(tensor);
  INFINI_OPS_RETURN_IF_ERROR(ReadTensor(name, slot));
  // Even where arrays are immutable, nobody has seen this one yet.
  if (!slot.tensor.writable()) SetWritable(slot.tensor, true);
  if (slot.tensor.dtype() == spec.dtype) return {};
  return InvalidType("`", name, "` must be given, since ", TypeNameOf(leader_),
                     " cannot hold ", spec.dtype);
}

nb::object Context::DrawSeed(bool as_tensor) const {
  if (precompiles_ || !IsTorchTensor(leader_)) return nb::none();
  static PyObject* draw = nullptr;  // A guard would deadlock with the GIL.
  if (!draw) {
    nb::object found = nb::module_::import_("infini.ops._seeds").attr("draw");
    draw = found.release().ptr();
  }
  return nb::handle(draw)(leader_, given_stream_, as_tensor);
}

StatusOr<void*> Context::AcquireWorkspace(size_t size) const {
  if (given_workspace_) return Handle::AcquireWorkspace(size);
  const nb::gil_scoped_acquire gil;
  const Tensor& tensor = workspace_.tensor;
  // Later work of a call may need more than was allocated for the earlier.
  if (!workspace_.object || static_cast<size_t>(tensor.numel()) < size) {
    try {
      INFINI_OPS_RETURN_IF_ERROR(
          AllocateInto("workspace", {{size}, DataType::kUInt8}, workspace_));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      return Failure(StatusCode::kRuntimeError,
                     "could not allocate a workspace of ", size,
                     " bytes: ", nb::str(error.value()).c_str());
    }
  }
  return tensor.data();
}

}  // namespace infini::ops::python
