#include "replay/worker/worker.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "replay/worker/protocol.hpp"

namespace cutape::replay {

int serve() {
  // A hung call must not outlive the command, and an expected crash needs no core file.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  std::optional<Executor> executor;
  while (const auto order = receive_order(worker_socket)) {
    if (!executor) executor.emplace(order->paths);
    const Trial trial = executor->run(order->request, [](Stage stage, const Trial& so_far) {
      send(worker_socket, Report{stage, so_far});
    });
    send(worker_socket, Report{Stage::running, trial});
  }
  return 0;
}

}  // namespace cutape::replay
