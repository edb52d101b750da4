#ifndef INFINI_OPS_PLATFORMS_GPU_STREAMED_ROW_CUH_
#define INFINI_OPS_PLATFORMS_GPU_STREAMED_ROW_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "platforms/gpu/row_of_packs.cuh"

namespace infini::ops::gpu {

// A row of any width and layout, read again by each pass.
template <class RowKernel, class T>
class StreamedRow : public RowOfPacks<RowKernel, T> {
  using Base = RowOfPacks<RowKernel, T>;
  using Base::kParameters;
  using Base::kSize;
  using Base::team_;
  using X = typename Base::template Loaded<T>;
  using Place = Columns<kSize, int64_t>;

 public:
  using typename Base::Value;

  // A gated row is computed again by each pass. Any other that is not the input
  // as it stands is stored first, and read from there.
  INFINI_OPS_INLINE StreamedRow(const RowKernel& kernel, const RowViews& row)
      : kernel_(kernel), row_(row), input_(row.input()) {
    if constexpr (RowKernel::kAddsResidual) {
      if (RowKernel::kMayLackResidual && !row.residual().data) return;
      ForEachPack([&](Place at, int count) {
        StoreFirst(Added(LoadFirst<T>(at.In(row.input()), count),
                         LoadFirst<X, kSize>(at.In(row.residual()), count)),
                   at.In(row.residual_out()), count);
      });
      input_ = row.residual_out();
    } else if (RowKernel::kAnyInput && row.input().dtype != row.out().dtype) {
      ForEachPack([&](Place at, int count) {
        for (int k = 0; k < count; ++k) {
          *reinterpret_cast<T*>(at.In(row.out()).From(k).data) =
              LoadAs<T>(at.In(row.input()).From(k).data, row.input().dtype);
        }
      });
      input_ = row.out();
    }
  }

  INFINI_OPS_INLINE Value width() const { return row_.width; }

  template <class Op, class... Functions>
  INFINI_OPS_INLINE auto Reduce(Op op, Functions... functions) {
    auto next = Identities<Value>(op, functions...), last = next;
    ForEachPack([&](Place at, int count) {
      count = Visible(at, count);
      auto totals = next;
      Base::Fold(totals, Load(at, count), count, op, functions...);
      next = last;
      last = totals;
    });
    return Base::Join(op, next, last);
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
    ForEachResult<T>(
        function, [](const Pack<T>& results, auto store) { store(results); });
  }

  template <class U, class Function, class Visit>
  INFINI_OPS_INLINE void ForEachResult(Function function, Visit visit) const {
    VisitResults<U>(OwnPacks(), function, visit);
  }

  // Each group has one thread.
  template <class Function, class Visit>
  INFINI_OPS_INLINE void ForEachGroup(int64_t size, Function function,
                                      Visit visit) {
    const bool is_whole = size == 0;
    if (!is_whole) __syncthreads();  // Other threads stored its residual.
#pragma unroll 1
    for (int64_t i = is_whole ? 0 : team_.member();
         is_whole ? i == 0 : i * size < row_.width; i += team_.size()) {
      // With a conditional expression in its place, nvcc 13.0 crashes.
      Group group{*this, is_whole, OwnPacks()};
      if (!is_whole) group.packs = {{i * size, 1}, kSize, (i + 1) * size};
      visit(group, function, i);
    }
  }

 private:
  struct Packs {
    Place first;
    int64_t distance, end;  // In columns.
  };

  // It is its own team, which is the row's or else one thread.
  struct Group {
    INFINI_OPS_INLINE const Group& team() const { return *this; }

    INFINI_OPS_INLINE uint32_t member() const {
      return is_whole ? row.team().member() : 0;
    }

    template <class Op, class Values>
    INFINI_OPS_INLINE Values Reduce(Op op, Values values) const {
      return is_whole ? row.team().Reduce(op, values) : values;
    }

    template <class U, class Function, class Visit>
    INFINI_OPS_INLINE void ForEachResult(Function function, Visit visit) const {
      row.template VisitResults<U>(packs, function, visit);
    }

    StreamedRow& row;
    bool is_whole;
    Packs packs;
  };

  INFINI_OPS_INLINE Packs OwnPacks() const {
    return {Place::Of(team_.member(), StepFor(row_.width, kSize)),
            team_.size() * kSize, row_.width};
  }

  template <class Visit>
  INFINI_OPS_INLINE void ForEachPack(Visit visit) const {
    ForEachOf(OwnPacks(), visit);
  }

  template <class Visit>
  static INFINI_OPS_INLINE void ForEachOf(const Packs& packs, Visit visit) {
#pragma unroll 1
    for (Place at = packs.first; at.first < packs.end;
         at.first += packs.distance) {
      visit(at, std::min<int64_t>(at.CountBefore(packs.end), +kSize));
    }
  }

  INFINI_OPS_INLINE Pack<X, kSize> Load(Place at, int count) const {
    if constexpr (RowKernel::kIsGated) {
      const Pack<T> a = LoadFirst<T>(at.In(input_), count);
      const Pack<T> b = LoadFirst<T>(at.In(row_.second()), count);
      Pack<X, kSize> x;
      kernel_.gate.Choose([&](auto functor) { x = Combined(functor, a, b); });
      return x;
    } else {
      return LoadFirst<X, kSize>(at.In(input_), count);
    }
  }

  template <class U, class Function, class Visit>
  INFINI_OPS_INLINE void VisitResults(const Packs& packs, Function function,
                                      Visit visit) const {
    ForEachOf(packs, [&](Place at, int count) {
      const Pack<X, kSize> x = Load(at, count);
      typename Base::template Parameters<Value> parameters;
#pragma unroll
      for (int p = 0; p < kParameters; ++p)
        parameters[p] = LoadParameter(p, at, count);
      visit(Base::template Map<U, X, Value>(
                x, Base::kZeroesTheRest ? Visible(at, count) : kSize,
                parameters, function),
            [&](const auto& results) {
              StoreFirst(results, at.In(row_.out()), count);
            });
    });
  }

  INFINI_OPS_INLINE int Visible(Place at, int count) const {
    if (!RowKernel::kCausal) return count;
    const int64_t visible = at.CountBefore(row_.visible);
    return visible >= count ? count : visible > 0 ? visible : 0;
  }

  INFINI_OPS_INLINE Pack<Value, kSize> LoadParameter(int p, Place at,
                                                     int count) const {
    const View1D& view = row_.parameters[p];
    Pack<Value, kSize> values = Base::template LeftOut<Value>(p);
    if (!view.data) return values;
    VisitElement<kFloats>(view.dtype, [&](auto* type) {
      const auto pack = LoadFirst<std::remove_pointer_t<decltype(type)>, kSize>(
          at.In(view), count);
      values = Pack<Value, kSize>::From(
          [&](int k) { return CastTo<Value>(pack[k]); });
    });
    return values;
  }

  const RowKernel& kernel_;
  const RowViews& row_;
  View1D input_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_STREAMED_ROW_CUH_
