#include "bindings/python/invocation.h"

#include <nanobind/stl/string_view.h>

#include <cstdint>
#include <utility>

#include "bindings/python/errors.h"
#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/jit/launch.h"

namespace infini::ops::python {
namespace {

// From here on kernels use threads. Below it, a call is not worth letting go of
// the GIL, since taking it back can cost milliseconds.
constexpr int64_t kLongCallElements = 1 << 15;

bool IsTensorKind(Kind kind) {
  return kind == Kind::kTensor || kind == Kind::kOutput ||
         kind == Kind::kOperand;
}

}  // namespace

Invocation::Invocation(const Signature& signature, Slot* slots,
                       const Arguments& arguments, Takes takes)
    : signature_(signature), slots_(slots) {
  if (const Status status = ReadAll(arguments, takes); !status.ok()) {
    Raise(status.In(signature.name));
  }
}

Status Invocation::ReadAll(const Arguments& arguments, Takes takes) {
  Options options;
  INFINI_OPS_ASSIGN_OR_RETURN(undecided,
                              Match(signature_, arguments, slots_, options));
  undecided_ = undecided;
  INFINI_OPS_RETURN_IF_ERROR(ReadOptions(options, takes));
  if (takes & kPlanOptions && jit::AheadOfTime::current()) Precompile();
  for (size_t i = 0; i < signature_.parameters.size(); ++i) {
    INFINI_OPS_RETURN_IF_ERROR(Read(signature_.parameters[i], slots_[i]));
  }
  // A flag may come after its output.
  for (uint64_t rest = absent_outputs_; rest; rest &= rest - 1)
    lacks_outputs_ |= IsWanted(signature_.parameters[__builtin_ctzll(rest)]);
  return FinishReading();
}

Status Invocation::Read(const Parameter& parameter, Slot& slot) {
  const Kind kind = parameter.kind;
  if (!slot.object || (parameter.takes_none && slot.object.is_none())) {
    // A list of integers has no other none than its default.
    if (!parameter.default_value.none &&
        (!slot.object || kind == Kind::kIntegers))
      slot.attribute = parameter.default_value;
    if (kind == Kind::kOperand) slot.operand.emplace(std::nullopt);
    if (kind == Kind::kOutput)
      absent_outputs_ |= uint64_t{1} << (&slot - slots_);
    return {};
  }
  if (IsTensorKind(kind)) {
    if (IsTensor(slot.object)) {
      INFINI_OPS_RETURN_IF_ERROR(ReadTensor(parameter.name, slot));
      if (kind == Kind::kOperand) slot.operand.emplace(slot.tensor);
      Nominate(slot.object, slot.tensor.device());
      return {};
    }
    if (kind != Kind::kOperand) return WrongType(parameter, slot.object);
  }
  if (kind == Kind::kTensorList) return ReadList(parameter, slot);
  INFINI_OPS_ASSIGN_OR_RETURN(attribute, ReadAttribute(parameter, slot.object));
  slot.attribute = attribute;
  if (kind == Kind::kOperand) slot.operand.emplace(attribute.number);
  return {};
}

bool Invocation::IsWanted(const Parameter& output) const {
  for (uint64_t flags = output.allocated_with; flags; flags &= flags - 1) {
    if (slots_[__builtin_ctzll(flags)].As<bool>()) return true;
  }
  return !output.allocated_with;
}

Status Invocation::ReadList(const Parameter& parameter, Slot& slot) {
  if (!IsList(slot.object)) {
    return WrongType(parameter, slot.object);
  }
  // Another thread may change a list while the call runs.
  const nb::tuple members(slot.object);
  if (members.size() == 0) {
    return InvalidArgument("`", parameter.name,
                           "` must hold a tensor, got an empty list");
  }
  slot.keep_alive = members;
  slot.list = std::make_unique<Slot::List>();
  auto& [tensors, keep_alive, view] = *slot.list;
  tensors.resize(members.size());
  keep_alive.resize(members.size());
  ArgumentName name = parameter.name;
  for (const nb::handle member : members) {
    const int i = ++name.index;
    if (!IsTensor(member))
      return InvalidType("`", name, "` must be a tensor, got ",
                         TypeNameOf(member));
    INFINI_OPS_RETURN_IF_ERROR(
        ReadTensor(name, member, tensors[i], keep_alive[i]));
    Nominate(member, tensors[i].device());
  }
  view.emplace(tensors);
  return {};
}

void Invocation::SwapReadings() {
  Slot& input = slots_[signature_.input_or_output];
  std::swap(input.object, undecided_->object);
  std::swap(input.tensor, undecided_->tensor);
}

bool Invocation::TryBothReadings(const std::function<Status()>& check) {
  const Status as_output = check();
  SwapReadings();
  const Status as_input = check();
  SwapReadings();
  if (as_input.ok() != as_output.ok()) return as_input.ok();
  const int position = signature_.input_or_output;
  if (as_input.ok()) {
    Raise(Ambiguity(position, signature_.parameters[position],
                    signature_.parameters[undecided_ - slots_])
              .In(signature_.name));
  }
  if (as_input.message() == as_output.message()) Raise(as_input);
  Raise(Failure(as_input.code(), as_input.message(),
                ". Nor can it be the output: ", as_output.message()));
}

void Invocation::ReadAsInput() {
  SwapReadings();
  lacks_outputs_ = true;
}

void Invocation::FillSeed(bool as_tensor) {
  Slot& slot = slots_[signature_.seed];
  if (slot.operand->tensor().defined()) return;
  slot.object = slot.allocated = DrawSeed(as_tensor);
  RaiseIfError(
      Read(signature_.parameters[signature_.seed], slot).In(signature_.name));
}

void Invocation::AddTo(AutogradRecord& record,
                       Span<TensorArgument> tensors) const {
  // Both go in the order of the parameters.
  const TensorArgument* next = tensors.begin();
  for (size_t i = 0; i < signature_.parameters.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.list) {
      for (const nb::handle member : nb::borrow<nb::tuple>(slot.keep_alive))
        record.Add(member, AutogradRecord::kRead);
      next += slot.list->tensors.size();
    } else if (IsTensorKind(signature_.parameters[i].kind)) {
      const TensorArgument& tensor = *next++;
      if (slot.tensor.defined() && !slot.allocated)
        record.Add(slot.object, AutogradRecord::AccessOf(tensor));
    }
  }
}

void Invocation::AllocateOutputs(Span<TensorSpec> specs) {
  const TensorSpec* next = specs.begin();
  for (size_t i = 0; i < signature_.parameters.size(); ++i) {
    if (signature_.parameters[i].kind != Kind::kOutput) continue;
    const TensorSpec& spec = *next++;
    if (slots_[i].tensor.defined() || !IsWanted(signature_.parameters[i]))
      continue;
    RaiseIfError(AllocateInto(signature_.parameters[i].name, spec, slots_[i])
                     .In(signature_.name));
  }
}

bool Invocation::IsLong() const {
  if (!device().is_cpu()) return false;
  for (size_t i = 0; i < signature_.parameters.size(); ++i) {
    const Tensor& tensor = slots_[i].tensor;
    if (tensor.rank() > 0 && tensor.numel() >= kLongCallElements) return true;
  }
  return false;
}

nb::object Invocation::Result(const AutogradRecord& record) const {
  SmallVector<const Slot*, 8> outputs;
  for (size_t i = 0; i < signature_.parameters.size(); ++i) {
    if (signature_.parameters[i].kind == Kind::kOutput &&
        slots_[i].tensor.defined())
      outputs.push_back(&slots_[i]);
  }
  const auto result = [&](const Slot* output) {
    return output->allocated ? record.Result(output->allocated)
                             : nb::borrow(output->object);
  };
  if (outputs.empty()) return nb::none();
  if (outputs.size() == 1) return result(outputs[0]);
  nb::list list;
  for (const Slot* output : outputs) list.append(result(output));
  return nb::tuple(list);
}

nb::handle Invocation::SourceOf(const Tensor& tensor) const {
  for (const Slot& slot : Span<Slot>(slots_, signature_.parameters.size())) {
    if (&slot.tensor == &tensor) return slot.object;
    if (!slot.list) continue;
    const std::vector<Tensor>& members = slot.list->tensors;
    const size_t index = (reinterpret_cast<uintptr_t>(&tensor) -
                          reinterpret_cast<uintptr_t>(members.data())) /
                         sizeof(Tensor);
    if (index < members.size())
      return PyTuple_GetItem(slot.keep_alive.ptr(), index);
  }
  return {};
}

const Slot* Invocation::OwnerOf(const Tensor& view) const {
  // Neither has a negative stride.
  const auto ends = [](const Tensor& tensor) {
    const auto first = reinterpret_cast<uintptr_t>(tensor.data());
    uintptr_t last = first;
    for (int dim = 0; dim < tensor.rank(); ++dim)
      last +=
          (tensor.size(dim) - 1) * tensor.stride(dim) * SizeOf(tensor.dtype());
    return std::pair(first, last);
  };
  const auto [first, last] = ends(view);
  for (const Slot& slot : Span<Slot>(slots_, signature_.parameters.size())) {
    const Tensor& whole = slot.tensor;
    if (!whole.defined() || whole.numel() == 0 ||
        whole.dtype() != view.dtype() || !(whole.device() == view.device()) ||
        !IsTorchTensor(slot.object))
      continue;
    const auto [begin, end] = ends(whole);
    if (begin <= first && last <= end && begin % SizeOf(view.dtype()) == 0)
      return &slot;
  }
  return nullptr;
}

nb::list Invocation::Describe(Span<TensorSpec> specs) const {
  nb::list outputs;
  const TensorSpec* next = specs.begin();
  for (const Parameter& parameter : signature_.parameters) {
    if (parameter.kind != Kind::kOutput) continue;
    const auto& [shape, dtype] = *next++;
    outputs.append(IsWanted(parameter)
                       ? nb::make_tuple(ToTuple(shape), NameOf(dtype))
                       : nb::object(nb::none()));
  }
  return outputs;
}

}  // namespace infini::ops::python
