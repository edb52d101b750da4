// What the CPU's grouped GEMMs share: their cut into tasks, and their epilogue.

// No include guard: it is read once per instruction set.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/cpu/tasks.h"
#include "platforms/cpu/transform-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int64_t kMostRows = 128;
// Whole tiles, and whole groups of lines.
constexpr int64_t kMostColumns = 384;

// Some rows of one expert.
struct Job {
  int64_t expert;
  int64_t count;
  int64_t rows[kMostRows];
};

// Calls `visit(job, expert, place, row)` for each row, and returns how many
// jobs there are. Neighbouring blocks of one expert share a job.
template <class Visit>
int64_t ForEachRow(const RowMap& row_map, Visit visit) {
  int64_t jobs = 0, place = 0, last_expert = -1;
  const int64_t slots = row_map.UsedSlots();
  for (int64_t slot = 0; slot < slots; ++slot) {
    const int64_t expert = row_map.ExpertOf(slot / row_map.block_size);
    const int64_t row = row_map.RowOf(slot);
    if (expert < 0 || row < 0) continue;
    if (expert != last_expert || place == kMostRows) {
      ++jobs;
      place = 0;
      last_expert = expert;
    }
    visit(jobs - 1, expert, place++, row);
  }
  return jobs;
}

StatusOr<Span<Job>> JobsOf(const RowMap& row_map, Scratch& scratch) {
  const int64_t count = ForEachRow(row_map, [](auto...) {});
  const int64_t bytes = count * sizeof(Job);
  Job* const jobs = reinterpret_cast<Job*>(scratch.Reserve(bytes));
  if (!jobs) return OutOfMemory(bytes);
  ForEachRow(row_map,
             [&](int64_t job, int64_t expert, int64_t place, int64_t row) {
               jobs[job].expert = expert;
               jobs[job].count = place + 1;
               jobs[job].rows[place] = row;
             });
  return Span<Job>(jobs, count);
}

// Calls `Task(p, arena).Run(job, left, columns)` for every job and each range
// of at most `width` columns.
template <class Task>
Status RunJobs(const GroupedGemm& p, int64_t width) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  Scratch scratch(Scratch::kOfCall);
  INFINI_OPS_ASSIGN_OR_RETURN(jobs, JobsOf(p.row_map, scratch));
  const int64_t ranges = DivideUp(p.n, width);
  Arena sizes;
  Task(p, sizes);
  return RunTasks(jobs.size() * ranges,
                  1.0 * p.row_map.rows * p.n * (p.k / 4 + 1), sizes.bytes(),
                  [&](int64_t task, Arena arena) HWY_ATTR {
                    const int64_t left = task % ranges * width;
                    Task(p, arena).Run(jobs[task / ranges], left,
                                       std::min(width, p.n - left));
                  });
}

// Writes `count` columns from `left`, of an expert's rows, from their dot
// products.
class Epilogue {
 public:
  HWY_NOINLINE Epilogue(const GroupedGemm& p, int64_t expert, int64_t left,
                        int64_t count)
      : p_(p), left_(left), count_(count) {
    ReadOr(p.column_factors, 1, factors_);
    ReadOr(p.BiasOf(expert), -0.0f, bias_);
  }

  HWY_NOINLINE void Write(int64_t row, const float* sums) const {
    using Floats = Vector<float>;
    float results[kMostColumns];
    const auto own = Splat<Floats>(p_.FactorOf(row));
    const auto of_bias = p_.scales_bias ? own : Splat<Floats>(1);
    Transform([&](Floats sum, Floats factor, Floats addend)
                  HWY_ATTR { return sum * own * factor + addend * of_bias; },
              count_, Stores::kCached, results, sums, factors_, bias_);
    Convert(ViewOf(results), p_.out[row].From(left_), count_);
  }

 private:
  void ReadOr(View1D view, float otherwise, float* to) const {
    view.data ? Convert(view.From(left_), ViewOf(to), count_)
              : void(std::fill_n(to, count_, otherwise));
  }

  const GroupedGemm& p_;
  int64_t left_, count_;
  float factors_[kMostColumns], bias_[kMostColumns];
};

INFINI_OPS_END_KERNEL
