#ifndef INFINI_OPS_PLATFORMS_GPU_HELD_ROW_CUH_
#define INFINI_OPS_PLATFORMS_GPU_HELD_ROW_CUH_

#include <cstdint>

#include "platforms/gpu/row_of_packs.cuh"

namespace infini::ops::gpu {

// A row of arrays, read once and held in registers: up to `kPacks` for each
// thread. With a `kStep` of 1, the packs are whole and aligned. `T` holds
// every value of the input's type `In`. `W` is the parameters' type. Only a
// program with no sum may have packs of fewer `kElements`.
//
// With one or two packs each, the team may be larger than usual. Neighbours
// then share the packs of a usual member, in the order in which it would join
// them.
template <class RowKernel, class T, class In, class W, int kPacks, int kStep,
          int kElements = kPackSize<T>>
class HeldRow : public RowOfPacks<RowKernel, T, kElements> {
  using Base = RowOfPacks<RowKernel, T, kElements>;
  using Base::kParameters;
  using Base::kSize;
  using Base::team_;
  using X = typename Base::template Loaded<In>;
  using Input = Pack<X, kSize>;
  using Parameters = typename Base::template Parameters<W>;
  using Cut = RowCut<kSize, kStep>;
  static constexpr bool kSpread = Cut::kIsSpread;

 public:
  using typename Base::Value;

  INFINI_OPS_INLINE HeldRow([[maybe_unused]] const RowKernel& kernel,
                            const RowViews& row)
      : row_(row),
        cut_(row.width),
        visible_(row.visible < 0 ? 0 : row.visible) {
    if constexpr (RowKernel::kIsGated) {
      LoadThroughGate(kernel.gate);
    } else {
      LoadAndAdd();
    }
  }

  INFINI_OPS_INLINE Value width() const { return cut_.width(); }

  template <class Op, class... Functions>
  INFINI_OPS_INLINE auto Reduce(Op op, Functions... functions) {
    auto even = Identities<Value>(op, functions...), odd = even;
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const bool exists = cut_.Has(PackAt(i));
      if (!exists && !kKeepsTerms) continue;
      auto totals = i % 2 ? odd : even;
      Base::Fold(totals, Held(i), CountIn(PackAt(i)), op, functions...);
      if (exists) (i % 2 ? odd : even) = totals;
    }
    return Base::Join(op, even, odd);
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
    // By way of ForEachResult, nvcc gives spread rows more registers.
    ForEachPack([&](int i, uint32_t pack) {
      Store(ResultsAt<T>(i, pack, function), row_.out(), pack);
    });
  }

  template <class U, class Function, class Visit>
  INFINI_OPS_INLINE void ForEachResult(Function function, Visit visit) const {
    ForEachPack([&](int i, uint32_t pack) {
      visit(ResultsAt<U>(i, pack, function),
            [&](const auto& results) { Store(results, row_.out(), pack); });
    });
  }

  // A group is a power of two of packs, and at most half a warp's.
  template <class Function, class Visit>
  INFINI_OPS_INLINE void ForEachGroup(int64_t size, Function function,
                                      Visit visit) {
    static_assert(kPacks > 1 && !kSpread);
    Results results[kPacks];
    ForEachPack([&](int i, uint32_t pack) {
      results[i] = ResultsAt<Value>(i, pack, function);
    });
    if (size == 0) {
      Group<decltype(team_), kPacks> whole{*this, team_, results, 0};
      return visit(whole, Computed(), 0);
    }
    LaneTeam lanes{static_cast<uint32_t>(size) / kSize, Sharers()};
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      Group<LaneTeam, 1> group{*this, lanes, results, i};
      const int index = PackAt(i) >> (__ffs(lanes.size) - 1);
      visit(group, Computed(), cut_.Has(PackAt(i)) ? index : -1);
    }
  }

 private:
  using Results = Pack<Value, kSize>;

  // In place of the function, for a group that has its results.
  struct Computed {};

  // `kCount` of the thread's packs, from the `first`.
  template <class Team, int kCount>
  struct Group {
    INFINI_OPS_INLINE Team& team() const { return threads; }

    template <class U, class Visit>
    INFINI_OPS_INLINE void ForEachResult(Computed, Visit visit) const {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const uint32_t pack = row.PackAt(first + i);
        if (!row.cut_.Has(pack)) continue;
        visit(results[first + i], [&](const auto& elements) {
          row.Store(elements, row.row_.out(), pack);
        });
      }
    }

    const HeldRow& row;
    Team& threads;
    const Results* results;
    int first;
  };

  // Loading the parameters beside the row saves a wait, and costs registers.
  // Those that vary by row come from memory, and not from a cache.
  static constexpr bool kHoldsParameters =
      !kSpread && !(RowKernel::kWidens && kPacks > 2) &&
      kPacks * sizeof(Parameters) <=
          (RowKernel::kParametersVary ? 6 : 4) * kPackBytes;

  // Whether there are registers for a pass to reuse what an earlier one
  // computed. The compiler does so where that one ran with no branch.
  static constexpr bool kKeepsTerms =
      kPacks == 2 && kParameters == 0 && !RowKernel::kWidens;

  INFINI_OPS_INLINE void LoadAndAdd() {
    // The sum takes the registers of the term that has its type.
    const View1D& first = RowKernel::kWidens ? row_.residual() : row_.input();
    const View1D& other = RowKernel::kWidens ? row_.input() : row_.residual();
    const bool adds = !RowKernel::kMayLackResidual || other.data;
    if constexpr (kKeepsTerms) x_[0] = x_[1] = Input{};
    ForEachLoad([&](int i, uint32_t pack) {
      x_[i] = kSpread || CountIn(pack) > 0 ? Load<X>(first, pack) : Input{};
    });
    Pack<T, kSize> addends[kPacks];
    if constexpr (RowKernel::kAddsResidual) {
      ForEachLoad([&](int i, uint32_t pack) {
        if (adds) addends[i] = Load<T>(other, pack);
      });
    }
    HoldParameters();
    if constexpr (RowKernel::kAddsResidual) {
      if (!adds) return;
      ForEachPack([&](int i, uint32_t pack) {
        x_[i] = Added(addends[i].Now(), x_[i].Now());
        Store(x_[i], row_.residual_out(), pack);
      });
    }
  }

  template <class Gate>
  INFINI_OPS_INLINE void LoadThroughGate(const Gate& gate) {
    static_assert(!kSpread);
    const bool is_interleaved =
        RowKernel::kMayInterleave && row_.input().stride != sizeof(T);
    const View1D second = is_interleaved
                              ? View1D{row_.input().data + kSize * sizeof(T)}
                              : row_.second();
    Pack<T, kSize> a[kPacks], b[kPacks];
    ForEachLoad([&](int i, uint32_t pack) {
      a[i] = Load<T>(row_.input(), pack << is_interleaved);
      b[i] = Load<T>(second, pack << is_interleaved);
    });
    HoldParameters();
    if (is_interleaved)
      ForEachPack([&](int i, uint32_t) { Deinterleave(a[i], b[i]); });
    gate.Choose([&](auto functor) {
      this->ForEachPack([&](int i, uint32_t) {
        x_[i] = Combined(functor, a[i].Now(), b[i].Now());
      });
    });
  }

  INFINI_OPS_INLINE void HoldParameters() {
    if constexpr (kHoldsParameters) {
#pragma unroll
      for (int i = 0; i < kPacks; ++i) {
#pragma unroll
        for (int p = 0; p < kParameters; ++p) {
          // With one condition and no alternative, the load needs no branch.
          const View1D& array = row_.parameters[p];
          parameters_[i][p] = Base::template LeftOut<W>(p);
          if (cut_.Has(PackAt(i)) & (array.data != nullptr))
            parameters_[i][p] = Load<W>(array, PackAt(i));
        }
      }
    }
  }

  INFINI_OPS_INLINE Input Held(int i) const {
    return kKeepsTerms ? x_[i] : x_[i].Now();
  }

  template <class U, class Function>
  INFINI_OPS_INLINE Pack<U, kSize> ResultsAt(int i, uint32_t pack,
                                             Function function) const {
    Parameters parameters = kHoldsParameters
                                ? parameters_[kHoldsParameters ? i : 0]
                                : LoadParameters(pack);
#pragma unroll
    for (int p = 0; p < kParameters; ++p) parameters[p] = parameters[p].Now();
    const int count = Base::kZeroesTheRest ? CountIn(pack) : kSize;
    return Base::template Map<U, X, W>(Held(i), count, parameters, function);
  }

  // How many threads stand in for a usual member. That has up to two packs in a
  // team within a warp, and else more.
  INFINI_OPS_INLINE uint32_t Sharers() const { return 1 << LogOfSharers(); }

  INFINI_OPS_INLINE int LogOfSharers() const {
    // With no sum, the order is free.
    if (RowKernel::kTuning == RowTuning::kLeanWithoutSums) return 0;
    if (kPacks == 1) return 1 + (team_.size() > 2 * vendor::kWarpWidth);
    return kPacks == 2 && team_.size() > vendor::kWarpWidth;
  }

  // Of four sharers, the first two have the even chain.
  INFINI_OPS_INLINE uint32_t PackAt(int i) const {
    const uint32_t member = team_.member(), size = team_.size();
    const uint32_t sharer = member & (Sharers() - 1);
    return (member >> LogOfSharers()) + sharer % 2 * (size / 2) +
           sharer / 2 * (size / 4) + i * size;
  }

  template <class Visit>
  INFINI_OPS_INLINE void ForEachPack(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (cut_.Has(PackAt(i))) visit(i, PackAt(i));
    }
  }

  // Behind a branch, a spread pack would be put together before the next one's
  // loads start.
  template <class Visit>
  INFINI_OPS_INLINE void ForEachLoad(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (kSpread || cut_.Has(PackAt(i))) visit(i, PackAt(i));
    }
  }

  INFINI_OPS_INLINE int CountIn(int pack) const {
    return RowKernel::kCausal ? cut_.CountBefore(visible_, pack)
                              : cut_.CountIn(pack);
  }

  template <class U>
  INFINI_OPS_INLINE Pack<U, kSize> Load(View1D array, uint32_t pack) const {
    return cut_.template Load<U>({array.data, sizeof(U)}, pack);
  }

  template <class U>
  INFINI_OPS_INLINE void Store(const Pack<U, kSize>& elements, View1D array,
                               uint32_t pack) const {
    cut_.Store(elements, {array.data, sizeof(U)}, pack);
  }

  INFINI_OPS_INLINE Parameters LoadParameters(uint32_t pack) const {
    Parameters parameters;
#pragma unroll
    for (int p = 0; p < kParameters; ++p) {
      const View1D& array = row_.parameters[p];
      parameters[p] =
          array.data ? Load<W>(array, pack) : Base::template LeftOut<W>(p);
    }
    return parameters;
  }

  const RowViews& row_;
  Cut cut_;
  int visible_;
  Input x_[kPacks];
  Parameters parameters_[kHoldsParameters ? kPacks : 1];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_HELD_ROW_CUH_
