// The shape and dtype of a result from two operands, by PyTorch's rules.

#ifndef INFINI_OPS_RUNTIME_PROMOTION_H_
#define INFINI_OPS_RUNTIME_PROMOTION_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/operand.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Whether `to` is of the kind of `from` or a higher one: bool, integer, float.
bool CanCast(DataType from, DataType to);

// Returns the smallest dtype that holds both. A float8 mixes with no other.
StatusOr<DataType> Promote(DataType a, DataType b);

// A 0-d tensor counts only if it is of a higher kind than an operand with
// dimensions, and a number only if it is of a higher kind than any tensor.
StatusOr<DataType> ResultType(const Operand& input, const Operand& other);

bool CanBroadcast(Span<int64_t> a, Span<int64_t> b);

// Returns the shape that both broadcast to, if there is one.
std::optional<Tensor::Shape> Broadcast(Span<int64_t> a, Span<int64_t> b);

// Checks that an optional tensor broadcasts to `shape`.
Status CheckBroadcasts(std::string_view name, const Tensor& tensor,
                       const Tensor::Shape& shape);

// Checks that two operands broadcast together, and returns their result type.
StatusOr<DataType> CheckOperands(const Operand& input, const Operand& other);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_PROMOTION_H_
