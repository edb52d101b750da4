#include "bindings/python/aten/invocation.h"

#include <algorithm>
#include <utility>

#include "bindings/python/errors.h"
#include "bindings/python/torch_backend.h"
#include "infini/ops/runtime/overlap.h"
#include "platforms/torch/memory.h"

namespace infini::ops::python {
namespace {

using aten::Value;

Value ReadAs(Kind kind, const char* name, nb::handle object) {
  INFINI_OPS_ASSIGN_OR_RETURN(attribute, ReadAttribute({name, kind}, object));
  switch (kind) {
    case Kind::kBool:
      return attribute.number.AsInteger() != 0;
    case Kind::kFloat:
      return attribute.number.AsDouble();
    case Kind::kText:
      return attribute.text;
    case Kind::kDataType:
      return attribute.dtype;
    case Kind::kIntegers:
      return attribute.integers;
    default:
      return attribute.number;
  }
}

// One integer stands for as many as the parameter has.
Value ReadIntegers(const aten::Parameter& parameter, nb::handle object) {
  if (IsList(object)) return ReadAs(Kind::kIntegers, parameter.name, object);
  INFINI_OPS_ASSIGN_OR_RETURN(
      one, ReadAttribute({parameter.name, Kind::kInt}, object));
  return Integers(
      std::vector(std::max<int>(parameter.length, 1), one.number.AsInteger()));
}

// torch has dtypes that we lack, such as the complex ones.
Value ReadDataType(const char* name, nb::handle object) {
  const Value dtype = ReadAs(Kind::kDataType, name, object);
  if (dtype.status().ok()) return dtype;
  return nb::isinstance(object, nb::module_::import_("torch").attr("dtype"))
             ? Borrow(object)
             : dtype;
}

AutogradRecord::Access AccessOf(aten::Kind kind, const aten::Form& form) {
  if (kind == aten::Kind::kOutput) return AutogradRecord::kWritten;
  if (kind != aten::Kind::kMutable) return AutogradRecord::kRead;
  return form.output_count ? AutogradRecord::kBuffer : AutogradRecord::kUpdated;
}

}  // namespace

AtenInvocation::AtenInvocation(const aten::Definition& definition,
                               const Arguments& arguments, Takes takes)
    : definition_(definition), record_(definition.name) {
  if (const Status status = ReadAll(arguments, takes); !status.ok())
    Raise(status.In(definition.name));
}

Status AtenInvocation::ReadAll(const Arguments& arguments, Takes takes) {
  INFINI_OPS_RETURN_IF_ERROR(MatchAten(definition_, arguments, match_));
  INFINI_OPS_RETURN_IF_ERROR(ReadOptions(match_.options, takes));
  const Span<aten::Parameter> parameters = match_.form->parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!match_.objects[i]) continue;
    values_[i] = Read(parameters[i], match_.objects[i]);
    INFINI_OPS_RETURN_IF_ERROR(values_[i].status());
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckTorchAgrees(definition_, arguments, match_, values_.data()));
  return FinishReading();
}

Value AtenInvocation::Read(const aten::Parameter& parameter,
                           nb::handle object) {
  if (object.is_none()) return std::nullopt;
  const char* name = parameter.name;
  switch (parameter.kind) {
    case aten::Kind::kTensor:
    case aten::Kind::kMutable:
    case aten::Kind::kOutput:
      return ReadTensor(name, object, AccessOf(parameter.kind, *match_.form));
    case aten::Kind::kBool:
      return ReadAs(Kind::kBool, name, object);
    case aten::Kind::kInt:
      return ReadAs(Kind::kInt, name, object);
    case aten::Kind::kFloat:
      return ReadAs(Kind::kFloat, name, object);
    case aten::Kind::kScalar:
      return PyComplex_Check(object.ptr())
                 ? Borrow(object)
                 : ReadAs(Kind::kScalar, name, object);
    case aten::Kind::kText:
      return ReadAs(Kind::kText, name, object);
    case aten::Kind::kDataType:
      return ReadDataType(name, object);
    case aten::Kind::kIntegers:
      return ReadIntegers(parameter, object);
    default:
      return ReadList(parameter, object);
  }
}

Value AtenInvocation::ReadList(const aten::Parameter& parameter,
                               nb::handle object) {
  Value::List members;
  ArgumentName name = parameter.name;
  for (const nb::handle member : nb::tuple(object)) {
    ++name.index;
    if (parameter.kind == aten::Kind::kFloats) {
      members.push_back(ReadAs(Kind::kFloat, parameter.name, member));
    } else if (parameter.kind == aten::Kind::kAxes) {
      members.push_back(ReadIntegers(parameter, member));
    } else if (IsTensor(member)) {
      members.push_back(ReadTensor(name, member, AutogradRecord::kRead));
    } else if (member.is_none() &&
               match_.form->traits & aten::Form::kShapeByMasks) {
      members.push_back(std::nullopt);
    } else {
      return InvalidType("`", name, "` must be a tensor, got ",
                         TypeNameOf(member));
    }
  }
  if (parameter.kind == aten::Kind::kAxes && members.size() != 2)
    return InvalidArgument("`", parameter.name, "` must hold two lists, got ",
                           members.size());
  if (parameter.kind == aten::Kind::kTensors && members.empty())
    return InvalidArgument("`", parameter.name,
                           "` must hold a tensor, got an empty list");
  return members;
}

Value AtenInvocation::ReadTensor(ArgumentName name, nb::handle object,
                                 AutogradRecord::Access access) {
  record_.Add(object, access);
  Source& source = sources_.emplace_front(object);
  bool is_complex = false;
  const Status status = Context::ReadTensor(name, object, source.tensor,
                                            source.keep_alive, &is_complex);
  if (status.ok()) {
    Nominate(object, source.tensor.device());
    return Value::View{&source.tensor, is_complex};
  }
  if (!IsTorchTensor(object)) return status;
  // torch takes its own sparse, lazy and other tensors as they are.
  Nominate(object,
           PlatformNamed(object.attr("device")).value_or(Device::Type::kOther));
  return access == AutogradRecord::kRead ? WithoutGradient(object)
                                         : Borrow(object);
}

nb::handle AtenInvocation::SourceOf(const Tensor& tensor) const {
  auto next = sources_.begin();
  for (size_t i = 0; i < aten::kMaxParameters; ++i, ++next) {
    if (next == sources_.end()) return {};
    if (&next->tensor == &tensor) return next->object;
  }
  if (objects_.empty()) {
    for (; next != sources_.end(); ++next)
      objects_.emplace(&next->tensor, next->object);
  }
  const auto found = objects_.find(&tensor);
  return found == objects_.end() ? nb::handle() : found->second;
}

nb::object AtenInvocation::Run() {
  record_.CheckMayRun();
  const HandleScope scope(*this);
  RaiseIfError(call().Run(config()));
  nb::object result = Result();
  record_.CommitWrites();
  return result;
}

nb::object AtenInvocation::Result() {
  const aten::Form& form = *match_.form;
  if (form.output_count == 0) return nb::borrow(match_.objects[0]);
  nb::list outputs;
  for (size_t i = 0; i < form.parameters.size(); ++i) {
    if (form.parameters[i].kind != aten::Kind::kOutput) continue;
    if (form.output_count == 1) return OutputOf(i);
    outputs.append(OutputOf(i));
  }
  return nb::tuple(outputs);
}

// torch returns an input itself where there is nothing to compute.
bool AtenInvocation::AliasesAnInput(nb::handle result) const {
  Source view(result);
  bool is_complex = false;
  if (!Context::ReadTensor("", result, view.tensor, view.keep_alive,
                           &is_complex)
           .ok())
    return false;
  return std::any_of(sources_.begin(), sources_.end(),
                     [&](const Source& source) {
                       return source.tensor.defined() &&
                              MayOverlap(source.tensor, view.tensor);
                     });
}

nb::object AtenInvocation::OutputOf(size_t index) {
  const nb::handle given = match_.objects[index];
  if (given && !given.is_none()) return nb::borrow(given);
  Slot result, copy;
  result.object = result.allocated = ToPython(values_[index]);
  if (IsTorchTensor(leader())) {
    return record_.Result(AliasesAnInput(result.object)
                              ? result.object.attr("clone")()
                              : result.allocated);
  }

  const char* name = match_.form->parameters[index].name;
  Status status = Context::ReadTensor(name, result);
  if (status.ok())
    status = AllocateInto(name, {result.tensor.shape(), result.tensor.dtype()},
                          copy);
  if (status.ok()) {
    status = aten::Backend::Get().Enter(
        device(), [&] { return aten::Write(copy.tensor, values_[index]); });
  }
  if (!status.ok()) Raise(status.In(definition_.name));
  return copy.allocated;
}

}  // namespace infini::ops::python
