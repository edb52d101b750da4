#ifndef INFINI_OPS_OPS_KERNELS_SOFTMAX_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_SOFTMAX_CHECKS_H_

#include <cstdint>
#include <optional>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Returns the dtype of the result, which must be among `dtypes`.
StatusOr<DataType> CheckSoftmax(const Tensor& input, int64_t dim,
                                std::optional<DataType> dtype,
                                DataTypeSet dtypes);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_SOFTMAX_CHECKS_H_
