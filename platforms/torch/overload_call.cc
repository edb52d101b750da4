#include "infini/ops/aten/overload_call.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "infini/ops/runtime/implementations.h"
#include "infini/ops/runtime/operator_cache.h"
#include "infini/ops/runtime/trace.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/memory.h"
#include "platforms/torch/survey.h"

namespace infini::ops::aten {
namespace {

using Results = std::vector<Facts>;  // What the functional overload gave.

internal::OperatorCache& PlansOf(const Definition& definition) {
  internal::OperatorCache* plans = definition.plans;
  if (plans) return *plans;
  auto made = std::make_unique<internal::OperatorCache>();
  return definition.plans.compare_exchange_strong(plans, made.get())
             ? *made.release()
             : *plans;
}

Status CheckConfig(const Config& config, Device device) {
  INFINI_OPS_RETURN_IF_ERROR(CheckDevice(device.type()));
  const int index = config.implementation_index().value_or(kAtenImplementation);
  if (index == kAtenImplementation) return internal::CheckInvariance(index);
  return Failure(StatusCode::kUnimplemented,
                 "`implementation_index` must be 8, got ", index);
}

// One run of one overload. It may write to stand-ins, which `Finish` copies to
// the caller's tensors.
class Attempt {
 public:
  explicit Attempt(const OverloadCall& call) : call_(call) {
    for (size_t i = 0; i < call.form.parameters.size(); ++i)
      Place(i, call.arguments[i]);
  }

  void StandIn(size_t index, Value tensor) {
    stand_ins_.reserve(call_.form.parameters.size());
    Place(index, stand_ins_.emplace_back(index, std::move(tensor)).second);
  }

  // Gives what changes in place a copy: all, or those that torch cannot hold.
  void ProtectMutables(bool all) {
    for (size_t i = 0; i < call_.form.parameters.size(); ++i) {
      const Value& value = call_.arguments[i];
      if (call_.form.parameters[i].kind != Kind::kMutable || !value.is_given())
        continue;
      const Value::View* view = value.get<Value::View>();
      if (all || (view && !FitsTorch(*view->tensor)))
        StandIn(i, value("clone"));
    }
  }

  Span<const Value*> arguments() const { return ordered_; }

  Span<const Value*> inputs() const {
    const Form& form = call_.form;
    size_t count = ordered_.size();
    for (const Parameter& parameter : form.parameters) {
      if (parameter.kind == Kind::kOutput)
        count = std::min<size_t>(count, parameter.position);
    }
    return {ordered_.data(), count};
  }

  Status Finish() {
    for (auto& [index, tensor] : stand_ins_) {
      Value& target = call_.arguments[index];
      if (target.is_given()) {
        INFINI_OPS_RETURN_IF_ERROR(Write(target, tensor));
      } else {
        target = std::move(tensor);
      }
    }
    return {};
  }

 private:
  void Place(size_t index, const Value& value) {
    const size_t position = call_.form.parameters[index].position;
    while (ordered_.size() <= position) ordered_.push_back(nullptr);
    ordered_[position] = &value;
  }

  const OverloadCall& call_;
  SmallVector<const Value*, 16> ordered_;
  std::vector<std::pair<size_t, Value>> stand_ins_;
};

class Runner {
 public:
  Runner(const OverloadCall& call, const Survey& survey)
      : call_(call), form_(call.form), survey_(survey) {}

  Status Run() const {
    const bool is_planned = form_.writer && survey_.may_plan &&
                            !(form_.traits & Form::kShapeByValues);
    internal::OperatorCache* plans =
        is_planned ? &PlansOf(call_.definition) : nullptr;
    const auto plan = plans ? plans->Find(survey_.key) : nullptr;
    if (!plan) INFINI_OPS_RETURN_IF_ERROR(survey_.CheckGeometry());
    INFINI_OPS_RETURN_IF_ERROR(survey_.CheckMemory());
    if (const auto check = call_.definition.check)
      INFINI_OPS_RETURN_IF_ERROR(check(call_));
    internal::TraceCall(call_.definition.class_name, call_.device.type(),
                        kAtenImplementation);
    if (plan) {
      const Status status = RunWriter(*static_cast<const Results*>(plan.get()));
      // An out= overload may refuse what the functional one took. It has
      // changed no input, unless it is pointwise or works in place.
      if (status.ok() || !form_.functional || form_.traits & Form::kPointwise)
        return status;
    }

    Results results(form_.output_count);
    INFINI_OPS_RETURN_IF_ERROR(results.empty() ? RunWriter(results)
                                               : RunFunctional(results));
    if (plans && !plan)
      plans->Insert(survey_.key, std::make_shared<Results>(std::move(results)));
    return {};
  }

 private:
  Status RunWriter(const Results& results, const Value& spares = {}) const {
    Attempt attempt(call_);
    attempt.ProtectMutables(false);
    for (size_t i = 0, next = 0; i < form_.parameters.size(); ++i) {
      if (form_.parameters[i].kind != Kind::kOutput) continue;
      const Value& out = call_.arguments[i];
      if (!out.is_given()) {
        attempt.StandIn(i, spares[next]);
      } else if (!MayWrite(out, results[next])) {
        attempt.StandIn(i, out("new_empty", results[next].shape));
      }
      ++next;
    }
    INFINI_OPS_RETURN_IF_ERROR(
        Invoke(form_.writer, attempt.arguments()).status());
    return attempt.Finish();
  }

  bool MayWrite(const Value& out, const Facts& result) const {
    const Value::View* view = out.get<Value::View>();
    if (!result.strides) return !view;  // Only torch can fill a sparse one.
    if (!view) return false;
    const Tensor& tensor = *view->tensor;
    if (!FitsTorch(tensor) || !survey_.IsApartFromInputs(tensor)) return false;
    if (form_.traits & Form::kPointwise) return true;
    Integers strides = *result.strides;
    for (int64_t& stride : strides) stride *= view->is_complex ? 2 : 1;
    return HasStrides(tensor, strides);
  }

  Status RunFunctional(Results& results) const {
    Attempt attempt(call_);
    attempt.ProtectMutables(true);
    const Value made = form_.compose
                           ? form_.compose(attempt.inputs())
                           : Invoke(form_.functional, attempt.inputs());
    INFINI_OPS_RETURN_IF_ERROR(made.status());
    bool converts = false;
    for (size_t i = 0, next = 0; i < form_.parameters.size(); ++i) {
      if (form_.parameters[i].kind != Kind::kOutput) continue;
      attempt.StandIn(i, made[next]);
      if (call_.arguments[i].is_given())
        INFINI_OPS_RETURN_IF_ERROR(
            Compare(i, made[next], results[next], converts));
      ++next;
    }
    // Only the writer knows which other dtypes it takes, and computes in.
    return converts ? RunWriter(results, made) : attempt.Finish();
  }

  Status Compare(size_t index, const Value& made, Facts& facts,
                 bool& converts) const {
    const char* name = form_.parameters[index].name;
    INFINI_OPS_ASSIGN_OR_RETURN(result, Backend::Get().FactsOf(made));
    INFINI_OPS_ASSIGN_OR_RETURN(out,
                                Backend::Get().FactsOf(call_.arguments[index]));
    if (out.shape != result.shape) {
      return InvalidArgument("`", name, "` must have shape ", result.shape,
                             ", got ", out.shape);
    }
    if (out.type != result.type && !form_.writer)
      return InvalidType("`", name, "` must be ", result.type, ", got ",
                         out.type);
    converts |= out.type != result.type || (form_.writer && !result.strides);
    facts = std::move(result);
    return {};
  }

  const OverloadCall& call_;
  const Form& form_;
  const Survey& survey_;
};

}  // namespace

Status OverloadCall::Run(const Config& config) const {
  const Survey survey(*this);
  Status status = CheckConfig(config, device);
  if (status.ok()) {
    status = Backend::Get().Enter(device,
                                  [&] { return Runner(*this, survey).Run(); });
  }
  return status.ok() ? Status() : status.In(definition.name);
}

StatusOr<Geometry> OverloadCall::Plan(const Config& config) const {
  const Survey survey(*this);
  Status status = CheckConfig(config, device);
  if (status.ok()) status = survey.CheckGeometry();
  if (!status.ok()) return status.In(definition.name);
  const Span<int64_t> key = survey.key.words();
  return Geometry{&form, {key.begin(), key.end()}, survey.Describe()};
}

Status OverloadCall::CheckHas(const Geometry& geometry) const {
  if (geometry.form != &form) {
    return InvalidArgument("the operator was made for another form")
        .In(definition.name);
  }
  const Survey survey(*this);
  if (survey.key.words() == geometry.key) return {};
  return internal::Mismatch(geometry.descriptions, survey.Describe())
      .In(definition.name);
}

size_t CacheSize(const Definition& definition) {
  return PlansOf(definition).size();
}

void ClearCache(const Definition& definition) { PlansOf(definition).Clear(); }

}  // namespace infini::ops::aten
