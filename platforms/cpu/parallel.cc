// Two pools that spin in turn slow each other, so where the process has an
// OpenMP runtime, as it does with PyTorch, kernels run on that runtime's
// threads. We link none: without one, and after a fork, our own pool serves.

#include "platforms/cpu/parallel.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "infini/ops/threads.h"
#include "platforms/cpu/float_mode.h"

namespace infini::ops {
namespace cpu {
namespace {

constexpr int kMaxThreads = 4096;

// The entry points that the GNU, LLVM and Intel runtimes all have.
struct OpenMp {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags);
  int (*max_threads)();
  int (*team_size)();
  int (*member)();
  int (*pause)(int kind);  // May be null.
};

std::atomic<const OpenMp*> found_openmp = nullptr;
std::atomic<ThreadPool*> own_pool = nullptr;
std::atomic<int> chosen_threads = 0;

// Whether the fork came before this library was loaded.
bool ForkedWithoutExec() {
  constexpr unsigned kForkNoExec = 0x40;  // Linux's PF_FORKNOEXEC.
  char line[512] = {};
  if (std::FILE* file = std::fopen("/proc/self/stat", "re")) {
    if (!std::fgets(line, sizeof(line), file)) line[0] = '\0';
    std::fclose(file);
  }
  const char* after_name = std::strrchr(line, ')');
  unsigned flags = 0;
  if (after_name)
    std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
  return flags & kForkNoExec;
}

// A child has none of its parent's threads, and GNU OpenMP would wait for them.
bool forked = ForkedWithoutExec();

std::atomic<bool> used_openmp = false;

// Ends the OpenMP threads that our calls may have started, so that the child's
// own use of OpenMP does not hang.
void BeforeFork() {
  constexpr int kPauseSoft = 1;
  if (used_openmp && !forked && found_openmp.load()->pause)
    found_openmp.load()->pause(kPauseSoft);
}

[[maybe_unused]] const int kForkHandler =
    pthread_atfork(BeforeFork, nullptr, [] {
      forked = true;
      own_pool = nullptr;
    });

template <class Function>
bool Find(const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

int DefaultThreads() {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  if (const int count = variable ? std::atoi(variable) : 0; count > 0) {
    return std::min(count, kMaxThreads);
  }
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0)
    return CPU_COUNT(&cores);
  return std::max(1u, std::thread::hardware_concurrency());
}

ThreadPool& OwnPool() {
  ThreadPool* pool = own_pool;
  if (pool) return *pool;
  auto* made = new ThreadPool;
  if (own_pool.compare_exchange_strong(pool, made)) return *made;
  delete made;
  return *pool;
}

}  // namespace

void LookForOpenMp() {
  OpenMp api;
  if (!found_openmp && Find("GOMP_parallel", api.parallel) &&
      Find("omp_get_max_threads", api.max_threads) &&
      Find("omp_get_num_threads", api.team_size) &&
      Find("omp_get_thread_num", api.member)) {
    Find("omp_pause_resource_all", api.pause);
    static const OpenMp kFound = api;
    found_openmp = &kFound;
  }
}

int TeamSize() {
  if (const int chosen = chosen_threads) return chosen;
  if (const OpenMp* openmp = found_openmp) return openmp->max_threads();
  static const int default_threads = DefaultThreads();
  return default_threads;
}

void RunOnTeam(Task task) {
  // Any thread that this starts inherits the mode, and our pool's keep it.
  const DefaultFloatMode mode;
  const OpenMp* openmp = found_openmp;
  const int threads = TeamSize();
  if (threads == 1) return task.run(task.context, 0, 1);
  // GNU OpenMP ends and starts threads whenever a team's size changes.
  if (!openmp || forked || threads != openmp->max_threads())
    return OwnPool().Run(task, threads);
  used_openmp.store(true, std::memory_order_relaxed);
  openmp->parallel(
      [](void* data) {
        const auto& [context, run] = *static_cast<const Task*>(data);
        const OpenMp& api = *found_openmp;
        const DefaultFloatMode member_mode;
        run(context, api.member(), api.team_size());
      },
      &task, threads, 0);
}

}  // namespace cpu

Status set_num_threads(int count) {
  if (count < 1 || count > cpu::kMaxThreads) {
    return InvalidArgument("set_num_threads: `count` must be from 1 to ",
                           cpu::kMaxThreads, ", got ", count);
  }
  cpu::chosen_threads = count;
  return {};
}

int get_num_threads() {
  cpu::LookForOpenMp();
  return cpu::TeamSize();
}

}  // namespace infini::ops
