// One request to the job: the name of a case, and the arguments that differ from that case's defaults.
//
// A request reads "sgemm m=9 A=managed+16 C=@B". Enumerators are numbers, and lists are "1,2,3". A buffer
// is "null", "@OTHER" for an earlier buffer's address, or a memory space with an optional offset.
// NAME_holds=1,2,nan fills its first `held` floats with those numbers, over and over.
// Every case also takes `elsewhere`, `stream` and `garbage`, which change only addresses, the stream,
// and bytes that no library should read.
#pragma once

#include <driver_types.h>
#include <library_types.h>

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace job {

// For the steps that lead up to a case's call: throws unless the status is zero.
void check(int status);

// Host scalars of any type, followed by garbage.
struct alignas(16) Scalars {
  std::array<char, 128> bytes;
};

class Options {
 public:
  explicit Options(const std::string& request);

  [[nodiscard]] const std::string& name() const { return name_; }
  std::string text(const std::string& name, const std::string& otherwise);
  template <class T>
  T number(const std::string& name, T otherwise) {
    return static_cast<T>(std::stoll(text(name, std::to_string(static_cast<std::int64_t>(otherwise)))));
  }
  template <class T>
  std::vector<T> list(const std::string& name, const std::string& otherwise) {
    std::vector<T> numbers;
    for (const double number : reals(name, otherwise))
      numbers.push_back(static_cast<T>(static_cast<std::int64_t>(number)));
    return numbers;
  }
  std::vector<double> reals(const std::string& name, const std::string& otherwise);

  void* buffer(const std::string& name, const std::string& otherwise = "device");
  // A buffer that holds `count` pointers to matrices.
  void* pointer_array(const std::string& name, int count);
  // On the host, the option is a list of real numbers. On the device, NAME_at is a buffer.
  const void* scalars(const std::string& name, const std::string& otherwise, cudaDataType type,
                      bool on_device = false);
  cudaStream_t stream();
  [[nodiscard]] int garbage() const { return garbage_; }

  // The options that the case looked at. Throws if it was given any other.
  [[nodiscard]] std::string names_read() const;

 private:
  void fill(char* address, const std::vector<double>& period);

  std::string name_;
  std::map<std::string, std::string> given_;
  std::set<std::string> read_;
  std::map<std::string, void*> buffers_;
  std::map<std::string, Scalars> scalars_;
  int elsewhere_ = 0;
  int garbage_ = 0;
};

}  // namespace job
