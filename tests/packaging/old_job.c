/* A failing job that needs no more than glibc 2.17, like the cuBLAS 11 that it is linked with. */

int cublasLtMatmulDescCreate(void** description, int compute_type, int scale_type);
int cublasLtMatmulDescSetAttribute(void* description, int attribute, const void* value, unsigned long size);

int main(void) {
  enum { compute_32f = 68, transpose_a = 3, wrong_size = 1 };
  void* description = 0;
  const int value = 1;
  cublasLtMatmulDescCreate(&description, compute_32f, 0);
  return cublasLtMatmulDescSetAttribute(description, transpose_a, &value, wrong_size) != 0;
}
