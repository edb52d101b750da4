// An operator that only ATen has, as data. The generator writes these.

#ifndef INFINI_OPS_PLATFORMS_TORCH_DEFINITION_H_
#define INFINI_OPS_PLATFORMS_TORCH_DEFINITION_H_

#include <atomic>
#include <cstdint>

#include "infini/ops/aten/value.h"

namespace infini::ops {

namespace internal {
class OperatorCache;
}  // namespace internal

namespace aten {

enum class Kind : uint8_t {
  kTensor,
  kMutable,  // A tensor that is changed in place.
  kOutput,
  kTensors,
  kBool,
  kInt,
  kFloat,
  kScalar,
  kText,
  kDataType,
  kIntegers,
  kFloats,
  kAxes,  // A count, or two lists of integers.
};

struct Parameter {
  const char* name;
  Kind kind;
  uint8_t position;  // In torch's schema.
  uint8_t length;    // How many integers a single one stands for.
  bool required;
  bool takes_none;
};

inline constexpr size_t kMaxParameters = 12;  // Of a form.

// One overload, with its parameters in our order.
struct Form {
  enum Trait : uint8_t {
    kPointwise = 1 << 0,      // It takes outputs of any strides, in place too.
    kShapeByValues = 1 << 1,  // The elements decide an output's shape.
    kShapeByMasks = 1 << 2,   // They do if a list has bools or bytes.
    kMeanForOnes = 1 << 3,    // For sizes of 1, only `functional` takes a mean.
  };

  Span<Parameter> parameters;
  const char* writer;      // The out= or in-place overload, if one is sound.
  const char* functional;  // The one that returns new outputs, or else
  Value (*compose)(Span<const Value*>);  // what stands in for it.
  uint8_t positional_count;  // How many parameters torch takes by position.
  uint8_t output_count;
  uint8_t traits;
};

struct OverloadCall;

struct Definition {
  const char* name;
  const char* class_name;
  const char* doc;
  Span<Form> forms;
  Span<Form> rivals;  // Signatures of torch that no form has. None can run.
  Status (*check)(const OverloadCall&);  // What torch fails to check, or null.
  mutable std::atomic<internal::OperatorCache*> plans = nullptr;
};

}  // namespace aten
}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_TORCH_DEFINITION_H_
