// Trees to and from the `node` and `field` tables.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "schema/model/value.hpp"
#include "schema/store/database.hpp"

namespace cutape::store {

// Gathers trees and then writes them in key order, which is faster and leaves fuller pages.
class NodeWriter {
 public:
  void add(const NodeRef& root);
  void write(const Database& database) const;

 private:
  std::unordered_map<Digest, NodeRef> nodes_;
};

class NodeReader {
 public:
  explicit NodeReader(const Database& database);

  // Throws BadInput if the tree is missing, too deep or heavy, or not the one that its id promises.
  NodeRef read(Digest digest, int depth = 1);

 private:
  Statement type_;
  Statement fields_;
  std::unordered_map<Digest, NodeRef> known_;
};

}  // namespace cutape::store
