#include "tests/scenarios/round_trip/options.hpp"

#include <cuda.h>
#include <cuda_fp16.h>

#include <cstring>
#include <sstream>
#include <stdexcept>

namespace job {
namespace {

constexpr std::size_t slab_size = std::size_t{1} << 20;

// The same name gets the same memory each time, as from a framework's caching allocator.
char* slab(const std::string& space, const std::string& name) {
  static std::map<std::string, char*> slabs;
  char*& start = slabs[space + name];
  if (start != nullptr) return start;
  CUdeviceptr address = 0;
  if (space == "pinned") {
    check(cuMemAllocHost(reinterpret_cast<void**>(&start), slab_size));
    return start;
  }
  if (space == "host") return start = static_cast<char*>(std::aligned_alloc(256, slab_size));
  if (space != "device" && space != "managed") throw std::invalid_argument("no memory space " + space);
  check(space == "device" ? cuMemAlloc(&address, slab_size)
                          : cuMemAllocManaged(&address, slab_size, CU_MEM_ATTACH_GLOBAL));
  return start = reinterpret_cast<char*>(address);
}

}  // namespace

void check(int status) {
  if (status != 0) throw std::runtime_error("a step failed with status " + std::to_string(status));
}

Options::Options(const std::string& request) {
  std::istringstream words(request);
  words >> name_;
  for (std::string word; words >> word;)
    given_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  elsewhere_ = number("elsewhere", 0);
  garbage_ = number("garbage", 0);
  read_.insert("stream");
}

std::string Options::text(const std::string& name, const std::string& otherwise) {
  read_.insert(name);
  return given_.contains(name) ? given_.at(name) : otherwise;
}

std::vector<double> Options::reals(const std::string& name, const std::string& otherwise) {
  std::istringstream items(text(name, otherwise));
  std::vector<double> numbers;
  for (std::string item; std::getline(items, item, ',');) numbers.push_back(std::stod(item));
  return numbers;
}

void Options::fill(char* address, const std::vector<double>& period) {
  std::vector<float> numbers(number("held", 4096));
  for (std::size_t index = 0; index < numbers.size(); ++index)
    numbers[index] = static_cast<float>(period[index % period.size()]);
  check(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(address), numbers.data(), numbers.size() * sizeof(float)));
}

void* Options::buffer(const std::string& name, const std::string& otherwise) {
  const std::string where = text(name, otherwise);
  if (where == "null") return nullptr;
  if (where.starts_with('@')) return buffers_[name] = buffers_.at(where.substr(1));
  const std::size_t plus = where.find('+');
  const std::size_t offset = plus != std::string::npos ? std::stoul(where.substr(plus)) : 0;
  // Beyond 256 bytes, alignment is an accident of the allocator.
  char* const address =
      slab(where.substr(0, plus), name + std::to_string(elsewhere_)) + offset + std::size_t{256} * elsewhere_;
  if (given_.contains(name + "_holds")) fill(address, reals(name + "_holds", ""));
  return buffers_[name] = address;
}

void* Options::pointer_array(const std::string& name, int count) {
  constexpr std::size_t matrix_size = 16384;
  std::vector<char*> entries(count);
  for (std::size_t index = 0; index < entries.size(); ++index)
    entries[index] = slab("device", name + "entries") + index * matrix_size;
  void* array = buffer(name);
  check(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(array), entries.data(), count * sizeof(char*)));
  return array;
}

const void* Options::scalars(const std::string& name, const std::string& otherwise, cudaDataType type,
                             bool on_device) {
  if (on_device) return buffer(name + "_at");
  Scalars& storage = scalars_[name];
  storage.bytes.fill(static_cast<char>(garbage_));
  char* const first = storage.bytes.data() + std::size_t{16} * (elsewhere_ % 2);
  char* next = first;
  const auto append = [&](auto value) { next = static_cast<char*>(mempcpy(next, &value, sizeof value)); };
  for (const double number : reals(name, otherwise)) {
    if (type == CUDA_R_64F || type == CUDA_C_64F) append(number);
    if (type == CUDA_R_32F || type == CUDA_C_32F) append(static_cast<float>(number));
    if (type == CUDA_R_32I) append(static_cast<std::int32_t>(number));
    if (type == CUDA_R_16F) append(__double2half(number));
  }
  return first;
}

cudaStream_t Options::stream() {
  static std::map<int, CUstream> streams;
  const int index = number("stream", 0);
  if (index != 0 && !streams.contains(index)) check(cuStreamCreate(&streams[index], 0));
  return index != 0 ? streams.at(index) : nullptr;
}

std::string Options::names_read() const {
  for (const auto& [name, value] : given_) {
    if (!read_.contains(name)) throw std::invalid_argument(name_ + " has no option " + name);
  }
  std::string names;
  for (const std::string& name : read_) names += name + " ";
  return names;
}

}  // namespace job
