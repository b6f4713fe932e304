// The data that a call reads and writes: its operands without workspaces and scalars passed by value, and
// with what capturing, watching and checking must know of each.
#pragma once

#include <string>
#include <vector>

#include "schema/problem/operands.hpp"
#include "schema/problem/packing.hpp"

namespace cutape::problem {

struct Tensor {
  // Of the memory that it takes.
  [[nodiscard]] Layout footprint() const;
  [[nodiscard]] Packing packing() const { return Packing(footprint()); }
  // Whether a replay needs what was there before the call, to end with the job's bytes.
  [[nodiscard]] bool is_needed() const { return read || partial; }
  // Whether it holds results, which are scanned and compared.
  [[nodiscard]] bool is_result() const { return written && !internal; }

  std::string name;  // unique in the call: "dQ", "A", "tensor 7"
  std::string key;   // likewise, and the same in every release: the path, and a group's number
  std::string path;
  std::int64_t uid = -1;
  Layout layout;  // a batch of matrices or vectors has the batch first

  bool read = true;
  bool written = false;
  bool partial = false;  // the call may neither read nor write some of it: a triangle, a padded sequence
  bool mask = false;     // as an input it may rightly hold -inf: it is added to something, or is a logarithm
  bool is_logarithm = false;  // as an output it may: softmax statistics, a log-softmax
  bool internal = false;      // bytes that mean something only to the library
  std::string factor = {};    // the scalar argument at whose zero it is not read

  // If not negative, `path` is an array of pointers and axis 0 runs over its entries from this one.
  std::int64_t first_entry = -1;
  std::size_t group = 0;
  // Of a ragged tensor: the path of its offsets, and how many elements those span.
  std::string ragged_by = {};
  std::int64_t ragged_extent = 0;
};

std::vector<Tensor> tensors_of(const Node& call);

// How far apart a replay lays the matrices of an array of pointers, in bytes.
std::uint64_t entry_step(const Layout& matrix);

// Whether a scalar on the host is zero, or the one of `group` in an array of `groups`.
bool is_zero(const Value& scalar, std::size_t group = 0, std::size_t groups = 1);

}  // namespace cutape::problem
