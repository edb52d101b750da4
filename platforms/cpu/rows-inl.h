// A row as a row-wise program sees it on the CPU.

#if defined(INFINI_OPS_PLATFORMS_CPU_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_ROWS_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_ROWS_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_ROWS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <utility>

#include "platforms/cpu/convert.h"
#include "platforms/cpu/math-inl.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/row_plan.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// Keeps four totals, so that no step waits for the one before.
template <class T, class Op, class Function>
HWY_INLINE Vector<T> FoldBlock(Op op, Function function, const T* x,
                               size_t count) {
  constexpr size_t kStep = kLanes<T>;
  const Vector<T> identity = Splat<Vector<T>>(Op::kIdentity);
  Vector<T> a = identity, b = a, c = a, d = a;
  size_t i = 0;
  for (; i + 4 * kStep <= count; i += 4 * kStep) {
    a = op(a, function(Load(x + i)));
    b = op(b, function(Load(x + i + kStep)));
    c = op(c, function(Load(x + i + 2 * kStep)));
    d = op(d, function(Load(x + i + 3 * kStep)));
  }
  for (; i < count; i += kStep) {
    const size_t rest = std::min(count - i, kStep);
    a = op(a, Select(hn::FirstN(Tag<T>(), rest), function(Load(x + i, rest)),
                     identity));
  }
  return op(op(a, b), op(c, d));
}

// Reduces `function` of each element, and returns that in every lane.
template <DataType kDtype, class Op, class Function>
HWY_INLINE Vector<Element<kDtype>> ReduceRow(Op op, Function function,
                                             const View1D& row, int64_t width) {
  Buffer buffer;
  auto total = Splat<Vector<Element<kDtype>>>(Op::kIdentity);
  for (int64_t start = 0; start < width; start += kBlock) {
    const size_t count = std::min(kBlock, width - start);
    total = op(total, FoldBlock(op, function,
                                AsArray<kDtype>(row.From(start), count, buffer),
                                count));
  }
  return Op::OfLanes(total);
}

// One row, read once per pass: the passes after the first find it in the cache.
template <class RowKernel, DataType kDtype, DataType kParameterDtype>
class Row {
  using T = Element<kDtype>;
  using EachParameter = std::make_index_sequence<RowKernel::kParameters>;

  static constexpr DataType kLoaded =
      RowKernel::kWidens ? DataType::kFloat32 : kDtype;

 public:
  using Value = Vector<T>;

  // A gated row is computed once, into `line`.
  HWY_INLINE Row([[maybe_unused]] const RowKernel& kernel, const RowViews& row,
                 Stores stores, [[maybe_unused]] float* line)
      : row_(row),
        input_(row.input()),
        count_(std::max<int64_t>(row.visible, 0)),
        stores_(stores) {
    if constexpr (RowKernel::kAddsResidual) {
      if (RowKernel::kMayLackResidual && !row.residual().data) return;
      Map<kLoaded, kDtype, kLoaded>(Plus(), row.residual_out(), Stores::kCached,
                                    row.residual());
      input_ = row.residual_out();
    } else if constexpr (RowKernel::kIsGated) {
      kernel.gate.Choose([&](auto functor) INFINI_OPS_INLINE_LAMBDA {
        this->template Map<kLoaded, kDtype, kDtype>(
            functor, ViewOf(line), Stores::kCached, row.second());
      });
      input_ = ViewOf(line);
    }
  }

  HWY_INLINE Value width() const { return Splat<Value>(row_.width); }

  template <class Op, class... Functions>
  HWY_INLINE std::array<Value, sizeof...(Functions)> Reduce(
      Op op, Functions... functions) const {
    return {ReduceRow<kLoaded>(op, functions, input_, count_)...};
  }

  template <class Function>
  HWY_INLINE void Write(Function function) const {
    WriteWith(function, EachParameter());
    if constexpr (RowKernel::kCausal) {
      T zero = {};
      Convert({reinterpret_cast<char*>(&zero), 0, kDtype},
              row_.out().From(count_), row_.width - count_);
    }
  }

  // For a store that writes another dtype. Calls `visit(out, count, result)`
  // for each block, where `result(i, lanes)` gives those from element i on.
  template <class Function, class Visit>
  HWY_INLINE void ForEachBlock(Function function, Visit visit) const {
    Group{*this, 0, count_}.ForEachBlock(function, visit);
  }

  template <class Function, class Visit>
  HWY_INLINE void ForEachGroup(int64_t size, Function function,
                               Visit visit) const {
    const int64_t groups = size > 0 ? count_ / size : 1;
    for (int64_t i = 0; i < groups; ++i) {
      const Group group{*this, i * size, size > 0 ? (i + 1) * size : count_};
      visit(group, function, i);
    }
  }

 private:
  struct Group {
    template <class Function, class Visit>
    HWY_INLINE void ForEachBlock(Function function, Visit visit) const {
      static_assert(!RowKernel::kCausal);
      row.VisitBlocks(begin, end, function, visit, EachParameter());
    }

    const Row& row;
    int64_t begin, end;
  };

  template <class Function, size_t... kIndex>
  HWY_INLINE void WriteWith(Function function,
                            std::index_sequence<kIndex...>) const {
    Map<kDtype, kLoaded, kParameterDtype>(function, row_.out(), stores_,
                                          row_.parameters[kIndex]...);
  }

  template <class Function, class Visit, size_t... kIndex>
  HWY_INLINE void VisitBlocks(int64_t begin, int64_t end, Function function,
                              Visit visit,
                              std::index_sequence<kIndex...>) const {
    Buffer buffers[1 + sizeof...(kIndex)];
    for (int64_t start = begin; start < end; start += kBlock) {
      const int64_t count = std::min(kBlock, end - start);
      const auto* x = AsArray<kLoaded>(input_.From(start), count, buffers[0]);
      [[maybe_unused]] const std::tuple parameters{AsArray<kParameterDtype>(
          row_.parameters[kIndex].From(start), count, buffers[1 + kIndex])...};
      visit(row_.out().From(start), count,
            [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
              return function(Load(x + i, lanes),
                              Load(std::get<kIndex>(parameters) + i, lanes)...);
            });
    }
  }

  // Stores `function` of `input_` and of `others`. Each has a dtype to be
  // written or read as.
  template <DataType kTo, DataType kInput, DataType kOthers, class Function,
            class... Views>
  HWY_INLINE void Map(Function function, View1D to, Stores stores,
                      Views... others) const {
    Buffer results, buffers[1 + sizeof...(others)];
    const bool direct = to.IsArrayOf(kTo);
    for (int64_t start = 0; start < count_; start += kBlock) {
      const size_t count = std::min(kBlock, count_ - start);
      Buffer* next = buffers;
      [[maybe_unused]] const auto array = [&](View1D view) {
        return AsArray<kOthers>(view.From(start), count, *++next);
      };
      const std::tuple arrays{
          AsArray<kInput>(input_.From(start), count, buffers[0]),
          array(others)...};
      auto* out = reinterpret_cast<Element<kTo>*>(direct ? to.From(start).data
                                                         : results.bytes);
      TransformTuple(function, count, direct ? stores : Stores::kCached, out,
                     arrays, std::make_index_sequence<1 + sizeof...(others)>());
      if (!direct) Convert(results.As(kTo), to.From(start), count);
    }
  }

  template <class Function, class To, class Arrays, size_t... kIndex>
  static HWY_INLINE void TransformTuple(Function function, size_t count,
                                        Stores stores, To* out,
                                        const Arrays& arrays,
                                        std::index_sequence<kIndex...>) {
    Transform(function, count, stores, out, std::get<kIndex>(arrays)...);
  }

  const RowViews& row_;
  View1D input_;
  int64_t count_;
  Stores stores_;
};

// Neighbouring rows, one in each lane. `across` are the strides between them.
template <DataType kDtype>
class RowsInLanes {
  using T = Element<kDtype>;

 public:
  using Value = Vector<T>;

  HWY_INLINE RowsInLanes(const RowViews& first, const Offsets& across,
                         size_t lanes)
      : first_(first), across_(across), lanes_(lanes) {}

  template <class Op, class Function>
  HWY_INLINE std::array<Value, 1> Reduce(Op op, Function function) const {
    // Two levels keep a long sum's error small.
    constexpr int64_t kGroup = 64;
    Value total = Splat<Value>(Op::kIdentity);
    for (int64_t start = 0; start < first_.width; start += kGroup) {
      Value part = Splat<Value>(Op::kIdentity);
      for (int64_t i = start; i < std::min(start + kGroup, first_.width); ++i)
        part = op(part, function(At(i)));
      total = op(total, part);
    }
    return {total};
  }

  template <class Function>
  HWY_INLINE void Write(Function function) const {
    Buffer buffer;
    for (int64_t i = 0; i < first_.width; ++i) {
      const View1D to{first_.out().From(i).data, across_[RowOperand::kOut],
                      kDtype};
      const bool direct = to.IsArrayOf(kDtype);
      Store(function(At(i)),
            reinterpret_cast<T*>(direct ? to.data : buffer.bytes), lanes_);
      if (!direct) Convert(buffer.As(kDtype), to, lanes_);
    }
  }

 private:
  HWY_INLINE Value At(int64_t i) const {
    Buffer buffer;
    const View1D from{first_.input().From(i).data, across_[RowOperand::kInput],
                      first_.input().dtype};
    return Load(AsArray<kDtype>(from, lanes_, buffer), lanes_);
  }

  const RowViews& first_;
  const Offsets& across_;
  size_t lanes_;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ROWS_INL_H_
