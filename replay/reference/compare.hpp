// Sets one result beside its formula.
#pragma once

#include "replay/formula/program.hpp"
#include "replay/reference/judgement.hpp"
#include "replay/reference/sample.hpp"

namespace cutape::replay {

// `data` names the kind of data. What cannot be computed comes back as unchecked.
Check compare(const formula::Output& output, const algebra::View& actual, const std::string& data,
              Sampling sampling);

}  // namespace cutape::replay
