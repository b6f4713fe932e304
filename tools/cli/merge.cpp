#include "schema/model/error.hpp"
#include "tools/cli/contents.hpp"
#include "tools/cli/verbs.hpp"

namespace cutape::cli {

int merge(const MergeOptions& options) {
  store::merge(std::vector<std::filesystem::path>(options.inputs.begin(), options.inputs.end()),
               options.output);
  print_contents(store::Trace(options.output), options.json);
  return done;
}

}  // namespace cutape::cli
