#include "schema/problem/layout.hpp"

#include <algorithm>
#include <limits>

namespace cutape::problem {
namespace {

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

std::vector<std::int64_t> channels_last_strides(std::vector<std::int64_t> dimensions) {
  if (dimensions.size() < 3) return Layout::packed(nullptr, dimensions).strides;
  std::rotate(dimensions.begin() + 1, dimensions.begin() + 2, dimensions.end());
  std::vector<std::int64_t> strides = Layout::packed(nullptr, dimensions).strides;
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

std::vector<std::int64_t> integers_of(const Value& step, std::initializer_list<std::string_view> names) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view name : names)
    std::ranges::copy(step[name].as_integers(), std::back_inserter(numbers));
  return numbers;
}

Layout rnn_data_layout(const Value& step) {
  const Element* element = element_of_cudnn(step["dataType"].as_integer());
  const std::string order = step["layout"].as_name();
  if (order.ends_with("_MAJOR_PACKED")) {
    std::int64_t steps = 0;
    for (const std::int64_t length : step["seqLengthArray"].as_integers()) steps += length;
    return Layout::packed(element, {steps, step["vectorSize"].as_integer()});
  }
  const bool batch_first = order.ends_with("BATCH_MAJOR_UNPACKED");
  return Layout::packed(element, batch_first
                                     ? integers_of(step, {"batchSize", "maxSeqLength", "vectorSize"})
                                     : integers_of(step, {"maxSeqLength", "batchSize", "vectorSize"}));
}

}  // namespace

std::int64_t saturating_product(std::int64_t left, std::int64_t right) {
  std::int64_t product = 0;
  if (!__builtin_mul_overflow(left, right, &product)) return std::max(product, -largest);
  return (left < 0) == (right < 0) ? largest : -largest;
}

std::int64_t saturating_sum(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (!__builtin_add_overflow(left, right, &sum)) return std::max(sum, -largest);
  return left < 0 ? -largest : largest;
}

Layout Layout::packed(const Element* element, std::vector<std::int64_t> dimensions) {
  std::vector<std::int64_t> strides(dimensions.size(), 1);
  for (std::size_t axis = dimensions.size(); axis-- > 1;)
    strides[axis - 1] = saturating_product(strides[axis], dimensions[axis]);
  return {element, std::move(dimensions), std::move(strides)};
}

std::int64_t Layout::count() const {
  std::int64_t total = dimensions.empty() ? 0 : 1;
  for (const std::int64_t size : dimensions)
    total = saturating_product(total, std::max<std::int64_t>(size, 0));
  return total;
}

std::int64_t Layout::extent() const {
  if (count() == 0) return 0;
  std::int64_t total = 1;
  for (std::size_t axis = 0; axis < std::min(dimensions.size(), strides.size()); ++axis) {
    total = saturating_sum(
        total, saturating_product(dimensions[axis] - 1, std::max<std::int64_t>(strides[axis], 0)));
  }
  return total;
}

std::int64_t Layout::reach_below() const {
  Layout mirrored = *this;
  for (std::int64_t& stride : mirrored.strides) stride = saturating_product(stride, -1);
  return std::max<std::int64_t>(mirrored.extent() - 1, 0);
}

std::uint64_t Layout::bytes() const {
  return element != nullptr ? element->bytes(extent()) : 0;
}

std::string Layout::order() const {
  if (dimensions.size() < 3 || dimensions.size() > 5 || strides.size() != dimensions.size()) return "strided";
  const auto matches = [&](const std::vector<std::int64_t>& packed_strides) {
    for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
      if (dimensions[axis] != 1 && strides[axis] != packed_strides[axis]) return false;
    }
    return true;
  };
  const std::string spatial = std::string("DHW").substr(5 - dimensions.size());
  const std::vector<std::int64_t> channels_last = channels_last_strides(dimensions);
  // With one channel or one pixel both orders fit, and only the exact strides tell what was meant.
  if (strides != channels_last && matches(packed(element, dimensions).strides)) return "NC" + spatial;
  return matches(channels_last) ? "N" + spatial + "C" : "strided";
}

const Value& recipe_step(const Value& descriptor, std::string_view prefix) {
  if (descriptor.node) {
    for (const Field& step : descriptor.node->fields()) {
      if (step.name.starts_with(prefix)) return step.value;
    }
  }
  return descriptor[prefix];
}

Layout classic_layout(const Value& descriptor) {
  if (const Value& data = descriptor["cudnnSetRNNDataDescriptor"]; data.node) return rnn_data_layout(data);
  const Value& tensor = recipe_step(descriptor, "cudnnSetTensor");
  const Value& step = tensor.node ? tensor : recipe_step(descriptor, "cudnnSetFilter");
  if (step["dataType"].is_null()) return {};
  Layout layout{element_of_cudnn(step["dataType"].as_integer()),
                integers_of(step, {"dimA", "filterDimA", "n", "k", "c", "h", "w"}),
                integers_of(step, {"strideA", "nStride", "cStride", "hStride", "wStride"})};
  const std::string format = step["format"].as_name();
  if (format == "CUDNN_TENSOR_NHWC") layout.strides = channels_last_strides(layout.dimensions);
  if (layout.strides.empty()) layout.strides = Layout::packed(nullptr, layout.dimensions).strides;
  // With a format, channels are counted one by one even where they are stored in vectors.
  if (!format.empty() && layout.element != nullptr && layout.element->components > 2)
    layout.element = element_named("int8");
  return layout;
}

}  // namespace cutape::problem
