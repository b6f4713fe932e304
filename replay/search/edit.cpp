#include "replay/search/edit.hpp"

#include <algorithm>

#include "schema/model/names.hpp"

namespace cutape::replay {

NodeRef rewrite(const NodeRef& tree, const Change& change, const std::string& path) {
  std::vector<Field> fields = tree->fields();
  for (Field& field : fields) {
    const std::string own = join_path(path, field.name);
    if (auto replacement = change(own, field))
      field.value = std::move(*replacement);
    else if (field.value.node)
      field.value.node = rewrite(field.value.node, change, own);
  }
  return make_node(tree->type(), std::move(fields));
}

Value like(const Value& model, const std::vector<std::int64_t>& numbers) {
  const std::size_t size = model.bytes.size() / std::max<std::size_t>(model.as_integers().size(), 1);
  Value value = model;
  value.bytes.clear();
  for (const std::int64_t number : numbers) value.bytes += bytes_of(number).substr(0, size);
  return value;
}

NodeRef with_every(const NodeRef& tree, std::initializer_list<std::string_view> endings,
                   std::int64_t number) {
  return rewrite(tree, [&](const std::string& path, const Field& field) -> std::optional<Value> {
    if (std::ranges::none_of(endings, [&](std::string_view ending) { return path.ends_with(ending); }))
      return std::nullopt;
    return like(field.value, std::vector(field.value.as_integers().size(), number));
  });
}

NodeRef with_alignment(const NodeRef& call, const std::string& path, unsigned alignment_log2) {
  return rewrite(call, [&](const std::string& own, const Field& field) -> std::optional<Value> {
    const auto buffer = field.value.as_buffer();
    if (!buffer || (own != path && (*call)[names::aliases][own].bytes != path)) return std::nullopt;
    return Value::buffer({buffer->space, static_cast<std::uint8_t>(alignment_log2)});
  });
}

}  // namespace cutape::replay
