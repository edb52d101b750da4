#ifndef INFINI_OPS_PLATFORMS_TORCH_SURVEY_H_
#define INFINI_OPS_PLATFORMS_TORCH_SURVEY_H_

#include "infini/ops/aten/overload_call.h"
#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/cache_key.h"

namespace infini::ops::aten {

// A call's arguments, sorted out: its cache key, and its tensors to check.
class Survey {
 public:
  explicit Survey(const OverloadCall& call);

  // torch judges the devices, since it takes some tensors from the CPU.
  Status CheckGeometry() const;

  // An output may overlap an input. What changes in place may not.
  Status CheckMemory() const;

  bool IsApartFromInputs(const Tensor& out) const;

  Descriptions Describe() const;

  CacheKey key;
  TensorArguments tensors;
  bool may_plan = true;  // Whether the writer can serve the key's next call.

 private:
  void Add(const Parameter& parameter, ArgumentName name, const Value& value);
  void AddTensor(Kind kind, ArgumentName name, Value::View view);

  const Form& form_;
  const Value* arguments_;
  bool has_mutable_ = false;
};

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_PLATFORMS_TORCH_SURVEY_H_
