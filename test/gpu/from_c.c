/* Multiplies small integers, whose sums bf16 holds exactly, through the emitted header. */
#include "gemm.h"

enum { M = 200, N = 264, K = 56 };
static uint16_t a[M * K], b[N * K], c[M * N];

static uint16_t bf16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16);
}

static int element(int i) { return i * 31 % 97 % 5 - 2; }

static tile_tensor upload(const uint16_t *values, int64_t rows, int64_t columns) {
  CUdeviceptr data;
  cuMemAlloc(&data, rows * columns * 2);
  cuMemcpyHtoD(data, values, rows * columns * 2);
  return tile_dense(data, TILE_BF16, 2, (int64_t[]){rows, columns});
}

int main(void) {
  CUdevice device;
  CUcontext context;
  cuInit(0);
  cuDeviceGet(&device, 0);
  cuDevicePrimaryCtxRetain(&context, device);
  cuCtxSetCurrent(context);
  for (int i = 0; i < M * K; i++) a[i] = bf16(element(i));
  for (int i = 0; i < N * K; i++) b[i] = bf16(element(i + 7));
  memset(c, 0xff, sizeof c);
  tile_tensor A = upload(a, M, K), B = upload(b, N, K), C = upload(c, M, N);
  tile_status status = gemm_launch(NULL, A, B, C);
  if (status.code) puts(status.message);
  cuMemcpyDtoH(c, C.data, sizeof c);
  int right = 0;
  for (int i = 0; i < M * N; i++) {
    int sum = 0;
    for (int k = 0; k < K; k++) sum += element(i / N * K + k) * element(i % N * K + k + 7);
    right += c[i] == bf16(sum);
  }
  printf("%d of %d right\n", right, M * N);
  B.data = (CUdeviceptr)(uintptr_t)b / 16 * 16;
  puts(gemm_launch(NULL, A, B, C).message);
  return 0;
}
