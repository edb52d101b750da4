#include "platforms/torch/survey.h"

#include <algorithm>

#include "infini/ops/runtime/overlap.h"

namespace infini::ops::aten {

Survey::Survey(const OverloadCall& call)
    : form_(call.form), arguments_(call.arguments) {
  key.Add(reinterpret_cast<uintptr_t>(&form_));
  for (size_t i = 0; i < form_.parameters.size(); ++i) {
    const Parameter& parameter = form_.parameters[i];
    if (parameter.kind != Kind::kFloats)
      Add(parameter, parameter.name, arguments_[i]);
  }
}

Status Survey::CheckGeometry() const {
  for (const TensorArgument& tensor : tensors)
    INFINI_OPS_RETURN_IF_ERROR(internal::CheckGeometry({&tensor, 1}));
  return {};
}

Status Survey::CheckMemory() const {
  TensorArguments written, read;
  for (const TensorArgument& tensor : tensors) {
    if (tensor.is_written()) written.push_back(tensor);
    if (has_mutable_ && !tensor.is(TensorArgument::kOutput)) {
      read.push_back(tensor);
    } else if (!tensor.tensor->data() || !tensor.tensor->device().is_cpu()) {
      INFINI_OPS_RETURN_IF_ERROR(internal::CheckMemory({&tensor, 1}));
    }
  }
  INFINI_OPS_RETURN_IF_ERROR(internal::CheckMemory(written));
  return internal::CheckMemory(read);
}

bool Survey::IsApartFromInputs(const Tensor& out) const {
  return std::all_of(tensors.begin(), tensors.end(), [&](const auto& other) {
    return other.is(TensorArgument::kOutput) ||
           (other.is(TensorArgument::kInPlace) &&
            SameElements(out, *other.tensor)) ||
           !MayOverlap(out, *other.tensor);
  });
}

Descriptions Survey::Describe() const {
  Descriptions attributes;
  for (size_t i = 0; i < form_.parameters.size(); ++i) {
    const auto& [name, kind, position, length, required, takes_none] =
        form_.parameters[i];
    const Value& value = arguments_[i];
    if (kind == Kind::kScalar || kind == Kind::kFloat) continue;
    if (const auto* number = value.get<Scalar>()) {
      attributes.push_back({name, TextOf(*number)});
    } else if (const auto* integers = value.get<Integers>()) {
      attributes.push_back({name, TextOf(Span<int64_t>(*integers))});
    } else if (const auto* text = value.get<std::string_view>()) {
      attributes.push_back({name, TextOf(*text)});
    } else if (const auto* dtype = value.get<DataType>()) {
      attributes.push_back({name, TextOf(*dtype)});
    } else if (!value.is_given()) {
      attributes.push_back({name, "none"});
    }
  }
  return internal::Describe(tensors, attributes);
}

void Survey::Add(const Parameter& parameter, ArgumentName name,
                 const Value& value) {
  const Kind kind = parameter.kind;
  if (kind == Kind::kScalar || kind == Kind::kFloat) return;  // Per call.
  key.Add(value.is_given());
  if (const auto* view = value.get<Value::View>()) {
    AddTensor(kind, name, *view);
  } else if (const auto* number = value.get<Scalar>()) {
    key.Add(number->AsInteger());
  } else if (const auto* integers = value.get<Integers>()) {
    key.Add(Span<int64_t>(*integers));
    if (form_.traits & Form::kMeanForOnes &&
        std::all_of(integers->begin(), integers->end(),
                    [](int64_t size) { return size == 1; }))
      may_plan = false;
  } else if (const auto* text = value.get<std::string_view>()) {
    key.Add(*text);
  } else if (const auto* dtype = value.get<DataType>()) {
    key.Add(*dtype);
  } else if (const auto* list = value.get<Value::List>()) {
    key.Add(list->size());
    for (const Value& member : *list) {
      ++name.index;
      Add(parameter, name, member);
    }
  } else if (value.is_given() || kind == Kind::kOutput) {
    may_plan = false;
  } else {
    key.Add(value.get<Value::LeftOut>() != nullptr);
  }
}

void Survey::AddTensor(Kind kind, ArgumentName name, Value::View view) {
  key.Add(*view.tensor);
  key.Add(view.is_complex);
  unsigned traits = kind == Kind::kOutput    ? TensorArgument::kOutput
                    : kind == Kind::kMutable ? TensorArgument::kMutable
                                             : TensorArgument::kInput;
  if (!traits && (form_.traits & Form::kPointwise || !form_.output_count))
    traits = TensorArgument::kInPlace;
  tensors.push_back({name, view.tensor, DataTypeSet::All(), traits});
  has_mutable_ |= kind == Kind::kMutable;
  constexpr DataTypeSet kMasks = {DataType::kBool, DataType::kUInt8};
  if (form_.traits & Form::kShapeByMasks && kind == Kind::kTensors &&
      kMasks.contains(view.tensor->dtype()))
    may_plan = false;
}

}  // namespace infini::ops::aten
