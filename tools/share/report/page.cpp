#include "tools/share/report/page.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace cutape::report {

// Embedded by the build.
extern const char* const frame_html;
extern const char* const page_css;
extern const char* const elements_js;

std::string page_of(const char* verb, const char* body, const std::string& script,
                    const nlohmann::json& data) {
  std::string text;
  // Inside a script, only "<" can start anything that HTML heeds.
  for (const char letter : data.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace))
    letter == '<' ? text += "\\u003c" : text += letter;
  return fmt::format(fmt::runtime(frame_html), fmt::arg("verb", verb), fmt::arg("body", body),
                     fmt::arg("style", page_css), fmt::arg("data", text),
                     fmt::arg("script", std::string(elements_js) + script));
}

}  // namespace cutape::report
