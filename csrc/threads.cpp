// Threads last one call. That costs microseconds, survives a fork, and unlike OpenMP cannot clash with the
// runtime that PyTorch brings.
#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "interface.h"

namespace ssrt {

class Tasks {
 public:
  const Index count;
  std::atomic<Index> next{0};
};

bool take(Tasks& tasks, Index& task) {
  task = tasks.next.fetch_add(1, std::memory_order_relaxed);
  return task < tasks.count;
}

void share_out(Index count, int threads, void (*work)(const void*, Tasks&), const void* context) {
  Tasks tasks{count};
  std::vector<std::future<void>> helpers;  // Each waits for its thread when destroyed.
  for (Index helper = 1; helper < std::min<Index>(threads, count); ++helper)
    helpers.push_back(std::async(std::launch::async, [&] { work(context, tasks); }));
  work(context, tasks);
  for (auto& helper : helpers) helper.get();
}

}  // namespace ssrt
