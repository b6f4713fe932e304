// Registers fork handlers from its constructor, which runs before that of a preloaded library.

#include <pthread.h>
#include <unistd.h>

extern "C" {
void (*early_fork_handler)() = nullptr;
}

namespace {

void handle() {
  if (early_fork_handler != nullptr) early_fork_handler();
}

// The alarm ends a child that would otherwise hang for good.
void handle_in_child() {
  alarm(20);
  handle();
}

const int registered = pthread_atfork(handle, handle, handle_in_child);

}  // namespace
