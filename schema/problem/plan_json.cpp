#include "schema/problem/plan_json.hpp"
namespace cutape::problem {
NodeRef config_from_plan_json(std::string_view) {
  return nullptr;
}
}  // namespace cutape::problem
