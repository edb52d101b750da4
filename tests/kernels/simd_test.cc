#include "platforms/cpu/simd.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace infini::ops::cpu {
namespace {

// Otherwise a run for one processor could pass on another's kernels.
TEST(SimdTest, TheWantedInstructionsRun) {
  const char* const wanted = std::getenv("INFINI_OPS_TEST_SIMD_TARGET");
  if (!wanted) GTEST_SKIP() << "INFINI_OPS_TEST_SIMD_TARGET is not set";
  EXPECT_EQ(SimdTargetName(), wanted);
}

}  // namespace
}  // namespace infini::ops::cpu
