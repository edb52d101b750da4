#ifndef INFINI_OPS_BINDINGS_PYTHON_ATEN_INVOCATION_H_
#define INFINI_OPS_BINDINGS_PYTHON_ATEN_INVOCATION_H_

#include <nanobind/nanobind.h>

#include <array>
#include <forward_list>
#include <memory_resource>
#include <unordered_map>

#include "bindings/python/aten/matching.h"
#include "bindings/python/autograd.h"
#include "bindings/python/context.h"
#include "infini/ops/aten/overload_call.h"

namespace infini::ops::python {

// One call of an operator that only ATen has. Methods raise Python exceptions.
class AtenInvocation final : public Context {
 public:
  AtenInvocation(const aten::Definition& definition, const Arguments& arguments,
                 Takes takes);

  aten::OverloadCall call() {
    return {definition_, *match_.form, values_.data(), device()};
  }

  // Returns the output, a tuple of them, or what changed in place.
  nb::object Run();

  nb::handle SourceOf(const Tensor& tensor) const override;

 private:
  struct Source {
    explicit Source(nb::handle object) : object(nb::borrow(object)) {}

    nb::object object;
    nb::object keep_alive;
    Tensor tensor;
  };

  Status ReadAll(const Arguments& arguments, Takes takes);
  aten::Value Read(const aten::Parameter& parameter, nb::handle object);
  aten::Value ReadList(const aten::Parameter& parameter, nb::handle object);
  aten::Value ReadTensor(ArgumentName name, nb::handle object,
                         AutogradRecord::Access access);
  bool AliasesAnInput(nb::handle result) const;
  nb::object Result();
  nb::object OutputOf(size_t index);

  const aten::Definition& definition_;
  AutogradRecord record_;
  AtenMatch match_;
  std::array<aten::Value, aten::kMaxParameters> values_;
  alignas(
      Source) char room_[8 * sizeof(Source)];  // Spares most calls the heap.
  std::pmr::monotonic_buffer_resource memory_{room_, sizeof(room_)};
  std::pmr::forward_list<Source> sources_{&memory_};
  // Filled once a search of `sources_` has proved long.
  mutable std::unordered_map<const Tensor*, nb::handle> objects_;
};

}  // namespace infini::ops::python

#endif  // INFINI_OPS_BINDINGS_PYTHON_ATEN_INVOCATION_H_
