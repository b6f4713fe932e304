#include "schema/text/strings.hpp"

namespace cutape {

std::string after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return std::string(at == std::string_view::npos ? text : text.substr(at + marker.size()));
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; (start = text.find_first_not_of(separator, start)) != std::string_view::npos;)
    start += parts.emplace_back(text.substr(start, text.find(separator, start) - start)).size();
  return parts;
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_among(std::string_view word, std::string_view words) {
  return contains(words, " " + std::string(word) + " ");
}

}  // namespace cutape
