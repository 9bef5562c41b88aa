/* A stand-in for libcuda on a card with 7 SMs. It prints what would reach the GPU. CAPABILITY names the chip, 90 if
   unset. With DETAILS it prints which image is loaded, and bit 85 of each map; with OLD_DRIVER it refuses cubins. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK return CUDA_SUCCESS
#define WORKSPACE 0x7000000
/* A map holds its description as text, after the bits that launchers may mend. */
#define TEXT_OFFSET 16

CUresult cuInit(unsigned flags) { OK; }
CUresult cuDriverGetVersion(int *version) { *version = 13000; OK; }
CUresult cuGetErrorString(CUresult code, const char **text) { *text = "failure"; OK; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; OK; }
CUresult cuCtxGetDevice(CUdevice *device) { *device = 0; OK; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { OK; }
CUresult cuCtxGetCurrent(CUcontext *context) { OK; }
CUresult cuCtxSetCurrent(CUcontext context) { OK; }
CUresult cuCtxPushCurrent(CUcontext context) { OK; }
CUresult cuCtxPopCurrent(CUcontext *context) { OK; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { OK; }
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr data) { *(int *)value = 0; OK; }
static CUresult load(const char *image) {
  int is_ptx = strncmp(image, ".version", 8) == 0;
  if (!is_ptx && getenv("OLD_DRIVER")) return CUDA_ERROR_INVALID_IMAGE;
  if (getenv("DETAILS")) printf("load %s\n", is_ptx ? "PTX" : "cubin");
  fflush(stdout);
  OK;
}
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { strcpy(name, "stand-in"); OK; }
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) { OK; }
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) { OK; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) { *module = load(image) ? 0 : (CUmodule)1; return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE; }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { *function = (CUfunction)strdup(name); OK; }
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) { OK; }
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *a, void **b, unsigned c, CUlibraryOption *d, void **e, unsigned f) { *library = (CUlibrary)code; return load(code); }
CUresult cuLibraryUnload(CUlibrary library) { OK; }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) { *kernel = (CUkernel)strdup(name); OK; }
CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) { OK; }
CUresult cuMemAllocAsync(CUdeviceptr *data, size_t bytes, CUstream stream) { *data = WORKSPACE; OK; }
CUresult cuMemFreeAsync(CUdeviceptr data, CUstream stream) { OK; }
CUresult cuMemsetD8Async(CUdeviceptr data, unsigned char byte, size_t bytes, CUstream stream) { printf("clear %zu\n", bytes); OK; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  int capability = getenv("CAPABILITY") ? atoi(getenv("CAPABILITY")) : 90;
  *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : attribute == 16 ? 7 : attribute == 97 ? 232448 : 0;
  OK;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *data, const cuuint64_t *extents,
                                const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  char *text = (char *)map + TEXT_OFFSET;
  ((unsigned char *)map)[85 / 8] = 0xff;
  if ((size_t)map % 64) return CUDA_ERROR_INVALID_VALUE;
  text += sprintf(text, "map(%zu,%d,%d", (size_t)data, type, swizzle);
  for (unsigned i = 0; i < rank; i++) text += sprintf(text, ";%lu,%lu,%u", extents[i], i ? strides[i - 1] : 0, box[i]);
  strcpy(text, ")");
  OK;
}

/* The environment variable of the kernel's name gives each parameter's size as a digit, or m for a map. */
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned ty, unsigned tz, unsigned shared,
                        CUstream stream, void **parameters, void **extra) {
  printf("%s %u %u %u", (char *)function, x, threads, shared);
  for (const char *size = getenv((char *)function); *size; size++, parameters++) {
    printf(" %s", *size == 'm' ? (char *)*parameters + TEXT_OFFSET : "");
    if (*size == 'm' && getenv("DETAILS")) printf("[%02x]", ((unsigned char *)*parameters)[85 / 8]);
    for (int i = 0; *size != 'm' && i < *size - '0'; i++) printf("%02x", ((unsigned char *)*parameters)[i]);
  }
  puts("");
  fflush(stdout);
  OK;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
  for (unsigned i = 0; i < config->numAttrs; i++) printf("attribute %d=%d\n", config->attrs[i].id, config->attrs[i].value.cooperative);
  return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX, config->blockDimY, config->blockDimZ,
                        config->sharedMemBytes, config->hStream, parameters, extra);
}
