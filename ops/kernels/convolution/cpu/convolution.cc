#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "ops/kernels/convolution/im2col.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::cpu {
namespace {

constexpr int kLast = kAxes - 1, kMiddle = kLast - 1;

// Calls `visit(position, row, count, runs)` for the chunk's runs along the last
// axis. Several `runs` are whole, and neighbours along the middle one.
template <class Visit>
void ForEachRun(const ConvProblem& c, const Im2colChunk& chunk, Visit visit) {
  Place position = Place::At(chunk.first, c.outputs);
  for (int64_t row = 0; row < chunk.count;) {
    const int64_t left = chunk.count - row;
    const int64_t count =
        std::min<int64_t>(c.outputs[kLast] - position.at[kLast], left);
    const int64_t runs =
        count == c.outputs[kLast]
            ? std::min<int64_t>(c.outputs[kMiddle] - position.at[kMiddle],
                                left / count)
            : 1;
    visit(position, row, count, runs);
    position.at[kMiddle] += runs - 1;
    position.Advance(c.outputs, count);
    row += runs * count;
  }
}

// The positions along an axis at which a tap is inside the input.
struct Inside {
  Inside(const ConvProblem& c, const Reach& shift, int axis) {
    const int64_t start = c.starts[axis] + shift.at[axis];
    low = DivideUp(std::max<int64_t>(-start, 0), c.steps[axis]);
    high =
        DivideUp(std::max<int64_t>(c.inputs[axis] - start, 0), c.steps[axis]);
  }

  // Returns the range of them among `count` positions, counted from `first`.
  std::pair<int64_t, int64_t> Among(int64_t first, int64_t count) const {
    return {std::max<int64_t>(low - first, 0), std::min(high - first, count)};
  }

  int64_t low, high;
};

// Runs are short, so this spares them the choices that Convert makes.
template <class T>
void CopyRun(const char* from, int64_t from_stride, char* to, int64_t to_stride,
             int64_t count) {
  if (from_stride == sizeof(T) && to_stride == sizeof(T))
    return void(std::memcpy(to, from, count * sizeof(T)));
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    WriteAt(to + i * to_stride, ReadAt<T>(from + i * from_stride));
}

// Writes what one tap meets at each position.
template <class T>
void Im2colTap(const ConvProblem& c, const Im2colChunk& chunk, int64_t group,
               int64_t tap) {
  const Reach shift = c.ShiftOf(Place::At(tap, c.taps));
  const char* const input =
      c.input.Of(chunk.first_group + group) + shift.offset;
  T* const line = reinterpret_cast<T*>(chunk.windows.At(group, 0, tap));
  const Inside down(c, shift, kMiddle), across(c, shift, kLast);
  const int64_t run_stride = c.steps[kMiddle] * c.input.strides[kMiddle];
  const int64_t stride = c.steps[kLast] * c.input.strides[kLast];
  std::fill_n(line, chunk.count, 0);
  ForEachRun(
      c, chunk,
      [&](const Place& position, int64_t row, int64_t count, int64_t runs) {
        const Reach window = c.WindowOf(position);
        const auto [top, bottom] = down.Among(position.at[kMiddle], runs);
        const auto [begin, end] = across.Among(position.at[kLast], count);
        if (begin >= end || !c.IsInside(window, shift, 0)) return;
        for (int64_t run = top; run < bottom; ++run) {
          CopyRun<T>(input + window.offset + run * run_stride + begin * stride,
                     stride,
                     reinterpret_cast<char*>(line + row + run * count + begin),
                     sizeof(T), end - begin);
        }
      });
}

template <class T>
void PlaceFilter(const ConvProblem& c, const Im2colChunk& chunk, int64_t group,
                 int64_t filter) {
  char* const out = c.out.Of(chunk.first_group + group, filter);
  ForEachRun(
      c, chunk,
      [&](const Place& position, int64_t row, int64_t count, int64_t runs) {
        char* const first = out + c.out.OffsetOf(position);
        for (int64_t run = 0; run < runs; ++run) {
          CopyRun<T>(chunk.results.At(group, row + run * count, filter),
                     sizeof(T), first + run * c.out.strides[kMiddle],
                     c.out.strides[kLast], count);
        }
      });
}

// Calls `work(bits, group, line)` for `lines` of each group, where `bits` is an
// integer of the elements' size.
template <class Work>
Status ForEachLine(const ConvProblem& c, const Im2colChunk& chunk,
                   int64_t lines, Work work) {
  VisitDataType<kBits>(BitsOf(c.dtype), [&](auto dtype) {
    ParallelFor(
        chunk.groups * lines, chunk.count, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i)
            work(ElementType<dtype(), void, void>(), i / lines, i % lines);
        });
  });
  return {};
}

Status Im2col(const ConvProblem& c, const Im2colChunk& chunk) {
  return ForEachLine(c, chunk, c.depth(),
                     [&](auto bits, int64_t group, int64_t tap) {
                       Im2colTap<decltype(bits)>(c, chunk, group, tap);
                     });
}

Status PlaceResults(const ConvProblem& c, const Im2colChunk& chunk) {
  return ForEachLine(c, chunk, c.filters,
                     [&](auto bits, int64_t group, int64_t filter) {
                       PlaceFilter<decltype(bits)>(c, chunk, group, filter);
                     });
}

Status RunIm2col(const ConvProblem& c) {
  static constexpr Im2colGemm::Backend kBackend = {
      /*chunk_bytes=*/4 << 20,
      /*row_unit=*/1,
      /*has_row_major_results=*/false,
      RunCopies,
      Im2col,
      GemmKernels,
      PlaceResults};
  const Im2colGemm im2col_gemm(c, kBackend);
  Scratch scratch(Scratch::kOfCall);
  char* const memory = scratch.Reserve(im2col_gemm.bytes());
  return memory ? im2col_gemm.Run(memory) : OutOfMemory(im2col_gemm.bytes());
}

}  // namespace

KernelTable<ConvProblem> ConvKernels() {
  static constexpr KernelEntry<ConvProblem> kKernels[] = {
      {"im2col", kAnyVariant, AnyProblem, NoWorkspace, RunIm2col,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::cpu
