#include "replay/worker/worker.hpp"
int cutape::replay::serve() {
  return 0;
}
