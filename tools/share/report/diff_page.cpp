#include "tools/share/report/diff_page.hpp"

#include <nlohmann/json.hpp>

#include "tools/share/report/page.hpp"

namespace cutape::report {

// Embedded by the build.
extern const char* const diff_html;
extern const char* const diff_js;

std::string diff_page(const std::string& name, const std::vector<diagnose::Difference>& differences,
                      const divergence::Values& values) {
  using nlohmann::json;
  constexpr std::size_t most_rows = 1000;
  const std::size_t shown = std::min(values.rows.size(), most_rows);
  json data = {{"name", name},
               {"compared", values.compared},
               {"lines", values.damage},
               {"rows", json::array()},
               {"moreRows", values.rows.size() - shown},
               {"differences", json::array()}};
  if (const auto& first = values.divergence) {
    data["divergence"] = {{"cause", first->cause ? name_of(*first->cause) : "cause not known"},
                          {"message", first->message},
                          {"call", call_id(first->call) + "  " + first->function + "  " + first->summary},
                          {"process", first->process},
                          {"source", first->source},
                          {"layer", first->layer.text()},
                          {"evidence", first->evidence},
                          {"next", first->next}};
  }
  for (const divergence::TensorDifference& tensor : values.tensors) data["lines"].push_back(tensor.text());
  for (const auto& [label, course] : std::span(values.rows).first(shown)) {
    data["rows"].push_back({{"label", label}, {"first", std::max(course.first, 1U)}, {"last", course.last}});
    if (course.differs)
      data["rows"].back()["different"] = {std::max(course.first_different, 1U), course.last_different};
  }
  for (const auto& [kind, subject, good, bad] :
       std::span(differences).first(std::min(differences.size(), most_rows)))
    data["differences"].push_back({kind, subject, good, bad});
  return page_of("diff", diff_html, diff_js, data);
}

}  // namespace cutape::report
