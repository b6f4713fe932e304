// The memory that a call works on: how large each buffer must be, and what makes its content valid.
#pragma once

#include <string>
#include <vector>

#include "schema/api/api.hpp"
#include "schema/problem/layout.hpp"

namespace cutape::problem {

enum class Content : std::uint8_t {
  random,
  small,       // random, and small enough for a recurrence or a long sum: weights, a triangular factor
  positive,    // variances
  ones,        // masks, and a graph's scales
  scale,       // powers of two near one
  scratch,     // workspace and the like, which starts as zeros
  listed,      // `values`: lengths, offsets, page numbers, a scalar
  statistics,  // attention's softmax statistics and output, which follow from its other inputs
  attention_output,
};

struct Operand {
  // One matrix for each of `count` entries of an array of pointers.
  struct Pointees {
    Layout layout;
    std::int64_t count;
  };

  std::string path;  // of its buffer in the call's tree
  std::string label;
  Layout layout;
  Content content = Content::random;
  bool written = false;
  std::vector<double> values = {};
  std::vector<std::int64_t> diagonal = {};  // elements that must be one, for a system to be solvable
  std::vector<Pointees> pointees = {};      // if it is an array of pointers
  std::int64_t alignment = 0;               // what the job promised the library, if anything
  std::int64_t uid = -1;                    // in a graph
  bool is_workspace = false;                // what it holds matters neither before the call nor after
};

// An operand of plain bytes.
Operand scratch_operand(std::string path, std::int64_t bytes);

// Those buffers of the call whose size is known. The workspace of a plan is not: only the library can say.
std::vector<Operand> operands_of(const Node& call);

// Whether `operands_of` knows all the buffers of this function, so that it can be replayed.
bool knows_operands(const api::Function& function);

// Every buffer in the call's tree, with its path.
std::vector<std::pair<std::string, Buffer>> buffers_of(const Node& call);

// One for each family.
std::vector<Operand> blas_operands(const Node& call);
std::vector<Operand> lt_operands(const Node& call);
std::vector<Operand> classic_operands(const Node& call);
std::vector<Operand> graph_operands(const Node& call);
bool knows_classic_operands(const api::Function& function);

}  // namespace cutape::problem
