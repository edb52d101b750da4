#include "platforms/triton/views.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "platforms/cpu/convert.h"
#include "platforms/portable/views.h"

namespace infini::ops::triton {
namespace {

using jit::Argument;

constexpr char kViewsText[] =
#include "platforms/triton/views.py.inc"
    ;

constexpr Axis kUnitAxis = {1, {}};

// The longest of the outer axes stay in the kernel.
std::vector<Axis> AxesOf(Span<const Tensor*> operands) {
  const Loop loop(operands);
  std::vector<Axis> axes(loop.axes().begin(), loop.axes().end());
  if (axes.size() > 2) {
    std::stable_sort(
        axes.begin() + 1, axes.end(),
        [](const Axis& a, const Axis& b) { return a.size > b.size; });
  }
  return axes;
}

bool IsRegular(int64_t number) { return number == 1 || number % 16 == 0; }

Argument FromHost(const Tensor& number, DataType dtype) {
  const Constant value = cpu::ReadConstant(number.data(), number.dtype());
  if (dtype == DataType::kFloat64)
    return Argument::Typed(value.As<double>(), dtype);
  if (dtype == DataType::kFloat32)
    return Argument::Typed(value.As<float>(), dtype);
  return Argument::Integer(value.As<int64_t>(), dtype).Unspecialized();
}

}  // namespace

jit::Source WithViews(jit::Source source) {
  source.modules["platforms.triton.views"] = kViewsText;
  source.strict_floats = true;
  return source;
}

// An axis of size 1 costs the kernel no division, and neither does the last.
Views Views::OfElements(const Config& config, DataType dtype,
                        Operands operands) {
  std::vector<Axis> axes = AxesOf(operands);
  while (axes.size() < kAxes) axes.insert(axes.end() - 1, kUnitAxis);
  return {config, /*has_rows=*/false, dtype, std::move(axes), operands};
}

Views Views::OfRows(const Config& config, Operands operands) {
  const Tensor& out = **operands.begin();
  Axis columns = {out.size(-1), {}};
  std::vector<Tensor> rows;
  for (const Tensor* operand : operands) {
    if (operand->defined())
      columns.strides[rows.size()] = ByteStride(*operand, -1);
    rows.push_back(operand->defined()
                       ? WithoutDim(*operand, operand->rank() - 1)
                       : kNoTensor);
  }
  std::vector<const Tensor*> pointers;
  for (const Tensor& tensor : rows) pointers.push_back(&tensor);
  std::vector<Axis> axes = AxesOf(pointers);
  if (axes.size() == 1) axes.insert(axes.begin(), kUnitAxis);
  axes.insert(axes.begin(), columns);
  return {config, /*has_rows=*/true, out.dtype(), std::move(axes), operands};
}

Views::Views(const Config& config, bool has_rows, DataType dtype,
             std::vector<Axis> axes, Operands operands)
    : config_(TritonConfig::Of(config)),
      has_rows_(has_rows),
      compute_type_(ComputeTypeOf(dtype)),
      outer_(axes.begin() + kAxes, axes.end()) {
  std::copy_n(axes.begin(), kAxes, axes_);
  for (const Axis& axis : outer_) launches_ *= axis.size;
  const int64_t elements = axes_[0].size * axes_[1].size * axes_[2].size;
  count_ = has_rows && elements > 0 ? elements / axes_[0].size : elements;

  int64_t largest = elements;
  for (size_t i = 0; i < operands.size(); ++i) {
    int64_t reach = 0;
    for (Axis& axis : axes_) {
      axis.strides[i] /= SizeOf(operands.begin()[i]->dtype());
      reach += std::abs(axis.strides[i]) * (axis.size - 1);
      is_regular_ &= IsRegular(axis.strides[i]);
    }
    largest = std::max(largest, reach);
  }
  is_regular_ &= IsRegular(axes_[0].size) && IsRegular(axes_[1].size);
  // That leaves room for the last program's places past the end.
  index_type_ = largest < 1 << 30 ? DataType::kInt32 : DataType::kInt64;
}

Status Views::Launch(const TritonKernel& kernel, Operands operands,
                     std::initializer_list<Argument> own) const {
  if (outer_.empty() || launches_ == 0)
    return LaunchAt(kernel, {}, operands, own);
  Status status;
  ForEachRun(outer_, 0, launches_, [&](Offsets offsets, int64_t length) {
    for (; length > 0 && status.ok(); --length) {
      status = LaunchAt(kernel, offsets, operands, own);
      for (int i = 0; i < kMaxOperands; ++i) offsets[i] += outer_[0].strides[i];
    }
  });
  return status;
}

// Triton gains from what it knows of the numbers only if all are regular. So
// all other layouts share one compiled kernel.
Status Views::LaunchAt(const TritonKernel& kernel, const Offsets& offsets,
                       Operands operands, Span<Argument> own) const {
  const auto index = [&](int64_t value) {
    return Argument::Integer(value, index_type_);
  };
  SmallVector<Argument, 32> arguments;
  bool is_regular = is_regular_;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = *operands.begin()[i];
    if (!tensor.defined()) {
      arguments.push_back(std::nullopt);
    } else if (tensor.device().is_cpu()) {
      arguments.push_back(FromHost(tensor, compute_type_));
    } else {
      const Argument pointer(tensor, offsets[i]);
      is_regular &= pointer.is_multiple_of_16;
      arguments.push_back(Argument::Tuple(1 + kAxes));
      arguments.push_back(i == 0 ? pointer : pointer.OnlyRead());
      for (const Axis& axis : axes_)
        arguments.push_back(index(axis.strides[i]));
    }
  }
  arguments.push_back(Argument::Tuple(kAxes - 1));
  arguments.push_back(index(axes_[0].size));
  arguments.push_back(index(axes_[1].size));
  const int64_t count = launches_ > 0 ? count_ : 0;
  const bool has_packs = !has_rows_ && count % 16 == 0;
  arguments.push_back(has_packs ? index(count) : index(count).Unspecialized());
  if (!is_regular) {
    for (Argument& argument : arguments) argument = argument.Unspecialized();
  }
  for (const Argument& argument : own)
    arguments.push_back(argument.Unspecialized());

  const jit::TuningKey keys[] = {
      {has_rows_ ? "num_rows" : "num_elements", count},
      {"width", axes_[0].size}};
  const jit::Grid grid = {{{count, has_rows_ ? "ROWS" : "BLOCK_SIZE"}}};
  return kernel.Launch(HandleScope::current(), config_,
                       {grid, arguments, {keys, has_rows_ ? 2u : 1u}});
}

}  // namespace infini::ops::triton
