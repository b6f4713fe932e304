// The cuBLASLt functions that the benchmarks call. None computes, but descriptors are plain bytes of the
// real size that hold their attributes: the shim learns that layout, and reads it at every use.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "tests/fake/empty/opaque.hpp"

namespace {

// The attribute in row n of a table is kept in word n of the descriptor.
struct Attribute {
  int code;
  std::size_t size;
};
using Table = std::span<const Attribute>;

constexpr auto matmul_table = std::to_array<Attribute>({
    {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, 4},
    {CUBLASLT_MATMUL_DESC_SCALE_TYPE, 4},
    {CUBLASLT_MATMUL_DESC_POINTER_MODE, 4},
    {CUBLASLT_MATMUL_DESC_TRANSA, 4},
    {CUBLASLT_MATMUL_DESC_TRANSB, 4},
    {CUBLASLT_MATMUL_DESC_EPILOGUE, 4},
    {CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, 8},
    {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, 8},
});
constexpr auto layout_table = std::to_array<Attribute>({
    {CUBLASLT_MATRIX_LAYOUT_TYPE, 4},
    {CUBLASLT_MATRIX_LAYOUT_ROWS, 8},
    {CUBLASLT_MATRIX_LAYOUT_COLS, 8},
    {CUBLASLT_MATRIX_LAYOUT_LD, 8},
});
constexpr auto preference_table = std::to_array<Attribute>({{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8}});
constexpr auto algorithm_table = std::to_array<Attribute>({
    {CUBLASLT_ALGO_CONFIG_ID, 4},
    {CUBLASLT_ALGO_CONFIG_TILE_ID, 4},
    {CUBLASLT_ALGO_CONFIG_STAGES_ID, 4},
});

cublasStatus_t set(Table table, std::span<std::uint64_t> words, int code, const void* value,
                   std::size_t size) {
  const auto row = std::ranges::find(table, code, &Attribute::code);
  if (row == table.end() || size != row->size) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&words[row - table.begin()], value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t get(Table table, std::span<const std::uint64_t> words, int code, void* value, std::size_t room,
                   std::size_t* size) {
  const auto row = std::ranges::find(table, code, &Attribute::code);
  if (row == table.end() || (room != 0 && room < row->size)) return CUBLAS_STATUS_INVALID_VALUE;
  if (size != nullptr) *size = row->size;
  if (room != 0) std::memcpy(value, &words[row - table.begin()], row->size);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

size_t cublasLtGetVersion() {
  return CUBLAS_VERSION;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  cutape::empty::create(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  cutape::empty::destroy(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmul, size_t,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  *matmul = {{compute, scale}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  *matmul = new cublasLtMatmulDescOpaque_t{{compute, scale}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmul) {
  delete matmul;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmul,
                                              cublasLtMatmulDescAttributes_t code, const void* value,
                                              size_t size) {
  return set(matmul_table, matmul->data, code, value, size);
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t matmul,
                                              cublasLtMatmulDescAttributes_t code, void* value, size_t room,
                                              size_t* size) {
  return get(matmul_table, matmul->data, code, value, room, size);
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t, cudaDataType type,
                                                 uint64_t rows, uint64_t columns, int64_t ld) {
  *layout = {{type, rows, columns, static_cast<std::uint64_t>(ld)}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t ld) {
  *layout = new cublasLtMatrixLayoutOpaque_t{{type, rows, columns, static_cast<std::uint64_t>(ld)}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete layout;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t code, void* value,
                                                size_t room, size_t* size) {
  return get(layout_table, layout->data, code, value, room, size);
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, size_t) {
  *preference = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t code, void* value,
                                                    size_t room, size_t* size) {
  return get(preference_table, preference->data, code, value, room, size);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t code, void* value,
                                                    size_t room, size_t* size) {
  return get(algorithm_table, algorithm->data, code, value, room, size);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t* results, int* count) {
  *results = {};
  results->algo = {{21, CUBLASLT_MATMUL_TILE_64x64, CUBLASLT_MATMUL_STAGES_64x3}};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void*,
                              cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t, const void*,
                              const void*, cublasLtMatrixLayout_t, void*, cublasLtMatrixLayout_t,
                              const cublasLtMatmulAlgo_t*, void*, size_t, cudaStream_t) {
  return CUBLAS_STATUS_SUCCESS;
}
