#include "schema/model/encoding.hpp"

#include <unordered_map>
#include <unordered_set>

namespace cutape {
namespace {

// A string is its length, seven bits to a byte, and then its bytes.
void put(std::string& out, std::string_view text) {
  std::size_t length = text.size();
  for (; length >= 0x80; length >>= 7) out += static_cast<char>(length | 0x80);
  out += static_cast<char>(length);
  out += text;
}

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool more() const { return valid_ && !rest_.empty(); }
  [[nodiscard]] bool valid() const { return valid_; }

  std::string_view take(std::size_t size) {
    valid_ = valid_ && size <= rest_.size();
    if (!valid_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view string() {
    std::size_t length = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const auto byte = load<std::uint8_t>(take(1));
      length |= std::size_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return take(length);
  }

 private:
  std::string_view rest_;
  bool valid_ = true;
};

struct EncodedField {
  std::string_view name;
  Kind kind = Kind::null;
  std::string_view type;
  std::string_view bytes;
  Digest child = 0;
};

EncodedField take_field(Cursor& cursor) {
  EncodedField field;
  field.name = cursor.string();
  field.kind = load<Kind>(cursor.take(1));
  if (field.kind == Kind::node) {
    field.child = load<Digest>(cursor.take(sizeof(Digest)));
  } else {
    field.type = cursor.string();
    field.bytes = cursor.string();
  }
  return field;
}

void put_tree(std::string& out, const Node& node, std::unordered_set<Digest>& written) {
  if (!written.insert(node.digest()).second) return;
  for (const Field& field : node.fields()) {
    if (field.value.node) put_tree(out, *field.value.node, written);
  }
  put(out, encode(node));
}

}  // namespace

std::string encode(const Node& node) {
  std::string out;
  out.reserve(64 * (node.fields().size() + 1));
  put(out, node.type());
  for (const auto& [name, value] : node.fields()) {
    put(out, name);
    out += static_cast<char>(value.kind);
    if (value.node) {
      out += bytes_of(value.node->digest());
    } else {
      put(out, value.type);
      put(out, value.bytes);
    }
  }
  return out;
}

NodeRef decode(std::string_view bytes, const std::function<NodeRef(Digest)>& child) {
  Cursor cursor(bytes);
  const std::string_view type = cursor.string();
  std::vector<Field> fields;
  while (cursor.more()) {
    const EncodedField field = take_field(cursor);
    Value value{field.kind, std::string(field.type), std::string(field.bytes), nullptr};
    if (field.kind == Kind::node) {
      value.node = child(field.child);
      if (!value.node || value.node->depth() >= Node::max_depth) return nullptr;
    }
    fields.push_back({std::string(field.name), std::move(value)});
  }
  const NodeRef node = make_node(type, std::move(fields));
  return cursor.valid() && node->weight() <= Node::max_weight ? node : nullptr;
}

Outline outline(std::string_view bytes) {
  Cursor cursor(bytes);
  Outline result{cursor.string(), {}};
  while (cursor.more()) {
    if (const Digest child = take_field(cursor).child) result.children.push_back(child);
  }
  return result;
}

std::string encode_tree(const NodeRef& root) {
  std::string out;
  std::unordered_set<Digest> written;
  put_tree(out, *root, written);
  return out;
}

NodeRef decode_tree(std::string_view bytes) {
  std::unordered_map<Digest, NodeRef> nodes;
  NodeRef last;
  for (Cursor cursor(bytes); cursor.more();) {
    last = decode(cursor.string(), [&](Digest digest) { return nodes[digest]; });
    if (!last) return nullptr;
    nodes[last->digest()] = last;
  }
  return last;
}

}  // namespace cutape
