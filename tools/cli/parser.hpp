// Reads a command line of verbs, and describes them for the manual.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "tools/manual/manual.hpp"

namespace cutape::cli {

class Parser {
 public:
  // Returns the verb's exit code. Throws BadInput for a command line that it cannot read.
  int run(std::vector<char*> words);

 protected:
  // An example has a command line on each of its lines, without the word "cutape".
  Parser(const char* what_it_is, const char* example);

  CLI::App& app() { return app_; }
  CLI::App& add_verb(const char* name, const char* description, const char* example,
                     const std::function<int()>& verb);
  // `run` calls the verb once the whole line has been read.
  void choose(std::function<int()> verb) { verb_ = std::move(verb); }
  // The command itself comes first.
  [[nodiscard]] std::vector<manual::Verb> described() const;

 private:
  void set_examples(CLI::App& command, const char* example);
  [[nodiscard]] manual::Verb describe(const CLI::App& command) const;

  std::string what_it_is_;
  CLI::App app_;
  std::map<const CLI::App*, std::string> examples_;
  std::function<int()> verb_;
};

}  // namespace cutape::cli
