#include "platforms/cpu/thread_pool.h"

#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "hwy/cache_control.h"

namespace infini::ops::cpu {
namespace {

// Spins until `done()`, for about as long as the gap between a model's calls.
template <class Done>
bool SpinUntil(Done done) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  do {
    for (int i = 0; i < 32; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

struct alignas(64) ThreadPool::Worker {
  static void* Main(void* self) {
    Worker& worker = *static_cast<Worker*>(self);
    ThreadPool& pool = *worker.pool;
    while (true) {
      if (!SpinUntil([&] { return sem_trywait(&worker.wake) == 0; })) {
        while (sem_wait(&worker.wake) != 0)
          continue;  // A signal interrupted it.
      }
      pool.task_.run(pool.task_.context, worker.member, pool.team_size_);
      pool.unfinished_.fetch_sub(1, std::memory_order_release);
    }
    return nullptr;
  }

  ThreadPool* pool;
  Worker* next;
  int member;
  sem_t wake;
};

bool ThreadPool::AddWorker() {
  auto* worker = new Worker{this, workers_, worker_count_ + 1, {}};
  sem_init(&worker->wake, 0, 0);
  pthread_t thread;
  if (pthread_create(&thread, nullptr, &Worker::Main, worker) != 0) {
    delete worker;
    return false;
  }
  pthread_setname_np(thread, "infiniops");
  pthread_detach(thread);
  workers_ = worker;
  ++worker_count_;
  return true;
}

void ThreadPool::Run(Task task, int team_size) {
  if (busy_.exchange(true, std::memory_order_acquire))
    return task.run(task.context, 0, 1);
  while (worker_count_ + 1 < team_size && AddWorker()) continue;
  task_ = task;
  team_size_ = std::min(team_size, worker_count_ + 1);
  unfinished_.store(team_size_ - 1, std::memory_order_relaxed);
  for (Worker* worker = workers_; worker; worker = worker->next) {
    if (worker->member < team_size_) sem_post(&worker->wake);
  }
  task.run(task.context, 0, team_size_);
  const auto finished = [&] {
    return unfinished_.load(std::memory_order_acquire) == 0;
  };
  if (!SpinUntil(finished)) {
    while (!finished()) std::this_thread::yield();
  }
  busy_.store(false, std::memory_order_release);
}

}  // namespace infini::ops::cpu
