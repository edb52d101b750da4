// The CPU's side of platforms/portable/rowwise.h.

#if defined(INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "hwy/cache_control.h"
#include "infini/ops/runtime/status.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/loop.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// One row, read once per pass: the passes after the first find it in the cache.
template <DataType kDtype, DataType kWeightDtype>
class Row {
  using T = Element<kDtype>;

 public:
  using Value = Vector<T>;

  HWY_INLINE Row(const RowStrips& row, Stores stores)
      : width_(row.width),
        out_(row.out),
        input_(row.input),
        weight_(row.weight),
        stores_(stores) {}

  template <class Function>
  HWY_INLINE Value Mean(Function function) const {
    const Tag<T> tag;
    Buffer buffer;
    Value total = hn::Zero(tag);
    for (int64_t start = 0; start < width_; start += kBlock) {
      const size_t count = std::min(kBlock, width_ - start);
      total +=
          Sum(function, Read<kDtype>(input_.From(start), count, buffer), count);
    }
    return hn::SumOfLanes(tag, total) /
           hn::Set(tag, static_cast<hn::TFromV<Value>>(width_));
  }

  template <class Function>
  HWY_INLINE void Write(Function function) const {
    Buffer buffer;
    Buffer weights;
    const bool direct = out_.IsArrayOf(kDtype);
    for (int64_t start = 0; start < width_; start += kBlock) {
      const size_t count = std::min(kBlock, width_ - start);
      Transform(
          function, count, direct ? stores_ : Stores::kCached,
          reinterpret_cast<T*>(direct ? out_.From(start).data : buffer.bytes),
          Read<kDtype>(input_.From(start), count, buffer),
          Read<kWeightDtype>(weight_.From(start), count, weights));
      if (!direct) Convert(buffer.As(kDtype), out_.From(start), count);
    }
  }

 private:
  template <DataType kWanted>
  static HWY_INLINE const Element<kWanted>* Read(Strip strip, size_t count,
                                                 Buffer& buffer) {
    if (strip.IsArrayOf(kWanted))
      return reinterpret_cast<const Element<kWanted>*>(strip.data);
    Convert(strip, buffer.As(kWanted), count);
    return reinterpret_cast<const Element<kWanted>*>(buffer.bytes);
  }

  // Keeps four sums, so that no addition waits for the one before.
  template <class Function>
  static HWY_INLINE Value Sum(Function function, const T* x, size_t count) {
    constexpr size_t kStep = kLanes<T>;
    const Tag<T> tag;
    Value a = hn::Zero(tag), b = a, c = a, d = a;
    size_t i = 0;
    for (; i + 4 * kStep <= count; i += 4 * kStep) {
      a += function(Load(x + i));
      b += function(Load(x + i + kStep));
      c += function(Load(x + i + 2 * kStep));
      d += function(Load(x + i + 3 * kStep));
    }
    for (; i < count; i += kStep) {
      const size_t rest = std::min(count - i, kStep);
      a += hn::IfThenElseZero(hn::FirstN(tag, rest),
                              function(Load(x + i, rest)));
    }
    return (a + b) + (c + d);
  }

  int64_t width_;
  Strip out_;
  Strip input_;
  Strip weight_;
  Stores stores_;
};

template <class Program, const DataTypeSet& kDtypes>
class Rowwise {
 public:
  Rowwise(const Tensor& out, const Tensor& input, const Tensor& weight)
      : rows_(std::array{&out, &input}, 1), width_(input.size(-1)) {
    VisitDataType<kDtypes>(input.dtype(), [&](auto dtype) {
      const bool alike = !weight.defined() || weight.dtype() == dtype();
      run_ = alike ? &RunRows<dtype(), dtype()>
                   : &RunRows<dtype(), ComputeTypeOf(dtype())>;
    });
  }

  Status operator()(const Program& program, const Tensor& out,
                    const Tensor& input, const Tensor& weight) const {
    if (width_ == 0) return {};
    float one = 1;
    const Strip ones{reinterpret_cast<char*>(&one), 0, DataType::kFloat32};
    const RowStrips first{width_, Strip::FirstRow(out), Strip::FirstRow(input),
                          Strip::FirstRow(weight, ones)};
    const int64_t bytes = 2 * rows_.size() * width_ * SizeOf(out.dtype());
    const Stores stores = StoresFor(bytes, out.data() == input.data());
    ParallelFor(rows_.size(), width_, [&](int64_t begin, int64_t end) {
      ForEachRun(
          rows_.axes(), begin, end, [&](const Offsets& offsets, int64_t count) {
            RowStrips strips = first;
            strips.out.data += offsets[0];
            strips.input.data += offsets[1];
            run_(program, strips, rows_.axes()[0].strides, count, stores);
          });
      if (stores == Stores::kStreamed) hwy::FlushStream();
    });
    return {};
  }

 private:
  template <DataType kDtype, DataType kWeightDtype>
  static void RunRows(Program program, RowStrips strips, const Offsets& strides,
                      int64_t count, Stores stores) {
    for (int64_t i = 0; i < count; ++i) {
      Row<kDtype, kWeightDtype> row(strips, stores);
      program(row);
      strips.out.data += strides[0];
      strips.input.data += strides[1];
    }
  }

  Loop rows_;
  int64_t width_;
  void (*run_)(Program, RowStrips, const Offsets&, int64_t, Stores) = nullptr;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
