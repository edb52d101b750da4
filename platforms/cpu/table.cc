#include "platforms/cpu/table.h"

#include <cstring>
#include <iterator>
#include <numeric>

namespace infini::ops::cpu {

Table::Table(ElementwisePlan::ArrayFunction function, const void* functor) {
  std::iota(std::begin(results_), std::end(results_), 0);
  void* const operands[] = {results_, results_};
  function(functor, operands, std::size(results_), Stores::kCached);
}

void Table::LookUp(const void* from, void* to, int64_t count) const {
  const auto look_up = [&](int64_t index) {
    uint16_t input;
    std::memcpy(&input, static_cast<const char*>(from) + 2 * index, 2);
    return results_[input];
  };
  // Eight loads and one store take half the time of a gather instruction.
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    uint16_t results[8];
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) results[k] = look_up(i + k);
    std::memcpy(static_cast<char*>(to) + 2 * i, results, sizeof(results));
  }
  for (; i < count; ++i) {
    const uint16_t result = look_up(i);
    std::memcpy(static_cast<char*>(to) + 2 * i, &result, 2);
  }
}

}  // namespace infini::ops::cpu
