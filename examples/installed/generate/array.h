// A row-major tensor that keeps its memory alive. Copies share the memory.

#ifndef GENERATE_ARRAY_H_
#define GENERATE_ARRAY_H_

#include <infini/ops/runtime/tensor.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "fail.h"

namespace generate {

class Array : public ops::Tensor {
 public:
  Array() = default;
  Array(const ops::Tensor& view, std::shared_ptr<const void> memory)
      : ops::Tensor(view), memory_(std::move(memory)) {}

  // With this, `Op::Call<Array>` allocates its output.
  static Array Empty(const Shape& shape, ops::DataType dtype,
                     ops::Device /*cpu*/ = {}) {
    size_t bytes = ops::SizeOf(dtype);
    for (const int64_t size : shape) bytes *= size;
    void* data = std::malloc(bytes);
    if (data == nullptr) Fail("there is no memory for ", bytes, " bytes");
    return {{data, shape, dtype}, {data, std::free}};
  }

 private:
  std::shared_ptr<const void> memory_;
};

}  // namespace generate

#endif  // GENERATE_ARRAY_H_
