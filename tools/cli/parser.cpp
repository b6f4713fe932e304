#include "tools/cli/parser.hpp"

#include <fmt/core.h>

#include <cctype>

#include "schema/model/error.hpp"
#include "schema/text/strings.hpp"

namespace cutape::cli {
namespace {

using manual::Verb;

// CLI11 takes whatever follows an option as its value, even "--" or the next option.
void refuse_options_as_values(CLI::App& command) {
  const auto check = [](const std::string& text) {
    const bool is_option = text.size() > 1 && text[0] == '-' &&
                           (text[1] == '-' || std::isalpha(static_cast<unsigned char>(text[1])) != 0);
    return is_option
               ? fmt::format("its value is missing before '{0}'; for a file of that name, write ./{0}", text)
               : "";
  };
  for (CLI::Option* option : command.get_options()) {
    if (option->nonpositional() && option->get_expected_max() > 0) option->check(CLI::Validator(check, ""));
  }
}

}  // namespace

Parser::Parser(const char* what_it_is, const char* example)
    : what_it_is_(what_it_is), app_("cutape: " + what_it_is_, "cutape") {
  set_examples(app_, example);
  app_.require_subcommand(0, 1);
}

int Parser::run(std::vector<char*> words) {
  // `cutape help VERB` stands for `cutape VERB --help`.
  std::string help = "--help";
  if (words.size() > 1 && std::string_view(words[1]) == "help") {
    const bool names_verb = words.size() > 2 && words[2][0] != '-' && std::string_view(words[2]) != "help";
    words = names_verb ? std::vector{words[0], words[2], help.data()} : std::vector{words[0], help.data()};
  }
  for (CLI::App* command : app_.get_subcommands({})) refuse_options_as_values(*command);
  try {
    app_.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& success) {
    // CLI11 would answer a verb that it does not know with the help of all verbs.
    if (words.size() > 1 && words[1][0] != '-' && app_.get_subcommands().empty())
      throw BadInput(manual::unknown_word(described(), {words[1]}) + " (see `cutape --help`)");
    return app_.exit(success);
  } catch (const CLI::ParseError& error) {
    const auto verbs = app_.get_subcommands();
    const std::string unknown = manual::unknown_word(described(), {words.begin() + 1, words.end()});
    throw BadInput((unknown.empty() ? error.what() : unknown) + " (see `cutape " +
                   (verbs.empty() ? "" : verbs.front()->get_name() + " ") + "--help`)");
  }
  if (verb_) return verb_();
  std::fputs(app_.help().c_str(), stderr);
  return bad_input;
}

CLI::App& Parser::add_verb(const char* name, const char* description, const char* example,
                           const std::function<int()>& verb) {
  CLI::App& command = *app_.add_subcommand(name, description);
  set_examples(command, example);
  command.callback([this, verb] { choose(verb); });
  return command;
}

void Parser::set_examples(CLI::App& command, const char* example) {
  std::string& lines = examples_[&command];
  for (const std::string& line : split(example, '\n'))
    lines += (lines.empty() ? "  cutape " : "\n  cutape ") + line;
  command.footer("Examples:\n" + lines);
}

Verb Parser::describe(const CLI::App& command) const {
  const bool is_verb = &command != &app_;
  Verb verb{is_verb ? command.get_name() : "",
            is_verb ? command.get_description() : what_it_is_,
            examples_.at(&command),
            {}};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    // CLI11 gives the choices only within the type's name, such as "TEXT:{all,latest}".
    const std::string type = option->get_type_name();
    const std::string choices = contains(type, "{") ? after(type.substr(0, type.find('}')), "{") : "";
    verb.options.push_back({split(option->get_name(false, true), ','),
                            option->get_expected_max() > 0 ? type.substr(0, type.find(':')) : "",
                            split(choices, ','), option->get_description()});
  }
  return verb;
}

std::vector<Verb> Parser::described() const {
  std::vector<Verb> verbs = {describe(app_)};
  for (const CLI::App* command :
       app_.get_subcommands([](const CLI::App* each) { return !each->get_group().empty(); }))
    verbs.push_back(describe(*command));
  return verbs;
}

}  // namespace cutape::cli
