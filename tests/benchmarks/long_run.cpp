// long_run CALLS: repeats all the cycles until it has made that many calls, then prints how many it made and
// its peak memory in bytes. long_run.py runs it with and without the shim.

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "tests/benchmarks/caller.hpp"

namespace {

// Not getrusage, whose peak includes the memory of the parent before exec.
long peak_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  long kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

}  // namespace

int main(int count, char** arguments) {
  using namespace cutape::benchmarks;
  const long wanted = count == 2 ? std::strtol(arguments[1], nullptr, 10) : 0;
  if (wanted <= 0) {
    std::cerr << "usage: long_run CALLS\n";
    return 2;
  }
  Caller caller;
  long made = 0;
  while (made < wanted) {
    for (const Cycle& cycle : cycles) {
      (caller.*cycle.run)();
      made += cycle.calls;
    }
  }
  std::cout << made << ' ' << peak_bytes() << '\n' << std::flush;
  // At a normal exit the shim would fold the journal, which is to be measured first.
  std::_Exit(0);
}
