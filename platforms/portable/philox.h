// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3" (2011): random bits as a function of a key and a counter.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_PHILOX_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_PHILOX_H_

#include <cstdint>

namespace infini::ops {

// Returns the first two of the four words.
constexpr uint64_t Philox(uint64_t key, uint64_t counter_low,
                          uint64_t counter_high) {
  uint32_t a = counter_low, b = counter_low >> 32, c = counter_high,
           d = counter_high >> 32;
  uint32_t key_low = key, key_high = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * a;
    const uint64_t second = uint64_t{0xCD9E8D57} * c;
    a = (second >> 32) ^ b ^ key_low;
    b = second;
    c = (first >> 32) ^ d ^ key_high;
    d = first;
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return uint64_t{b} << 32 | a;
}

static_assert(Philox(0, 0, 0) == 0xE169C58D6627E8D5,
              "the published first value");

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_PHILOX_H_
