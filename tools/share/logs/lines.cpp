#include "tools/share/logs/lines.hpp"

#include <algorithm>
#include <array>

#include "schema/store/gzip_reader.hpp"

namespace cutape::logs {
namespace {

constexpr unsigned block_bytes = 1 << 18;

// For UTF-16, which byte of each pair is the low one; otherwise -1. Logs are ASCII, so the other is mostly 0.
int low_byte_of(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return 0;
  if (start.starts_with("\xfe\xff")) return 1;
  start = start.substr(0, 512);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t at = 0; at < start.size(); ++at) zeros.at(at % 2) += start[at] == '\0' ? 1 : 0;
  if (std::max(zeros[0], zeros[1]) <= start.size() / 4 || std::min(zeros[0], zeros[1]) > start.size() / 16)
    return -1;
  return zeros[1] > zeros[0] ? 0 : 1;
}

std::string_view narrowed(std::string& block, std::size_t size, int low) {
  for (std::size_t at = 0; at + 1 < size; at += 2) {
    const char letter = block[at + low];
    block[at / 2] = block[at + 1 - low] != 0 ? '?' : letter == '\xa0' ? ' ' : letter;
  }
  return {block.data(), size / 2};
}

class Splitter {
 public:
  explicit Splitter(const LineVisitor& visit) : visit_(visit) {}

  void add(std::string_view text) {
    const bool has_returns = text.find('\r') != std::string_view::npos;
    while (!text.empty()) {
      const std::size_t end = has_returns ? std::ranges::find_if(text, is_ending) - text.begin()
                                          : std::min(text.find('\n'), text.size());
      const bool is_ended = end < text.size();
      if (!is_ended || !started_.empty())
        started_.append(text.substr(0, std::min(end, most_line_bytes - started_.size())));
      if (!is_ended) return;
      pass(started_.empty() ? text.substr(0, end) : started_, started_.size() < most_line_bytes);
      started_.clear();
      text.remove_prefix(end + 1);
    }
  }

  void finish() { pass(started_, false); }

 private:
  static bool is_ending(char letter) { return letter == '\n' || letter == '\r'; }

  // Without a terminal's colours, and with a browser's spaces made plain.
  void pass(std::string_view line, bool is_whole) {
    if (line.empty()) return;
    if (line.find('\x1b') == std::string_view::npos && line.find('\xc2') == std::string_view::npos)
      return visit_(line, is_whole);
    plain_.clear();
    for (std::size_t at = 0; at < line.size(); ++at) {
      if (line.substr(at, 2) == "\x1b[") {
        at = std::min(line.find_first_not_of("0123456789;", at + 2), line.size());
      } else if (line.substr(at, 2) == "\xc2\xa0") {
        plain_ += ' ';
        ++at;
      } else {
        plain_ += line[at];
      }
    }
    visit_(plain_, is_whole);
  }

  const LineVisitor& visit_;
  std::string started_;
  std::string plain_;
};

}  // namespace

std::string read_lines(const std::string& path, const LineVisitor& visit) {
  store::GzipReader file(path);
  Splitter splitter(visit);
  std::string block(block_bytes, '\0');
  int low = -1;
  std::size_t size = 0;
  for (bool is_first = true; (size = file.read(block)) > 0; is_first = false) {
    const std::string_view bytes(block.data(), size);
    if (is_first) low = low_byte_of(bytes);
    splitter.add(low < 0 ? bytes : narrowed(block, size, low));
  }
  splitter.finish();
  return file.damage();
}

}  // namespace cutape::logs
