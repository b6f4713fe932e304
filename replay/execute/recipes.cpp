// The half of Builder that makes handles and descriptors from their recipes.

#include <algorithm>
#include <ranges>

#include "replay/execute/builder.hpp"
#include "schema/model/error.hpp"
#include "schema/model/names.hpp"
#include "schema/model/text.hpp"
#include "schema/problem/lt_matmul.hpp"

namespace cutape::replay {
namespace {

const api::Function& function_with(api::Effect effect, std::string_view type) {
  for (const api::Function& function : api::functions()) {
    if (function.effect == effect && function.parameters[function.target].type->name == type) return function;
  }
  throw CannotRun("a " + std::string(type) + " cannot be rebuilt");
}

std::int64_t code_of(std::string_view type, const std::string& name) {
  const auto code = api::enumerator_value(type, name);
  if (!code) throw CannotRun("this cutape was built with headers that lack " + name);
  return *code;
}

// Recipes are sorted by name, but some attributes are checked against others as they are set: a scalar
// against the tensors' type, an array against a count.
int backend_order(const Field& attribute) {
  return attribute.value.node ? 0 : attribute.value.kind == Kind::array ? 2 : 1;
}

std::string backend_type_of(const Field& attribute) {
  const Value first = attribute.value.items().empty() ? Value{} : attribute.value.items().front();
  if (first.kind == Kind::scalar || first.kind == Kind::array) return first.type;
  if (attribute.name.ends_with("_HANDLE")) return "cudnnHandle_t";
  return attribute.name.starts_with("CUDNN_ATTR_VARIANT_PACK_") ? "pointer" : "cudnnBackendDescriptor_t";
}

}  // namespace

Builder::~Builder() {
  for (const auto& [destroy, object] : std::views::reverse(to_destroy_)) {
    try {
      libraries_.call(destroy, object);
    } catch (const CannotRun&) {
      continue;  // a library that cannot destroy it has nothing to lose by that
    }
  }
}

void Builder::check(api::Library library, std::int32_t status, const std::string& step) {
  if (status == 0) return;
  std::string reason = libraries_.last_error(library);
  throw StepFailed(step, libraries_.status_name(library, status), std::move(reason));
}

std::uint64_t Builder::object(const NodeRef& recipe, const std::string& path) {
  if (const Value* filler = recipe->find(names::filled_by))
    throw CannotRun(path + " was filled in by " + filler->bytes + ", and cannot be rebuilt");
  // Equal recipes share an object, as the tensors of a graph must, unless their buffers may differ.
  const std::string key =
      std::to_string(recipe->digest()) + (problem::buffers_of(*recipe).empty() ? "" : path);
  if (const auto known = built_.find(key); known != built_.end()) return known->second;
  const api::LtKind* kind = api::find_lt_kind(recipe->type());
  const bool is_backend = api::enumerator_value("cudnnBackendDescriptorType_t", recipe->type()).has_value() ||
                          recipe->type().starts_with("CUDNN_");
  const std::uint64_t made = kind != nullptr ? lt_object(*kind, *recipe, path)
                             : is_backend    ? backend_object(*recipe, path)
                                             : classic_object(*recipe, path);
  return built_[key] = made;
}

std::uint64_t Builder::blank(std::string_view type) {
  const NodeRef recipe = make_node(type);
  const api::LtKind* kind = api::find_lt_kind(type);
  return kind != nullptr ? lt_object(*kind, *recipe, "") : classic_object(*recipe, "");
}

void Builder::run_step(const api::Function& function, const Node& step, std::uint64_t target,
                       const std::string& path) {
  Slots slots = arguments(
      function, step, [&](std::string_view name) { return join_path(join_path(path, step.type()), name); },
      function.target);
  slots.at(function.parameters[function.target].slot) = target;
  check(function.library, static_cast<std::int32_t>(libraries_.invoke(function, slots)),
        std::string(function.name));
}

std::uint64_t Builder::classic_object(const Node& recipe, const std::string& path) {
  const api::Function& creator = function_with(api::Effect::create, recipe.type());
  const NodeRef creation = recipe[creator.name].node ? recipe[creator.name].node : make_node(creator.name);
  std::uint64_t made = 0;
  run_step(creator, *creation, reinterpret_cast<std::uint64_t>(&made), path);
  to_destroy_.emplace_back(function_with(api::Effect::destroy, recipe.type()).name, made);
  // The setter that gives a descriptor its shape goes before those that adjust it.
  for (const bool shaping : {true, false}) {
    for (const auto& [name, step] : recipe.fields()) {
      const api::Function& setter = Libraries::find(name);
      if (!step.node || setter.effect != api::Effect::set || contains(name, "Descriptor") != shaping)
        continue;
      // Restoring takes random states that an earlier call has initialised.
      if (name == "cudnnRestoreDropoutDescriptor")
        run_step(Libraries::find("cudnnSetDropoutDescriptor"), *step.node, made, path);
      run_step(setter, *step.node, made, path);
    }
  }
  return made;
}

std::uint64_t Builder::blank_backend(std::string_view type) {
  std::uint64_t made = 0;
  check(api::Library::cudnn,
        libraries_.call("cudnnBackendCreateDescriptor",
                        code_of("cudnnBackendDescriptorType_t", std::string(type)), &made),
        "creating " + std::string(type));
  to_destroy_.emplace_back("cudnnBackendDestroyDescriptor", made);
  return made;
}

void Builder::set_backend_attribute(std::uint64_t descriptor, const Node& recipe, const Field& attribute,
                                    const std::string& path) {
  if (attribute.name.ends_with("_HANDLE") && device_ == nullptr && !attribute.value.is_null()) {
    trial_.notes.push_back("there is no GPU to make a handle on, so the " + recipe.type() + " has none");
    return;
  }
  if (attribute.value.kind == Kind::opaque && attribute.name == names::plan_json)
    throw CannotRun("the plan was loaded from JSON whose graph cutape does not understand");
  // A kernel cache starts empty, and a device's profile is that of the GPU here.
  if (attribute.value.kind == Kind::opaque && attribute.name.ends_with("_JSON_REPRESENTATION")) {
    if (contains(attribute.name, "DEVICEPROP"))
      set_backend_attribute(descriptor, recipe,
                            {"CUDNN_ATTR_DEVICEPROP_HANDLE", Value::tree(make_node("cudnnHandle_t"))}, path);
    return;
  }
  if (contains(attribute.name, "_OVERRIDE_S"))
    throw CannotRun("the variant pack overrides shapes or strides, whose values are not recorded");
  const std::string bytes = payload(attribute.value, join_path(path, attribute.name));
  const auto type = api::backend_type_code(backend_type_of(attribute));
  if (!type) throw CannotRun("this cutape was built with headers that lack the type of " + attribute.name);
  check(api::Library::cudnn,
        libraries_.call("cudnnBackendSetAttribute", descriptor,
                        code_of("cudnnBackendAttributeName_t", attribute.name), *type,
                        bytes.size() / api::backend_type_size(*type), host_copy(bytes)),
        "setting " + attribute.name);
}

std::uint64_t Builder::backend_object(const Node& recipe, const std::string& path) {
  const std::uint64_t made = blank_backend(recipe.type());
  std::vector<Field> attributes = recipe.without(names::finalized)->fields();
  std::ranges::stable_sort(attributes, {}, backend_order);
  for (const Field& attribute : attributes) set_backend_attribute(made, recipe, attribute, path);
  if (recipe.find(names::finalized) != nullptr)
    check(api::Library::cudnn, libraries_.call("cudnnBackendFinalize", made), "finalizing " + recipe.type());
  return made;
}

void Builder::set_lt_attributes(const api::LtKind& kind, std::uint64_t descriptor, const Node& recipe,
                                const std::string& path) {
  for (const auto& [name, value] : recipe.fields()) {
    if (std::ranges::count(kind.constructor, name) > 0) continue;
    const std::string bytes = payload(value, join_path(path, name));
    // An algorithm's recipe has every attribute, and an older release lacks some that are simply zero.
    std::string current(bytes.size(), '\0');
    std::size_t written = 0;
    if (kind.type == names::lt_algorithm) {
      libraries_.call(std::string(kind.prefix) + "GetAttribute", descriptor, code_of(kind.attributes, name),
                      current.data(), current.size(), &written);
      if (current == bytes) continue;
    }
    check(api::Library::cublas_lt,
          libraries_.call(std::string(kind.prefix) + "SetAttribute", descriptor,
                          code_of(kind.attributes, name), bytes.data(), bytes.size()),
          "setting " + name);
  }
}

std::uint64_t Builder::lt_object(const api::LtKind& kind, const Node& recipe, const std::string& path) {
  if (kind.type == names::lt_algorithm)
    throw CannotRun("an algorithm cannot be rebuilt without the product that it is for");
  const api::Function& creator = Libraries::find(std::string(kind.prefix) + "Create");
  std::uint64_t made = 0;
  Slots slots = {reinterpret_cast<std::uint64_t>(&made)};
  for (std::size_t index = 0; index < kind.constructor.size(); ++index) {
    const std::string_view name = kind.constructor[index];
    // A blank descriptor is one for a single float.
    const std::int64_t blank_value = name.ends_with("COMPUTE_TYPE")
                                         ? code_of("cublasComputeType_t", "CUBLAS_COMPUTE_32F")
                                     : name.ends_with("_TYPE") ? 0
                                                               : 1;
    slots.at(index + 1) = recipe.find(name) != nullptr ? recipe[name].as_integer() : blank_value;
  }
  check(api::Library::cublas_lt, static_cast<std::int32_t>(libraries_.invoke(creator, slots)),
        std::string(creator.name));
  to_destroy_.emplace_back(std::string(kind.prefix) + "Destroy", made);
  set_lt_attributes(kind, made, recipe, path);
  return made;
}

// An algorithm's bytes hold for one release only, so it is made again from its id and configuration.
std::uint64_t Builder::lt_algorithm(const Node& recipe, const Node& call) {
  const std::string key = std::to_string(recipe.digest());
  if (const auto known = built_.find(key); known != built_.end()) return known->second;
  const auto matmul = problem::LtMatmul::of(call);
  const std::uint64_t made = host_copy({}, api::find_type(names::lt_algorithm)->size);
  if (!matmul || device_ == nullptr) {
    trial_.substitutions.emplace_back(
        "the algorithm cannot be made without a GPU and a whole product, and is zeros here");
    return made;
  }
  const auto type = [&](const char* layout) {
    return call[call[layout].node ? layout : "Ddesc"]["CUBLASLT_MATRIX_LAYOUT_TYPE"].as_integer();
  };
  const std::uint64_t handle =
      call["lightHandle"].node ? object(call["lightHandle"].node, "lightHandle") : blank("cublasLtHandle_t");
  check(api::Library::cublas_lt,
        libraries_.call("cublasLtMatmulAlgoInit", handle, matmul->setting("COMPUTE_TYPE").as_integer(),
                        matmul->setting("SCALE_TYPE").as_integer(), type("Adesc"), type("Bdesc"),
                        type("Cdesc"), type("Ddesc"), recipe["CUBLASLT_ALGO_CONFIG_ID"].as_integer(), made),
        "cublasLtMatmulAlgoInit");
  set_lt_attributes(*api::find_lt_kind(names::lt_algorithm), made, recipe, "algo");
  return built_[key] = made;
}

}  // namespace cutape::replay
