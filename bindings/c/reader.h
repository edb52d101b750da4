#ifndef INFINI_OPS_BINDINGS_C_READER_H_
#define INFINI_OPS_BINDINGS_C_READER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "infini/ops/c/core.h"
#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/operand.h"
#include "infini/ops/runtime/padding.h"

namespace infini::ops::c {

// Turns a C call's arguments into those of C++. One that it refuses becomes a
// placeholder, and `status()` holds the first such failure.
class Reader {
 public:
  const Status& status() const { return status_; }

  // Null gives an undefined tensor.
  Tensor AsTensor(ArgumentName name, const DLTensor* tensor);
  std::vector<Tensor> AsTensorList(ArgumentName name, const DLTensor* tensors,
                                   size_t count);

  // The result borrows `storage`, which by default lasts to the end of the
  // caller's expression.
  Operand AsOperand(ArgumentName name, const infini_ops_value& value,
                    Tensor&& storage = {});
  Scalar AsScalar(ArgumentName name, const infini_ops_value& value);

  DataType AsDataType(ArgumentName name, DLDataType dtype);
  Integers AsIntegers(ArgumentName name, const int64_t* values, size_t count);
  // A `rule` that is not null stands in place of the sizes.
  Padding AsPadding(ArgumentName name, const int64_t* sizes, size_t count,
                    const char* rule);
  std::string_view AsText(ArgumentName name, const char* text);

 private:
  Device AsDevice(ArgumentName name, DLDevice device);

  // Returns how many of the `count` items can be read.
  size_t Readable(ArgumentName name, const void* items, size_t count);

  template <class... Parts>
  void Refuse(StatusCode code, ArgumentName name, const Parts&... parts) {
    if (status_.ok()) status_ = Failure(code, "`", name, "` must ", parts...);
  }

  Status status_;
};

}  // namespace infini::ops::c

#endif  // INFINI_OPS_BINDINGS_C_READER_H_
