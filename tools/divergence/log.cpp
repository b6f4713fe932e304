#include "tools/divergence/log.hpp"

#include <algorithm>
#include <bit>

#include "schema/inspection/place.hpp"
#include "schema/model/damage.hpp"
#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"
#include "tools/divergence/work.hpp"

namespace cutape::divergence {
namespace {

constexpr std::uint64_t chunk_bytes = problem::Packing::chunk_bytes;
constexpr std::uint32_t no_site = UINT32_MAX;

// The GPU's hashes are well mixed already.
std::uint64_t combined(const char* tensors, std::size_t count) {
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < count; ++at) {
    std::uint64_t own = 0;
    std::memcpy(&own, tensors + at * board::logged_tensor_bytes, sizeof own);
    hash = std::rotl(hash, 23) * 0x9e3779b97f4a7c15 + own;
  }
  return hash;
}

std::optional<double> magnitude_of(const Element& element, std::uint64_t leading) {
  if (!FiniteMasks::of(element)) return std::nullopt;
  return element.decode(leading << 48 >> (64 - element.component_bits));
}

}  // namespace

Log::Log(const store::Trace& in, const store::Process& of, Value fact)
    : trace(in),
      process(of),
      fact_(std::move(fact)),
      chunks_(fact_["chunks"].as_integers()),
      bytes_(fact_["bytes"].as_integer()) {
  if (bytes_ > chunks_.size() * chunk_bytes) fail();
  rewind();
}

void Log::fail() const {
  throw BadInput(trace.path().string() + " is damaged: its fingerprints cannot be read");
}

void Log::rewind() {
  buffer_.clear();
  checkpoints.clear();
  current_.clear();
  at_ = offset_ = next_chunk_ = sites_read_ = 0;
  number_ = first_whole();
}

std::string Log::chunk(std::uint64_t index) const {
  if (index * chunk_bytes >= bytes_) fail();
  return trace.chunks().read(chunks_[index], std::min(chunk_bytes, bytes_ - index * chunk_bytes));
}

std::string_view Log::take(std::size_t bytes) {
  while (buffer_.size() - at_ < bytes) buffer_.erase(0, std::exchange(at_, 0)).append(chunk(next_chunk_++));
  offset_ += bytes;
  return {&buffer_[std::exchange(at_, at_ + bytes)], bytes};
}

Site Log::describe(const board::LoggedSite& logged, std::string_view indices) const {
  Site site;
  site.call = logged.call;
  site.lane = logged.lane;
  site.in_graph = logged.in_graph;
  site.tensor_count = logged.tensor_count;
  site.stack = placed_stack({}, fact_["places"][std::to_string(logged.place)]["stack"], logged.phase, 0,
                            site.in_graph);
  site.tree = trace.has_call(site.call) ? trace.node(site.call) : nullptr;
  std::vector<problem::Operand> all;
  if (site.tree) {
    const problem::Problem meaning = problem::Problem::of(*site.tree);
    all = meaning.tensors();
    site.problem = meaning.arguments_digest();
  }
  for (std::size_t at = 0; at < site.tensor_count; ++at) {
    const auto index = load<std::uint16_t>(indices, 2 * at);
    site.input_count += index % 2 == 0 ? 1 : 0;
    if (index / 2U < all.size()) site.tensors.push_back(all[index / 2]);
  }
  if (site.tensors.size() != site.tensor_count) site.tensors.clear();
  site.work =
      site.tensors.empty() ? site.call : work_of(site.tensors, site.input_count, diagnose::Layer(site.stack));
  return site;
}

void Log::read_site(std::uint32_t number) {
  auto logged = load<board::LoggedSite>(take(sizeof(board::LoggedSite)));
  if (logged.tensor_count > 2 * board::most_tensors || number >= board::most_sites) fail();
  logged.in_graph = bytes_of(logged.in_graph).front() != 0;
  const std::string_view indices = take(2 * logged.tensor_count);
  if (sites_read_ == sites.size()) sites.push_back(describe(logged, indices));
  current_.resize(std::max<std::size_t>(current_.size(), number + 1), no_site);
  current_[number] = sites_read_++;
}

bool Log::next(Print& print) {
  while (offset_ < bytes_) {
    std::uint32_t tag = 0;
    std::memcpy(&tag, take(sizeof tag).data(), sizeof tag);
    const auto kind = static_cast<board::Logged>(tag % 4);
    if (kind == board::Logged::site) {
      read_site(tag / 4);
      continue;
    }
    const std::uint32_t number = tag / 4 < current_.size() ? current_[tag / 4] : no_site;
    if (number == no_site) fail();
    if (kind != board::Logged::print) {
      checkpoints.emplace_back(number, load<board::Checkpoint>(take(sizeof(board::Checkpoint))));
      continue;
    }
    const Site& own = sites[number];
    const std::uint64_t offset = offset_ + board::logged_print_bytes;
    const char* bytes =
        take(board::logged_print_bytes + own.tensor_count * board::logged_tensor_bytes).data();
    std::array<std::uint32_t, 2> counts{};
    std::memcpy(counts.data(), bytes, sizeof counts);
    bytes += sizeof counts;
    print = {
        combined(bytes, own.input_count),
        combined(bytes + own.input_count * board::logged_tensor_bytes, own.tensor_count - own.input_count),
        number_++,
        offset,
        number,
        counts[0],
        counts[1]};
    if (print.number >= first_wanted_) return true;
  }
  return false;
}

std::vector<TensorPrint> Log::tensors_of(const Print& print) const {
  const Site& own = site(print);
  std::string bytes =
      own.tensors.empty() ? "" : chunk(print.offset / chunk_bytes).substr(print.offset % chunk_bytes);
  if (bytes.size() < own.tensors.size() * board::logged_tensor_bytes)
    bytes += chunk(print.offset / chunk_bytes + 1);
  std::vector<TensorPrint> all;
  for (const problem::Operand& tensor : own.tensors) {
    const std::size_t at = all.size() * board::logged_tensor_bytes;
    all.push_back({load<std::uint64_t>(bytes, at),
                   magnitude_of(*tensor.layout.element, load<std::uint16_t>(bytes, at + 8))});
  }
  return all;
}

Value Log::stack_of(std::uint32_t site, std::int64_t iteration) const {
  return placed_stack(sites[site].stack, {}, board::Phase::unknown, iteration, false);
}

}  // namespace cutape::divergence
