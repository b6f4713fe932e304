// Puts a page together: one file that needs no network.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace cutape::report {

// `body` is the HTML that the script fills in from the data.
std::string page_of(const char* verb, const char* body, const std::string& script,
                    const nlohmann::json& data);

}  // namespace cutape::report
