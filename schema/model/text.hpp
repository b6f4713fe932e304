// Values and quantities as people read and type them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "schema/model/value.hpp"

namespace cutape {

// A leaf's value, or a tree's type.
std::string to_text(const Value& value);

std::string_view kind_name(Kind kind);
std::optional<Kind> kind_named(std::string_view name);
std::string_view space_name(Space space);

// What follows the first `marker`, or the whole text if there is none.
std::string after(std::string_view text, std::string_view marker);
// Without empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string lower(std::string_view text);
bool contains(std::string_view text, std::string_view part);
// `words` has a space before and after each.
bool is_among(std::string_view word, std::string_view words);

// The text with each byte that is not UTF-8 written as \xNN.
std::string valid_utf8(std::string_view text);

// Likewise each control character, so that it is one line and does nothing to a terminal.
std::string printable(std::string_view text);

// With `escape` before each character of `special`.
std::string escaped(std::string_view text, std::string_view special, char escape);

// Words as they would be typed to a shell.
std::string shell_line(std::span<const std::string> words);

// "[128,64,56,56]"
std::string shape_text(std::span<const std::int64_t> numbers);

// "1,305"
std::string count_text(std::int64_t count);
// "1 call", "1,305 calls"
std::string counted(std::int64_t count, std::string_view noun);

// "9.19.0", of what cudnnGetVersion or cublasLtGetVersion returns.
std::string version_text(std::uint64_t number);

// "3.4 GB", in powers of 1000.
std::string size_text(std::uint64_t bytes);

// "48M", "1.5 GB", "512KiB" or plain bytes. A bare letter or "MB" is a power of 1000, "MiB" one of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace cutape
