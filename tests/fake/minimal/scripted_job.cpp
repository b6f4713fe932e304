// A job that does what its arguments say, one step after another, with the stand-in library.
//
// A step is NAME or NAME=NUMBER. `inside` runs the next step from within a library call. After `fork` the
// child runs the steps up to `end`, and the parent those after it. `exec` runs the rest in a new program.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/fake/minimal/minimal_cublas.hpp"

namespace {

using minimal::scale;

char** next_step = nullptr;
void run_step();

// Calls are told apart by `n`, which is their number here. No two are alike.
void distinct_calls(int count, int status) {
  static std::atomic<int> made{0};
  for (int call = 0; call < count; ++call) scale(2, status, ++made);
}

// Seven calls: some repeated, some new, one that fails.
void mixed_round() {
  void* handle = nullptr;
  cublasCreate_v2(&handle);
  for (int call = 0; call < 3; ++call) scale(1, minimal::success, 1, handle);
  cublasDestroy_v2(handle);
  distinct_calls(1, minimal::success);
  scale(3, minimal::not_supported);
}

void in_threads(int count, int rounds) {
  std::barrier together(count);
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < rounds; ++round) mixed_round();
      together.arrive_and_wait();
    });
  }
}

void wait_for(pid_t child) {
  int status = -1;
  if (waitpid(child, &status, 0) != child || status != 0) _exit(90);
}

void fork_steps(pid_t child) {
  if (child == 0) return;
  wait_for(child);
  while (std::string_view(*next_step++) != "end") {
  }
}

// Each child makes one round of calls. The parent's other threads make `cublasSscal_v2` calls meanwhile.
void fork_while_busy(int children) {
  const auto keep_busy = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) distinct_calls(1, minimal::success);
  };
  const std::jthread first(keep_busy);
  const std::jthread second(keep_busy);
  for (int made = 0; made < children; ++made) {
    const pid_t child = fork();
    if (child == 0) {
      mixed_round();
      _exit(0);
    }
    wait_for(child);
  }
}

// How many calls have passed each point. It lies in the file "progress", which outlives a kill.
struct Progress {
  std::atomic<long> started;
  std::atomic<long> entered;
  std::atomic<long> left;
  std::atomic<long> finished;
};
Progress* progress = nullptr;

void call_until_killed(int thread_count) {
  const int file = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, sizeof(Progress)) != 0) _exit(91);
  progress =
      static_cast<Progress*>(mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  cublasSetLoggerCallback([](const char*) {
    ++progress->entered;
    for (int spin = 0; spin < 300; ++spin) asm volatile("");
    ++progress->left;
  });
  std::puts("ready");
  std::vector<std::jthread> threads(thread_count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (unsigned call = 0;; ++call) {
        ++progress->started;
        if (call % 64 == 0)
          distinct_calls(1, call % 1024 == 0 ? minimal::not_supported : minimal::success);
        else
          scale();
        ++progress->finished;
      }
    });
  }
}

// Prints each signal's number as it arrives. Real-time signals queue, so a double delivery shows.
void print_signals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  std::printf("ready %d\n", getpid());
  for (int signal = 0; signal != SIGTERM;) {
    signal = sigwaitinfo(&all, nullptr);
    if (signal > 0) std::printf("%d\n", signal);
  }
}

void pause_for_line() {
  std::printf("ready %d\n", getpid());
  for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1;) {
  }
}

void run_inside_call() {
  cublasSetLoggerCallback([](const char*) {
    cublasSetLoggerCallback(nullptr);
    run_step();
  });
  scale(42);
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity): a flat list of the steps.
void run_step() {
  const std::string_view step = *next_step++;
  const std::string_view name = step.substr(0, step.find('='));
  const int number = name == step ? 1 : std::atoi(&step[name.size() + 1]);
  if (name == "repeat") {
    for (int call = 0; call < number; ++call) scale();
  } else if (name == "distinct") {
    distinct_calls(number, minimal::success);
  } else if (name == "fail") {
    distinct_calls(number, minimal::execution_failed);
  } else if (name == "probe") {
    distinct_calls(number, minimal::not_supported);
  } else if (name == "threads") {
    in_threads(8, number);
  } else if (name == "threads-then-kill") {
    in_threads(8, number);
    std::raise(SIGKILL);
  } else if (name == "crowd") {
    in_threads(number, 1);
  } else if (name == "brief-threads") {
    for (int made = 0; made < number; ++made) in_threads(4, 1);
  } else if (name == "until-killed") {
    call_until_killed(number);
  } else if (name == "inside") {
    run_inside_call();
  } else if (name == "fork") {
    fork_steps(fork());
  } else if (name == "bare-fork") {
    fork_steps(static_cast<pid_t>(syscall(SYS_fork)));
  } else if (name == "fork-while-busy") {
    fork_while_busy(number);
  } else if (name == "exec") {
    execv("/proc/self/exe", next_step - 1);
  } else if (name == "end") {
    std::exit(0);
  } else if (name == "exit") {
    std::exit(number);
  } else if (name == "_exit") {
    _exit(number);
  } else if (name == "abort") {
    std::abort();
  } else if (name == "fault") {
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  } else if (name == "raise") {
    std::raise(number);
  } else if (name == "pause") {
    pause_for_line();
  } else if (name == "signals") {
    print_signals();
  } else if (name == "chdir") {
    if (chdir("/") != 0) _exit(92);
  } else {
    _exit(93);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (next_step = arguments + 1; *next_step != nullptr;) run_step();
  std::puts("done");
}
