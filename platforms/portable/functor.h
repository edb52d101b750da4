#ifndef INFINI_OPS_PLATFORMS_PORTABLE_FUNCTOR_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_FUNCTOR_H_

#include <type_traits>

namespace infini::ops {

// The base of a functor that has no members and takes dozens of instructions,
// which the launchers then go to some length to hide.
struct SlowFunctor {};

template <class Functor>
inline constexpr bool kIsSlow = std::is_base_of_v<SlowFunctor, Functor>;

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_FUNCTOR_H_
