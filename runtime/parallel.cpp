#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <sched.h>
#include <thread>
#include <vector>

namespace ptxgen::runtime {

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

void for_each_index(std::size_t count, int jobs, const std::function<void(std::size_t)>& task) {
  // Indices are taken in order, so when a task fails, every earlier one has been taken and will run to its end.
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        errors[index] = std::current_exception();
        next = count;
      }
    }
  };

  const std::size_t wanted = std::min<std::size_t>(jobs, count);
  std::vector<std::thread> threads;
  threads.reserve(wanted);
  while (threads.size() + 1 < wanted) {
    try {
      threads.emplace_back(work);
    } catch (const std::exception&) {
      break;  // The system allows no more, and fewer will do.
    }
  }
  work();
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace ptxgen::runtime
