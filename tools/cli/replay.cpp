#include "tools/cli/verbs.hpp"
namespace cutape::cli {
int replay(const ReplayOptions&) {
  return 3;
}
int coverage(bool) {
  return 3;
}
}  // namespace cutape::cli
