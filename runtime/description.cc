#include "infini/ops/runtime/description.h"

#include <charconv>
#include <cstdint>
#include <iterator>
#include <sstream>

namespace infini::ops {

std::string TextOf(Scalar number) {
  switch (number.dtype()) {
    case DataType::kBool:
      return number.AsInteger() ? "true" : "false";
    case DataType::kInt64:
      return std::to_string(number.AsInteger());
    case DataType::kUInt64:
      return std::to_string(static_cast<uint64_t>(number.AsInteger()));
    default:
      char text[32];
      return {text, std::to_chars(text, std::end(text), number.AsDouble()).ptr};
  }
}

std::string TextOf(DataType dtype) { return std::string(NameOf(dtype)); }

std::string TextOf(std::string_view text) {
  return '"' + std::string(text) + '"';
}

std::string TextOf(Span<int64_t> integers) {
  std::ostringstream text;
  text << integers;
  return text.str();
}

namespace internal {

Descriptions Describe(Span<TensorArgument> tensors,
                      const Descriptions& attributes) {
  Descriptions all;
  for (const TensorArgument& argument : tensors) {
    const Tensor& tensor = *argument.tensor;
    std::ostringstream text;
    if (argument.is(TensorArgument::kNumber)) {
      text << "a number";
    } else if (tensor.defined()) {
      text << tensor.dtype() << " on " << tensor.device() << " with shape "
           << tensor.shape() << " and strides " << tensor.strides();
    } else {
      text << "none";
    }
    all.push_back({argument.name, text.str()});
  }
  all.insert(all.end(), attributes.begin(), attributes.end());
  return all;
}

Status Mismatch(const Descriptions& planned, const Descriptions& given) {
  if (given.size() != planned.size()) {
    return InvalidArgument("this operator was made for ", planned.size(),
                           " arguments, got ", given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].text == planned[i].text) continue;
    return InvalidArgument("`", given[i].name,
                           "` must be what this operator was made for, ",
                           planned[i].text, "; got ", given[i].text);
  }
  return InvalidArgument(
      "the arguments must be those that this operator was made for");
}

}  // namespace internal
}  // namespace infini::ops
