#include "tools/diagnose/damage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/model/text.hpp"

namespace cutape::diagnose {

std::optional<problem::Tensor> tensor_of(const Captured& captured, const std::string& key) {
  const std::vector<problem::Tensor> tensors = captured.recording.capture.tensors(*captured.call);
  const auto found = std::ranges::find(tensors, key, &problem::Tensor::key);
  return found != tensors.end() ? std::optional(*found) : std::nullopt;
}

std::string names_text(const Captured& captured, const std::vector<problem::DamagedTensor>& damaged) {
  std::string text;
  for (const problem::DamagedTensor& each : damaged) {
    const auto tensor = tensor_of(captured, each.key);
    text += (text.empty()               ? ""
             : &each == &damaged.back() ? " and "
                                        : ", ") +
            (tensor ? tensor->name : each.key);
  }
  return text;
}

std::vector<std::string> damage_lines(const Captured& captured,
                                      const std::vector<problem::DamagedTensor>& damaged) {
  std::vector<std::string> lines;
  for (const auto& [key, damage] : damaged) {
    const auto tensor = tensor_of(captured, key);
    if (!tensor)
      lines.push_back(fmt::format("{} is {}", key, damage.nans > 0 ? "NaN" : "Inf"));
    else if (damage.count() == 0)
      lines.push_back(tensor->name + " held NaN or Inf, and was overwritten before they could be counted");
    else
      lines.push_back(fmt::format("{} has {} in {}, first at {}", tensor->name, damage.text(),
                                  counted(tensor->layout.count(), "element"),
                                  shape_text(tensor->packing().index_at(damage.first))));
  }
  return lines;
}

bool may_not_have_read(const Captured& captured) {
  return std::ranges::all_of(captured.recording.capture.damaged_inputs,
                             [&](const problem::DamagedTensor& each) {
                               const auto tensor = tensor_of(captured, each.key);
                               return tensor && tensor->partial;
                             });
}

}  // namespace cutape::diagnose
