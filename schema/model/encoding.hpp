// A node as bytes: the form that is hashed, journalled and sent to the replay worker.
//
// Children appear as their digests. Changing the encoding changes every call id.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/model/value.hpp"

namespace cutape {

std::string encode(const Node& node);

// Null if the bytes are malformed, the tree is too deep or heavy, or `child` returns null.
NodeRef decode(std::string_view bytes, const std::function<NodeRef(Digest)>& child);

// What can be learned from the bytes without building the tree.
struct Outline {
  std::string_view type;
  std::vector<Digest> children;
};
Outline outline(std::string_view bytes);

// A whole tree in one string.
std::string encode_tree(const NodeRef& root);
NodeRef decode_tree(std::string_view bytes);

}  // namespace cutape
