// The CPU's side of platforms/portable/elementwise.h.

#if defined(INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_INL_H_
#endif

#include <array>
#include <cstdint>
#include <utility>

#include "infini/ops/runtime/status.h"
#include "platforms/cpu/elementwise_plan.h"
#include "platforms/cpu/math-inl.h"
#include "platforms/cpu/table.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/functor.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class Functor, int kInputs, DataTypeSet::Mask kDtypes>
class Elementwise {
  static_assert(kInputs < kMaxOperands);

 public:
  Elementwise(DataType result_dtype,
              const std::array<const Tensor*, kInputs + 1>& operands)
      : plan_(result_dtype, operands) {
    VisitDataType<kDtypes>(plan_.array_dtype(), [this](auto dtype) {
      using T = Element<dtype()>;
      if constexpr (kIsSlow<Functor> && kInputs == 1 &&
                    hwy::IsSpecialFloat<T>()) {
        function_ = &LookUp<T>;
        TableFor<T>();
      } else if constexpr (dtype() != DataType::kBool) {
        function_ = &MapArrays<T>;
      }
    });
  }

  Status operator()(const Functor& functor,
                    const std::array<void*, kInputs + 1>& data) const {
    plan_.Run(function_, &functor, data.data());
    return {};
  }

 private:
  template <class T>
  static void MapArrays(const void* functor, void* const* arrays, int64_t count,
                        Stores stores) {
    Map<T>(*static_cast<const Functor*>(functor), arrays, count, stores,
           std::make_index_sequence<kInputs>());
  }

  template <class T>
  static const Table& TableFor() {
    static const Functor functor = {};
    static const Table table(&MapArrays<T>, &functor);
    return table;
  }

  template <class T>
  static void LookUp(const void*, void* const* arrays, int64_t count, Stores) {
    TableFor<T>().LookUp(arrays[1], arrays[0], count);
  }

  // Takes the functor by value, so that its constants stay in registers.
  template <class T, size_t... kInput>
  static HWY_INLINE void Map(Functor functor, void* const* arrays,
                             int64_t count, Stores stores,
                             std::index_sequence<kInput...>) {
    Transform(functor, count, stores, static_cast<T*>(arrays[0]),
              static_cast<const T*>(arrays[kInput + 1])...);
  }

  ElementwisePlan plan_;
  ElementwisePlan::ArrayFunction function_ = nullptr;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ELEMENTWISE_INL_H_
