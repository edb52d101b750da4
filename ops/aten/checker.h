#ifndef INFINI_OPS_OPS_ATEN_CHECKER_H_
#define INFINI_OPS_OPS_ATEN_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "infini/ops/aten/overload_call.h"

namespace infini::ops::aten {

// Judges a call's arguments by name. One that is not given, or that the form
// lacks, passes. It keeps the first failure, and reads no element after that.
class Checker {
 public:
  using Name = std::string_view;

  explicit Checker(const OverloadCall& call) : call_(call) {}

  const Status& status() const { return status_; }
  std::string_view operator_name() const { return call_.definition.name; }
  bool is_on_cpu() const { return call_.device.is_cpu(); }

  const Value& operator[](Name name) const;
  bool Has(Name name) const { return (*this)[name].is_given(); }
  int64_t IntegerOr(Name name, int64_t otherwise) const;
  std::optional<DataType> DataTypeOf(
      Name name) const;  // Unless only torch knows.
  Integers ShapeOf(Name name);
  Integers ShapeOfValue(const Value& tensor);

  // On a GPU, this waits. It gives none after a failure.
  std::vector<int64_t> ElementsOf(Name name);

  // Each returns whether all is well so far.
  template <class... Parts>
  bool Expect(bool holds, Name name, const Parts&... parts) {
    if (!holds && status_.ok())
      status_ = InvalidArgument("`", name, "` must ", parts...);
    return status_.ok();
  }
  bool ExpectRank(Name name, size_t least, size_t most = Tensor::kMaxRank);
  bool ExpectShape(Name name, const Integers& shape);

  // That each element is `ignored`, or from `least` to `most`. Off the CPU it
  // is an assertion on the device, so that nothing waits.
  void ExpectIndexes(Name name, int64_t least, int64_t most,
                     std::optional<int64_t> ignored = std::nullopt);

 private:
  std::vector<int64_t> Fetch(const Value& vector);

  const OverloadCall& call_;
  Status status_;
};

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_ATEN_CHECKER_H_
