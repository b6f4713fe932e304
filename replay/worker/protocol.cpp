#include "replay/worker/protocol.hpp"

#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "schema/model/encoding.hpp"

namespace cutape {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Error, code, cause)

}  // namespace cutape

namespace cutape::replay {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryPaths, cudnn, cublas, cublas_lt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, seed, recorded_version, recorded_success, job_had_gpu, room,
                                   trace, check_seconds, repeat, is_timed, keeps_choice, drops_choice,
                                   sizes_workspace, lists_candidates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Check, tensor, data, why_unchecked, elements, sampled, compared, exact,
                                   wrong, non_finite, overflowing, largest_expected, largest_difference,
                                   largest_tolerance, index, expected, actual, tolerance, is_raised)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Judgement, verdict, problems, faulty_outputs, remarks, checks,
                                   outputs_finite)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, paths, request)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, library_version, gpu, compute_capability, multiprocessors,
                                   cuda_driver, driver_version, gpu_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, verdict, status, error, is_the_calls_own, engine, substitutions,
                                   notes, gpu_us, planning_us, workspace_bytes, numerical_notes, judgement,
                                   outputs_match, mismatches, result_hashes, job_was_damaged, step,
                                   step_reason, has_run, candidates, foreign_parts, context_lost, machine)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, stage, trial, is_last, error)

namespace {

using Json = nlohmann::json;

// MessagePack takes any bytes as a string. A message is the length of its body and then the body.
void send_message(int socket, const Json& message) {
  std::string body;
  Json::to_msgpack(message, body);
  const std::string bytes = std::string(bytes_of(std::uint64_t{body.size()})) + body;
  for (std::size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = ::send(socket, &bytes[sent], bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

bool receive_bytes(int socket, std::string& bytes) {
  for (std::size_t received = 0; received < bytes.size();) {
    const ssize_t count = recv(socket, &bytes[received], bytes.size() - received, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    received += std::max<ssize_t>(count, 0);
  }
  return true;
}

std::optional<Json> receive_message(int socket) {
  std::string bytes(sizeof(std::uint64_t), '\0');
  if (!receive_bytes(socket, bytes)) return std::nullopt;
  bytes.resize(load<std::uint64_t>(bytes));
  return receive_bytes(socket, bytes) ? std::optional(Json::from_msgpack(bytes)) : std::nullopt;
}

}  // namespace

void send(int socket, const Order& order) {
  Json message = order;
  message["call"] = encode_tree(order.request.call);
  if (order.request.inspection) message["inspection"] = encode_tree(order.request.inspection);
  send_message(socket, message);
}

void send(int socket, const Report& report) {
  send_message(socket, report);
}

std::optional<Order> receive_order(int socket) {
  const auto message = receive_message(socket);
  if (!message) return std::nullopt;
  auto order = message->get<Order>();
  order.request.call = decode_tree(message->at("call").get<std::string>());
  if (message->contains("inspection"))
    order.request.inspection = decode_tree(message->at("inspection").get<std::string>());
  return order.request.call ? std::optional(order) : std::nullopt;
}

std::optional<Report> receive_report(int socket) {
  const auto message = receive_message(socket);
  return message ? std::optional(message->get<Report>()) : std::nullopt;
}

}  // namespace cutape::replay
