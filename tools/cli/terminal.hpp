// What a stream can show. A pipe or a file gets plain text, whole.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace cutape::cli {

// 0 unless it is a terminal.
std::size_t terminal_width(std::FILE* stream);

// Both give the text back as it is unless the stream is a terminal that takes colour.
std::string bold(std::string text, std::FILE* stream);
// Colours its first word, if that is a severity, a verdict or a status.
std::string with_tone(std::string text, std::FILE* stream);

}  // namespace cutape::cli
