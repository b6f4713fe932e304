// Loads libraries and calls into them as its arguments say, and prints what it gets.
//
// The arguments are pairs of a verb and an operand. A verb acts on the library that was opened last, or
// picked with `use`.

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace {

using GetVersion = int (*)(void*, int*);

void print_version(void* function) {
  int version = 0;
  if (function != nullptr) reinterpret_cast<GetVersion>(function)(nullptr, &version);
  std::printf("%d\n", version);
}

void print_file_of(void* function) {
  Dl_info info{};
  dladdr(function, &info);
  std::printf("%s:%s\n", std::strrchr(info.dli_fname, '/') + 1, info.dli_sname);
}

int open_flags(std::string_view verb) {
  if (verb == "local") return RTLD_NOW;
  if (verb == "lazy") return RTLD_LAZY;
  if (verb == "global") return RTLD_NOW | RTLD_GLOBAL;
  return verb == "deep" ? RTLD_NOW | RTLD_DEEPBIND : 0;
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<void*> opened;
  void* library = nullptr;
  void* kept = nullptr;
  for (int at = 1; at + 1 < count; at += 2) {
    const std::string_view verb = arguments[at];
    const char* operand = arguments[at + 1];
    if (const int flags = open_flags(verb)) {
      opened.push_back(library = dlopen(operand, flags));
      if (library == nullptr) std::puts("refused");
    } else if (verb == "use") {
      library = opened.at(std::stoul(operand));
    } else if (verb == "close") {
      dlclose(opened.at(std::stoul(operand)));
    } else if (verb == "loaded") {
      std::puts(dlopen(operand, RTLD_LAZY | RTLD_NOLOAD) != nullptr ? "loaded" : "unloaded");
    } else if (verb == "run") {
      std::printf("%d\n", reinterpret_cast<int (*)()>(dlsym(library, operand))());
    } else if (verb == "call") {
      print_version(dlsym(library, operand));
    } else if (verb == "default") {
      print_version(dlsym(RTLD_DEFAULT, operand));
    } else if (verb == "next") {
      print_version(dlsym(RTLD_NEXT, operand));
    } else if (verb == "keep") {
      kept = dlsym(library, operand);
    } else if (verb == "run-kept") {
      std::printf("%d\n", reinterpret_cast<int (*)()>(kept)());
    } else if (verb == "dladdr") {
      print_file_of(dlsym(library, operand));
    } else if (verb == "dlerror") {
      const char* error = dlerror();
      std::puts(error != nullptr && std::strstr(error, operand) != nullptr ? "error" : "no-error");
    } else {
      return 93;
    }
    std::fflush(stdout);
  }
}
