#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "infini/ops/runtime/operator_impl.h"

namespace infini::ops {

// An operator whose kernel shows itself to a callback.
class Spy;
class SpyKernel;

template <>
struct Schema<Spy> {
  static constexpr std::string_view kName = "spy";
  static constexpr std::string_view kClassName = "Spy";
  static constexpr size_t kOutputCount = 0;

  struct Args {
    const Tensor& input;
    std::function<Status(const SpyKernel&)> run;
  };

  static Descriptions Attributes(const Args&) { return {}; }

  static std::array<TensorArgument, 1> Tensors(const Args& args) {
    return {{{"input", &args.input, {DataType::kFloat32}}}};
  }
};

// Knows nothing of configs or devices.
template <>
struct CacheKeyBuilder<Spy> {
  CacheKey operator()(const Schema<Spy>::Args& args) const {
    return CacheKey(args.input.numel());
  }
};

class SpyKernel final : public Kernel<Spy> {
 public:
  SpyKernel(const Config& config, const Args&)
      : config(config), serial(++made) {}

  Status Run(const Args& args) const override {
    return args.run ? args.run(*this) : Status();
  }

  static inline std::atomic<int> made = 0;
  const Config& config;
  const int serial;
};

class Spy final : public Operator<Spy> {
 public:
  static StatusOr<Outputs> Check(const Args&) { return Outputs{}; }

  static Span<Implementation<Spy>> Implementations() {
    static constexpr Implementation<Spy> kTable[] = {
        {Device::Type::kCpu, 1, &MakeKernel<Spy, SpyKernel>},
        {Device::Type::kCpu, 8, &MakeKernel<Spy, SpyKernel>},
        {Device::Type::kHygon, 0, &MakeKernel<Spy, SpyKernel>},
    };
    return kTable;
  }
};

template class Operator<Spy>;

namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

float data[1];
const Tensor kInput{data, {1}};

template <int kTag>
struct TileConfig final : CloneableConfig<TileConfig<kTag>> {
  explicit TileConfig(int tile, std::string mode = "")
      : tile(tile), mode(mode) {}
  CacheKey CacheFingerprint() const override { return CacheKey(tile, mode); }

  int tile;
  std::string mode;
};

struct NamedHandle final : CloneableHandle<NamedHandle> {
  int name = 0;
};

// Returns which kernel object ran.
int SerialOf(const Config& config, const Tensor& input = kInput) {
  int serial = 0;
  const auto note = [&](const SpyKernel& kernel) {
    serial = kernel.serial;
    return Status();
  };
  const Status status = Spy::Call(Handle(), config, {input, note});
  EXPECT_TRUE(status.ok()) << status;
  return serial;
}

TEST(CacheTest, ConfigsShareAnOperatorOnlyIfAllOfThemIsEqual) {
  TileConfig<0> indexed(64);
  indexed.set_implementation_index(8);
  const auto serials = [&] {
    return std::vector{SerialOf(Config()),
                       SerialOf(Config(8)),
                       SerialOf(TileConfig<0>(64)),
                       SerialOf(TileConfig<1>(64)),
                       SerialOf(TileConfig<0>(32)),
                       SerialOf(TileConfig<0>(64, "fast")),
                       SerialOf(indexed)};
  };
  const std::vector<int> first = serials();
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), first.size());
  EXPECT_EQ(serials(), first);
}

TEST(CacheTest, DevicesNeverShareAnOperator) {
  const auto on = [](int index) {
    return SerialOf(
        Config(),
        {data, {1}, DataType::kFloat32, {Device::Type::kHygon, index}});
  };
  EXPECT_NE(on(0), SerialOf(Config()));
  EXPECT_NE(on(0), on(1));
}

TEST(CacheTest, DropsTheLeastRecentlyUsed) {
  constexpr int kCapacity = internal::OperatorCache::kCapacity;
  const auto sized = [](int size) {
    return SerialOf(Config(), {data, {size}});
  };
  Spy::clear_cache();
  const int used = sized(1);
  const int unused = sized(2);
  for (int size = 3; size <= kCapacity + 1; ++size) {
    EXPECT_EQ(sized(1), used);
    sized(size);
  }
  EXPECT_EQ(Spy::cache_size(), kCapacity);
  EXPECT_NE(sized(2), unused);
}

TEST(CacheTest, ARunningOperatorSurvivesItsEviction) {
  const auto evict = [](const SpyKernel& kernel) {
    Spy::clear_cache();
    EXPECT_EQ(dynamic_cast<const TileConfig<0>&>(kernel.config).mode,
              std::string(100, 'x'));
    return Status();
  };
  EXPECT_TRUE(Spy::Call(Handle(), TileConfig<0>(1, std::string(100, 'x')),
                        {kInput, evict})
                  .ok());
}

TEST(CacheTest, ThreadsGetTheirOwnPlansWhileOthersEvictAndClear) {
  constexpr int kPlans = 2 * internal::OperatorCache::kCapacity;
  const auto work = [](int step) {
    for (int i = 0; i < 4 * kPlans; ++i) {
      const int tile = i * step % kPlans;
      const auto compare = [&](const SpyKernel& kernel) {
        EXPECT_EQ(dynamic_cast<const TileConfig<0>&>(kernel.config).tile, tile);
        return Status();
      };
      EXPECT_TRUE(
          Spy::Call(Handle(), TileConfig<0>(tile), {kInput, compare}).ok());
      if (i == step * kPlans / 2) Spy::clear_cache();
    }
  };
  std::vector<std::thread> threads;
  for (int step = 0; step < 8; ++step) threads.emplace_back(work, step);
  for (std::thread& thread : threads) thread.join();
  EXPECT_LE(Spy::cache_size(), internal::OperatorCache::kCapacity);
}

TEST(ConfigTest, TheKernelGetsTheOperatorsOwnClone) {
  TileConfig<0> config(64);
  const StatusOr<Spy> op = Spy::Make(config, {kInput, {}});
  ASSERT_TRUE(op.ok());
  config.tile = 1;
  EXPECT_EQ(dynamic_cast<const TileConfig<0>&>(op->config()).tile, 64);
  const auto compare = [&](const SpyKernel& kernel) {
    return &kernel.config == &op->config() ? Status()
                                           : InvalidArgument("another config");
  };
  EXPECT_TRUE((*op)(Handle(), {kInput, compare}).ok());
}

TEST(ConfigTest, ChoosesTheLowestIndexOrNamesThoseThatExist) {
  EXPECT_THAT(Spy::active_implementation_indices(Device::Type::kCpu),
              ElementsAre(1, 8));
  EXPECT_EQ(Spy::Make(Config(), {kInput, {}})->implementation_index(), 1);
  const Status missing = Spy::Make(Config(10), {kInput, {}}).status();
  EXPECT_EQ(missing.code(), StatusCode::kUnimplemented);
  EXPECT_EQ(missing.message(),
            "spy: `implementation_index` must be one of 1, 8 on cpu, got 10");
  const Tensor elsewhere{data, {1}, DataType::kFloat32, Device::Type::kAscend};
  EXPECT_THAT(Spy::Make(Config(), {elsewhere, {}}).status().message(),
              HasSubstr("no kernel for ascend"));
}

TEST(CloneTest, RejectsAConfigThatLosesItsTypeOrState) {
  struct Sliced : Config {};
  struct NamesAnother final : CloneableConfig<TileConfig<0>> {
    CacheKey CacheFingerprint() const override { return CacheKey(); }
  };
  struct Forgetful final : Config {
    std::unique_ptr<Config> Clone() const override {
      return std::make_unique<Forgetful>();
    }
  } forgetful;
  forgetful.set_implementation_index(8);
  const auto failure = [](const Config& config) {
    return Spy::Call(Handle(), config, {kInput, {}}).message();
  };
  EXPECT_THAT(failure(Sliced()), HasSubstr("must keep its type"));
  EXPECT_THAT(failure(NamesAnother()), HasSubstr("must keep its type"));
  EXPECT_THAT(failure(forgetful), HasSubstr("must keep its state"));
}

TEST(CloneTest, RejectsAHandleThatLosesItsTypeOrState) {
  struct Sliced : Handle {};
  struct Forgetful final : Handle {
    std::unique_ptr<Handle> Clone() const override {
      return std::make_unique<Forgetful>();
    }
  } forgetful;
  forgetful.set_stream(data);
  Spy op = *Spy::Make(Config(), {kInput, {}});
  EXPECT_THAT(op.set_handle(Sliced()).message(),
              HasSubstr("must keep its type"));
  EXPECT_THAT(op.set_handle(forgetful).message(),
              HasSubstr("must keep its state"));
}

TEST(HandleTest, IsBorrowedAndRestoredAfterNestedAndFailedCalls) {
  const Handle* before = &HandleScope::current();
  const NamedHandle outer;
  const Handle inner;
  const auto fail = [&](const SpyKernel&) {
    EXPECT_EQ(&HandleScope::current(), &inner);
    return InvalidArgument("inner");
  };
  const auto nest = [&](const SpyKernel&) {
    EXPECT_EQ(&HandleScope::current(), &outer);
    EXPECT_FALSE(
        Spy::Call(inner, Config(kTritonImplementation), {kInput, {}}).ok());
    EXPECT_EQ(&HandleScope::current(), &outer);
    const Status status = Spy::Call(inner, Config(), {kInput, fail});
    EXPECT_EQ(&HandleScope::current(), &outer);
    return status;
  };
  EXPECT_EQ(Spy::Call(outer, Config(), {kInput, nest}).message(),
            "spy: spy: inner");
  EXPECT_EQ(&HandleScope::current(), before);

  const auto raise = [](const SpyKernel&) -> Status { throw 1; };
  EXPECT_ANY_THROW((void)Spy::Call(outer, Config(), {kInput, raise}));
  EXPECT_EQ(&HandleScope::current(), before);
}

TEST(HandleTest, SetHandleKeepsAClone) {
  Spy op = *Spy::Make(Config(), {kInput, {}});
  {
    NamedHandle handle;
    handle.name = 7;
    handle.set_stream(data);
    ASSERT_TRUE(op.set_handle(handle).ok());
  }
  EXPECT_EQ(op.handle().stream(), data);
  EXPECT_EQ(dynamic_cast<const NamedHandle&>(op.handle()).name, 7);
}

TEST(HandleTest, GivesItsWorkspaceOnlyIfItIsLargeEnough) {
  Handle handle;
  handle.set_workspace(data);
  handle.set_workspace_size_in_bytes(4);
  EXPECT_EQ(*handle.AcquireWorkspace(4), data);
  EXPECT_THAT(handle.AcquireWorkspace(5).status().message(),
              HasSubstr("hold 5 bytes, got 4"));
}

TEST(HandleTest, AWorkspaceThatOverlapsAnArgumentIsRefused) {
  float memory[4];
  const Tensor input{memory + 2, {2}};
  Handle handle;
  handle.set_workspace(memory);
  handle.set_workspace_size_in_bytes(8);
  EXPECT_TRUE(Spy::Call(handle, Config(), {input, nullptr}).ok());
  handle.set_workspace_size_in_bytes(9);
  EXPECT_EQ(Spy::Call(handle, Config(), {input, nullptr}).message(),
            "spy: the handle's workspace must not overlap `input`");
}

}  // namespace
}  // namespace infini::ops
