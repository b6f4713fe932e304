//@
enum Exit { no_fault = 0, fault = 1, cannot_run = 3 };
inline Exit verdict = no_fault;

inline bool has_gpu() {
  int count = 0;
  static const bool found = cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  return found;
}

[[noreturn]] inline void leave(Exit code, const std::string& why) {
  std::printf("%s\n", why.c_str());
  std::exit(code);
}

inline std::string name_of(cudaError_t error) { return cudaGetErrorName(error); }
inline bool declines(cudaError_t) { return false; }
//@ cudnn
inline bool declines(cudnnStatus_t status) {
#if CUDNN_MAJOR >= 9
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
#else
  return status == CUDNN_STATUS_NOT_SUPPORTED || status == CUDNN_STATUS_ARCH_MISMATCH;
#endif
}

inline std::string name_of(cudnnStatus_t status) {
  char reason[4096] = "";
#if CUDNN_MAJOR >= 9
  if (status != CUDNN_STATUS_SUCCESS) cudnnGetLastErrorString(reason, sizeof reason);
#endif
  return cudnnGetErrorString(status) + std::string(*reason ? ": " : "") + reason;
}
//@ cublas
inline bool declines(cublasStatus_t status) { return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH; }
inline std::string name_of(cublasStatus_t status) { return cublasLtGetStatusName(status); }
//@

// What this machine must give for the call to be tried at all.
template <class Status>
void need(Status status, int line = __builtin_LINE()) {
  if (status != 0) leave(cannot_run, "cannot run here: line " + std::to_string(line) + " gave " + name_of(status));
}

inline bool is_jobs_release = true;
inline bool job_was_declined = false;

inline void note_release(const char* library, size_t here, size_t in_job) {
  is_jobs_release = in_job == 0 || here == in_job;
  std::printf("%s %zu\n", library, here);
  if (!is_jobs_release) std::printf("the job had %zu\n", in_job);
}

// A library that declines what it took in the job cannot show the job's fault.
template <class Status>
void need_support(Status status, int line) {
  if (declines(status) && !job_was_declined) need(status, line);
}

// Another release may lack the job's operations, or mean another engine by its number.
template <class Status>
void set_up(Status status, int line = __builtin_LINE()) {
  if (!is_jobs_release) need(status, line);
  need_support(status, line);
  if (status != 0) leave(fault, "line " + std::to_string(line) + ": expected success, actual " + name_of(status));
}

template <class Status>
void expect_success(const char* what, Status status, int line = __builtin_LINE()) {
  need_support(status, line);
  std::printf("%s: expected success, actual %s\n", what, name_of(status).c_str());
  if (status != 0) std::exit(fault);
}

inline void expect_no_crash_or_hang() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGALRM}) {
    std::signal(signal, [](int caught) {
      const char* text = caught == SIGALRM ? "expected a return, actual: a hang\n" : "expected a return, actual: a crash\n";
      _exit(write(STDOUT_FILENO, text, std::strlen(text)) < 0 ? cannot_run : fault);
    });
  }
}

// Host memory that passes for a pointer to anything. Zeros follow its content.
struct Bytes {
  explicit Bytes(size_t count, const void* from = nullptr) : size(count), memory(count + 4096) {
    if (from) std::memcpy(memory.data(), from, count);
  }
  template <class T>
  operator T*() const { return (T*)memory.data(); }

  size_t size;
  std::vector<char> memory;
};

template <class T>
Bytes values(std::initializer_list<T> list) { return Bytes(list.size() * sizeof(T), list.begin()); }
//@ unreadable

// The job passed an address that cannot be read.
struct unreadable {
  template <class T>
  operator T*() const { return (T*)mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
};
//@ create(

inline cudnnBackendDescriptor_t create(cudnnBackendDescriptorType_t type, int line = __builtin_LINE()) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  set_up(cudnnBackendCreateDescriptor(type, &descriptor), line);
  return descriptor;
}

template <class T>
void set(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
         std::initializer_list<T> list, int line = __builtin_LINE()) {
  set_up(cudnnBackendSetAttribute(descriptor, name, type, list.size(), list.begin()), line);
}
//@ workspace_size(

inline size_t workspace_size(cudnnBackendDescriptor_t plan) {
  int64_t count = 0, bytes = 0;
  cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &bytes);
  return bytes;
}
//@ overridden_workspace_size(

// Before 9.23 a plan has one size of workspace for all shapes.
inline size_t overridden_workspace_size([[maybe_unused]] cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                        [[maybe_unused]] cudnnBackendDescriptor_t shapes) {
  size_t bytes = 0;
#if CUDNN_VERSION >= 92300
  cudnnGetExecutionPlanWorkspaceSize(handle, plan, shapes, &bytes);
#endif
  return std::max(bytes, workspace_size(plan));
}
//@ configure(

// An older release lacks some attributes, which is no matter where they are zero.
inline void configure(cublasLtMatmulAlgo_t& algo, cublasLtMatmulAlgoConfigAttributes_t name, const Bytes& value,
                      int line = __builtin_LINE()) {
  const Bytes current(value.size);
  size_t written = 0;
  cublasLtMatmulAlgoConfigGetAttribute(&algo, name, current, value.size, &written);
  if (current.memory != value.memory) set_up(cublasLtMatmulAlgoConfigSetAttribute(&algo, name, value, value.size), line);
}
//@ Buffer

enum Space { device, managed, pinned, host };

// Memory with the job's alignment, and no larger one, between two guard zones. Negative strides reach `below`.
struct Buffer {
  static constexpr int64_t guard = 4096;

  Buffer(Space space, int64_t bytes, int64_t alignment, int64_t bytes_below = 0) : size(bytes), below(bytes_below) {
    const size_t whole = below + size + 2 * (guard + 256);
    void* start = nullptr;
    if (space == host || !has_gpu()) start = std::calloc(whole, 1);
    else if (space == device) need(cudaMalloc(&start, whole));
    else need(space == managed ? cudaMallocManaged(&start, whole) : cudaMallocHost(&start, whole));
    if (!start) leave(cannot_run, "cannot run here: too little host memory");
    address = (char*)(((uintptr_t)start + 255) / 256 * 256) + guard + below + alignment % 256;
    for (int64_t zone : {-below - guard, size}) copy(address + zone, std::string(guard, 1).data(), guard);
  }
  Buffer(const Buffer&) = delete;
  template <class T>
  operator T*() const { return (T*)address; }

  static void copy(void* to, const void* from, size_t bytes) {
    if (has_gpu()) need(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    else std::memcpy(to, from, bytes);
  }
  void write(int64_t offset, const Bytes& bytes) { copy(address + offset, bytes, bytes.size); }
  Bytes read(int64_t offset, int64_t count) const {
    Bytes bytes(count);
    copy(bytes, address + offset, count);
    return bytes;
  }
  Bytes read() const { return read(-below, below + size); }

  // Repeats the period all over it.
  void fill(const Bytes& period) {
    char* start = address - below;
    int64_t done = std::min<int64_t>(period.size, below + size);
    for (copy(start, period, done); done < below + size; done *= 2) copy(start + done, start, std::min(done, below + size - done));
  }

  int64_t size, below;
  char* address;
};
//@ expect_guards(

inline void expect_guards(const char* name, const Buffer& buffer) {
  for (int64_t zone : {-buffer.below - Buffer::guard, buffer.size}) {
    const Bytes bytes = buffer.read(zone, Buffer::guard);
    const long written = Buffer::guard - std::count(bytes.memory.begin(), bytes.memory.end(), 1);
    if (written == 0) continue;
    std::printf("bytes written %s %s: expected 0, actual %ld\n", zone < 0 ? "before" : "after", name, written);
    verdict = fault;
  }
}
//@ Type

// A number format. `finite_only` has no infinity, `saturating` no NaN either, and `power` is a bare exponent.
struct Type {
  enum Coding { ieee, finite_only, saturating, no_sign, power, signed_integer, unsigned_integer, boolean };

  int sign_bit() const { return coding == no_sign ? bits : bits - 1; }
  int bias() const { return (1 << (sign_bit() - mantissa - 1)) - 1; }

  // For numbers within its range.
  uint64_t encode(double number) const {
    if (coding >= signed_integer) return coding == boolean ? number != 0 : (uint64_t)(int64_t)number & ~0ull >> (64 - bits);
    if (coding == power) return std::ilogb(number) + 127;
    if (number == 0) return 0;
    const int exponent = std::max(std::ilogb(number), 1 - bias());
    const uint64_t steps = std::nearbyint(std::ldexp(std::fabs(number), mantissa - exponent));
    return (uint64_t)(number < 0 && coding != no_sign) << sign_bit() | (((uint64_t)(exponent + bias() - 1) << mantissa) + steps);
  }

  double decode(const char* bytes) const {
    uint64_t raw = 0;
    std::memcpy(&raw, bytes, bits / 8);
    if (coding == signed_integer) return (int64_t)(raw << (64 - bits)) >> (64 - bits);
    if (coding > signed_integer) return raw;
    if (coding == power) return raw == 255 ? NAN : std::ldexp(1.0, (int)raw - 127);
    const uint64_t ones = ~0ull >> (64 - sign_bit()), fraction = raw & ((1ull << mantissa) - 1), exponent = (raw & ones) >> mantissa;
    const double sign = raw > ones ? -1 : 1;
    if (coding == ieee && exponent == ones >> mantissa) return fraction ? NAN : sign * INFINITY;
    if ((coding == finite_only || coding == no_sign) && (raw & ones) == ones) return NAN;
    return sign * std::ldexp(fraction + (exponent ? 1ull << mantissa : 0), std::max<int>(exponent, 1) - bias() - mantissa);
  }

  int bits, mantissa;
  Coding coding;
};
//@ random_numbers(

// Each is low + width * unit. With `levels` the unit is an integer below that, and otherwise in [0, 1).
inline Bytes random_numbers(Type type, int64_t count, uint64_t seed, double low, double width, int levels = 0) {
  std::mt19937_64 generator(seed);
  Bytes bytes((count * type.bits + 7) / 8);
  for (int64_t bit = 0; bit < count * type.bits; bit += type.bits) {
    const double unit = std::ldexp(generator() >> 11, -53);
    const uint64_t raw = type.encode(low + width * (levels ? std::floor(unit * levels) : unit)) << bit % 8;
    for (int byte = 0; byte * 8 < type.bits; ++byte) bytes.memory[bit / 8 + byte] |= raw >> 8 * byte;
  }
  return bytes;
}
//@ file(

// One that lies beside this program, or else beside its source.
inline Bytes file(const std::string& name) {
  const auto beside = [&](const std::string& other) { return other.substr(0, other.rfind('/') + 1) + name; };
  char program[4096] = "";
  const bool is_here = readlink("/proc/self/exe", program, 4095) > 0 && access(beside(program).c_str(), R_OK) == 0;
  const std::string path = beside(is_here ? program : __FILE__);
  std::ifstream stream(path, std::ios::binary | std::ios::ate);
  Bytes bytes(stream ? (size_t)stream.tellg() : 0);
  if (!stream.seekg(0).read(bytes, bytes.size)) leave(cannot_run, "cannot run here: cannot read " + path);
  return bytes;
}
//@ Runs

// Where a tensor lies: runs of adjacent bytes, repeated along axes of {count, stride}, the innermost first.
struct Runs {
  template <class Visit>
  void each(const Visit& visit, int64_t offset = 0, size_t outer = 0) const {
    if (outer == axes.size()) return visit(offset);
    const auto [count, stride] = axes[axes.size() - 1 - outer];
    for (int64_t index = 0; index < count; ++index) each(visit, offset + index * stride, outer + 1);
  }

  int64_t bytes;
  std::vector<std::pair<int64_t, int64_t>> axes;
};
//@ load(

inline void load(Buffer& buffer, const Runs& runs, const Bytes& packed) {
  Bytes all = buffer.read();
  size_t done = 0;
  runs.each([&](int64_t offset) {
    if (done + runs.bytes > packed.size) leave(cannot_run, "cannot run here: a data file is too short");
    std::memcpy(&all.memory[buffer.below + offset], &packed.memory[done], runs.bytes);
    done += runs.bytes;
  });
  buffer.write(-buffer.below, all);
}
//@ expect_finite(

inline void expect_finite(const char* name, const Buffer& buffer, Type type, const Runs& runs, bool allows_minus_infinity) {
  const Bytes all = buffer.read();
  long count = 0;
  runs.each([&](int64_t offset) {
    for (int64_t at = offset; at < offset + runs.bytes; at += type.bits / 8) {
      const double number = type.decode(&all.memory[buffer.below + at]);
      count += !std::isfinite(number) && !(allows_minus_infinity && number < 0);
    }
  });
  std::printf("NaN or Inf in %s: expected 0, actual %ld\n", name, count);
  if (count > 0) verdict = fault;
}
//@ expect_padding(

inline void expect_padding(const char* name, const Buffer& buffer, const Runs& runs, Bytes before) {
  const Bytes after = buffer.read();
  runs.each([&](int64_t offset) { std::memcpy(&before.memory[buffer.below + offset], &after.memory[buffer.below + offset], runs.bytes); });
  if (before.memory == after.memory) return;
  std::printf("between the elements of %s: expected no change, actual: written\n", name);
  verdict = fault;
}
//@ expect_element(

// `expected` is from a reference in double precision, and `tolerance` bounds the rounding of a correct result.
inline void expect_element(const char* name, const Buffer& buffer, Type type, int64_t offset, double expected, double tolerance) {
  const double actual = type.decode(buffer.read(offset * type.bits / 8, type.bits / 8));
  const bool is_right = std::fabs(actual - expected) <= tolerance;
  std::printf("%s: expected %.6g within %.2g, actual %.6g%s\n", name, expected, tolerance, actual, is_right ? "" : "  <- wrong");
  if (!is_right) verdict = fault;
}
//@ expect_same(

inline void expect_same(const char* name, const Buffer& buffer) {
  static std::map<const Buffer*, std::vector<char>> first;
  const std::vector<char> now = buffer.read().memory;
  if (first.emplace(&buffer, now).first->second == now) return;
  std::printf("%s: expected the first run's bytes, actual: others\n", name);
  verdict = fault;
}
