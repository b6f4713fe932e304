#include "tools/share/report/report.hpp"

#include <algorithm>

#include "schema/model/text.hpp"
#include "tools/diagnose/diagnose.hpp"

namespace cutape::report {

Report::Report(const store::Trace& of, std::string shown_name)
    : trace(of),
      name(std::move(shown_name)),
      findings(diagnose::diagnose(of)),
      gaps(diagnose::blind_spots(of)) {
  const std::string path = " " + shell_line(std::array{trace.path().string()}) + " ";
  for (diagnose::Finding& finding : findings) {
    if (const std::size_t at = finding.next.find(path); at != std::string::npos)
      finding.next.replace(at, path.size(), " " + shell_line(std::array{name}) + " ");
  }
}

bool is_in_conflict(const store::Process& process, const store::LibraryFile& file) {
  const auto family = [](const store::LibraryFile& each) {
    return std::pair(each.name.substr(0, 8), each.major());
  };
  return file.number != 0 && !file.version.empty() &&
         std::ranges::any_of(process.libraries, [&](const store::LibraryFile& other) {
           return other.number != 0 && !other.version.empty() && family(other) == family(file) &&
                  other.version != file.version && other.name != file.name;
         });
}

}  // namespace cutape::report
