// The few operations on ASCII names that C++20 lacks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cutape {

// What follows the first `marker`, or the whole text if there is none.
std::string after(std::string_view text, std::string_view marker);
std::string first_line(std::string_view text);
// Splits the text at each `separator`, and leaves out empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string lower(std::string_view text);
bool contains(std::string_view text, std::string_view part);
// Whether `word` is in the list `words`, in which each word has a space before and after it.
bool is_among(std::string_view word, std::string_view words);

}  // namespace cutape
