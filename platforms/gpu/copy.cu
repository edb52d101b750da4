#include "platforms/portable/copy.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "platforms/cpu/convert.h"
#include "platforms/gpu/joined_copies.cuh"
#include "platforms/gpu/mapper.cuh"

namespace infini::ops::gpu {
namespace {

// The dtypes whose conversions among their own kind have a kernel each.
constexpr DataTypeSet kTuned = {DataType::kInt32,      DataType::kInt64,
                                DataType::kFloat8E4M3, DataType::kFloat8E5M2,
                                DataType::kFloat16,    DataType::kBFloat16,
                                DataType::kFloat32};

struct Identity {
  template <class V>
  INFINI_OPS_INLINE V operator()(V value) const {
    return value;
  }
};

template <class To, class From>
struct ConvertPacks {
  static constexpr int kSize = std::min(kPackSize<To>, kPackSize<From>);
  static constexpr int kOperands = 2;
  static constexpr int kUnroll = sizeof(To) > sizeof(From) || sizeof(To) == 1
                                     ? 2
                                     : 1;

  static bool Fits(const Piece& piece) {
    return piece.HasPacks<To>(0, kSize) && piece.HasPacks<From>(1, kSize);
  }

  INFINI_OPS_INLINE Pack<From, kSize> Load(const Addresses<2>& at) const {
    return Pack<From, kSize>::Load(at[1]);
  }

  INFINI_OPS_INLINE void Store(const Addresses<2>& at,
                               const Pack<From, kSize>& loaded) const {
    const Pack<From, kSize> pack = loaded.Now();
    Pack<To, kSize>::From([&](int k) {
      return CastTo<To>(pack[k]);
    }).Store(at[0]);
  }
};

// `V` holds every value of the source's dtype.
template <class V>
struct ConvertElements {
  static constexpr int kOperands = 2;
  static constexpr int kUnroll = 1;

  INFINI_OPS_INLINE V Load(const Addresses<2>& at) const {
    return LoadAs<V, kAllDataTypes>(at[1], from);
  }
  INFINI_OPS_INLINE void Store(const Addresses<2>& at, V value) const {
    StoreAs<kAllDataTypes>(value, at[0], to);
  }

  DataType to;
  DataType from;
};

Status ConvertAny(const CopyPlan& plan, const Piece& piece) {
  const auto launch = [&](auto holder) {
    return LaunchTask(plan.device,
                      ConvertElements<decltype(holder)>{plan.to, plan.from},
                      piece);
  };
  if (plan.from == DataType::kFloat64) return launch(double{});
  if (plan.from == DataType::kUInt64) return launch(uint64_t{});
  return IsFloat(plan.from) ? launch(float{}) : launch(int64_t{});
}

Status Convert(const CopyPlan& plan, const Piece& whole) {
  const auto any = [&](const Piece& piece) { return ConvertAny(plan, piece); };
  std::optional<Status> status;
  VisitDataType<kTuned>(plan.to, [&](auto to) {
    VisitDataType<kTuned>(plan.from, [&](auto from) {
      constexpr DataType kTo = decltype(to)::value,
                         kFrom = decltype(from)::value;
      if constexpr (kTo != kFrom && IsFloat(kTo) == IsFloat(kFrom)) {
        using Task = ConvertPacks<Element<kTo>, Element<kFrom>>;
        const auto packs = [&](const Piece& piece) {
          return LaunchTask(plan.device, Task(), piece);
        };
        if (Task::Fits(whole))
          status = InPacksOrElements(whole, Task::kSize, packs, any);
      }
    });
  });
  return status ? *status : any(whole);
}

// The source has the output's dtype, or is one element on the host.
Status MoveBits(const CopyPlan& plan, const Piece& piece) {
  Mapping<Identity, 1> mapping = {};
  if (plan.from_host) {
    int64_t bits = 0;
    cpu::Convert({piece.data[1], 0, plan.from},
                 {reinterpret_cast<char*>(&bits), 0, plan.to}, 1);
    mapping.access[0] = Access::kImmediate;
    mapping.immediates[0] = Constant(bits);
  }
  Status status;
  VisitDataType<kBits>(BitsOf(plan.to), [&](auto dtype) {
    status = Mapper<Element<decltype(dtype)::value>, Identity, 1>(plan.device,
                                                                  mapping)
                 .InAnyLayout(piece);
  });
  return status;
}

}  // namespace

Status RunCopies(Span<CopyJob> jobs) {
  if (jobs.empty()) return {};
  if (AreSideBySide(jobs) && !AreMostlyInPacks(jobs)) {
    Status status;
    VisitDataType<kBits>(BitsOf(jobs[0].plan->to), [&](auto dtype) {
      status = RunJoined<Element<decltype(dtype)::value>>(jobs);
    });
    return status;
  }
  using MovePacks = ConvertPacks<uint4, uint4>;
  TaskLauncher<MovePacks, kCopiesPerLaunch> together(jobs[0].plan->device);
  for (const CopyJob& job : jobs) {
    const CopyPlan& plan = *job.plan;
    const int64_t size = SizeOf(plan.to);
    INFINI_OPS_RETURN_IF_ERROR(ForEachPiece(
        plan.loop, std::array{job.to, job.from}, [&](const Piece& piece) {
          if (plan.from_host) return MoveBits(plan, piece);
          if (plan.to != plan.from) return Convert(plan, piece);
          const Piece packs = piece.InPacksOf(kPackBytes / size);
          const bool joins = jobs.size() > 1 &&
                             piece.axes[0].size * size % kPackBytes == 0 &&
                             MovePacks::Fits(packs);
          return joins ? together.Add({}, packs) : MoveBits(plan, piece);
        }));
  }
  return together.Flush();
}

}  // namespace infini::ops::gpu
