// What the command and its worker say to one another over a socket.
#pragma once

#include <chrono>
#include <optional>

#include "replay/execute/executor.hpp"

namespace cutape::replay {

inline constexpr int worker_socket = 3;

struct Order {
  LibraryPaths paths;
  Request request;
};

// One as each stage begins, and a last one whose trial has a verdict.
struct Report {
  Stage stage = Stage::loading;
  Trial trial;
};

// A send to a peer that has gone is dropped. A receive gives nothing once the peer has gone.
void send(int socket, const Order& order);
void send(int socket, const Report& report);
std::optional<Order> receive_order(int socket);
std::optional<Report> receive_report(int socket);

}  // namespace cutape::replay
