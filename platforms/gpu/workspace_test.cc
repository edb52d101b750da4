#include "platforms/gpu/workspace.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

namespace infini::ops::gpu {
namespace {

TEST(Workspace, ItsSizeServesAtAnyAddressAndLeavesTheSpareBytes) {
  constexpr size_t kBytes = 1000, kSpare = Workspace::SizeFor(500);
  constexpr size_t kSize = Workspace::SizeFor(kBytes, kSpare);
  std::vector<char> memory(kSize + Workspace::kAlignment);
  for (size_t offset = 0; offset < Workspace::kAlignment; ++offset) {
    char* const start = memory.data() + offset;
    Handle handle(/*stream=*/&memory);
    handle.set_workspace(start);
    handle.set_workspace_size_in_bytes(kSize);
    const HandleScope scope(handle);

    const Workspace outer(0, kBytes, kSpare);
    const Workspace inner(0, 500);
    ASSERT_TRUE(outer.status().ok() && inner.status().ok());
    for (const char* data : {outer.data(), inner.data()})
      EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % Workspace::kAlignment, 0u);
    EXPECT_GE(outer.data(), start);
    EXPECT_GE(inner.data(), outer.data() + kBytes);
    EXPECT_LE(inner.data() + 500, start + kSize);
    EXPECT_EQ(HandleScope::current().stream(), &memory);
  }
}

struct OutOfMemory final : CloneableHandle<OutOfMemory> {
  StatusOr<void*> AcquireWorkspace(size_t) const override {
    return Status(StatusCode::kRuntimeError, "out of memory");
  }
};

TEST(Workspace, AFailedAllocationIsAnError) {
  const OutOfMemory handle;
  const HandleScope scope(handle);
  EXPECT_EQ(Workspace(0, 1).status().message(), "out of memory");
  EXPECT_TRUE(Workspace(0, 0).status().ok());
}

}  // namespace
}  // namespace infini::ops::gpu
