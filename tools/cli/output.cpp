#include "tools/cli/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <utility>

#include "schema/model/text.hpp"

namespace cutape::cli {

void print(std::string_view line, std::FILE* stream) {
  std::string safe = printable(line);
  safe.erase(safe.find_last_not_of(' ') + 1);
  std::fputs((safe + "\n").c_str(), stream);
}

void tell(std::string_view line) {
  std::fflush(stdout);
  print(fmt::format("cutape: {}", line), stderr);
}

void print_field(std::string_view label, std::string_view text, std::FILE* stream) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!line.empty()) print(fmt::format("  {:<11} {}", std::exchange(label, ""), line), stream);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

void print_table(const std::vector<std::string>& headings,
                 const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::string> titles;
  std::vector<std::size_t> widths;
  for (const std::string& heading : headings) {
    titles.push_back(after(heading, ">"));
    widths.push_back(titles.back().size());
    for (const auto& row : rows) widths.back() = std::max(widths.back(), row.at(titles.size() - 1).size());
  }
  const auto print_row = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      const std::string padding(widths[column] - cells[column].size(), ' ');
      line.append(headings[column].starts_with('>') ? padding + cells[column] : cells[column] + padding)
          .append("  ");
    }
    print(line);
  };
  print_row(titles);
  for (const auto& row : rows) print_row(row);
}

void show_progress(std::string_view line) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "{:72.72}\r", line);
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds >= 1e9) return fmt::format("{:.2f} s", nanoseconds / 1e9);
  return nanoseconds >= 1e6 ? fmt::format("{:.2f} ms", nanoseconds / 1e6)
                            : fmt::format("{:.1f} us", nanoseconds / 1e3);
}

std::string time_text(std::int64_t nanoseconds) {
  const std::time_t seconds = nanoseconds / 1'000'000'000;
  std::tm local{};
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", localtime_r(&seconds, &local));
  return fmt::format("{}.{:06}", text.data(), nanoseconds % 1'000'000'000 / 1000);
}

std::string command_text(std::vector<std::string> words) {
  words.insert(words.begin(), "cutape");
  return shell_line(words);
}

}  // namespace cutape::cli
