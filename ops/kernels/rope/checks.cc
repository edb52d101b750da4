#include "ops/kernels/rope/checks.h"

#include <algorithm>

#include "infini/ops/runtime/checks.h"
#include "ops/kernels/rope/table.h"

namespace infini::ops {

Status CheckCosSinCache(const Tensor& table, int64_t head_size) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("cos_sin_cache", table, 2));
  if (table.size(1) % 2 == 0 && table.size(1) <= head_size) return {};
  return InvalidArgument("`cos_sin_cache` must have an even width of at most ",
                         head_size, ", got shape ", table.shape());
}

Status CheckMrope(std::string_view name, const Tensor& positions,
                  const Tensor& table, const Integers& section,
                  bool interleaved) {
  if (section.empty()) {
    if (!interleaved) return {};
    return InvalidArgument("`mrope_interleaved` needs an `mrope_section`");
  }
  if (!table.defined())
    return InvalidArgument("`mrope_section` needs a `cos_sin_cache`");
  const int64_t pairs = table.size(1) / 2;
  const auto is_count = [](int64_t size) {
    return 0 <= size && size <= 1 << 30;  // So that 32 bits hold three.
  };
  if (section.size() != kMropeAxes ||
      !std::all_of(section.begin(), section.end(), is_count) ||
      section[0] + section[1] + section[2] != pairs) {
    return InvalidArgument(
        "`mrope_section` must be three counts that add up to half the width "
        "of `cos_sin_cache`, ",
        pairs, "; got ", section);
  }
  if (positions.rank() == 1 ||
      (positions.rank() > 1 && positions.size(0) == kMropeAxes))
    return {};
  return InvalidArgument("`", name,
                         "` must have rank 1 or a first size of 3 with an "
                         "`mrope_section`, got shape ",
                         positions.shape());
}

}  // namespace infini::ops
