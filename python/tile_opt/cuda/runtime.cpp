// The part of CUDA's runtime that programs commonly use, with the simulator as its GPU. Device memory is the
// host's, and all work is done by the time that its call returns. _program.py defines the SIMULATED_ macros.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <map>
#include <string>
#include <utility>

namespace {

// Python's functions. One that fails ends the process.
using Hook = void (*)(const uint64_t *arguments, size_t count);
struct Host {
  Hook launch, note_memory, copy_variable, encode_tensor_map;
};

template <typename... Arguments> void ask(Hook Host::*hook, Arguments... arguments) {
  static const Host *host = reinterpret_cast<const Host *>(std::stoull(std::getenv("TILE_CUDA_HOST")));
  const uint64_t words[] = {(uint64_t)arguments...};
  (host->*hook)(words, sizeof...(arguments));
}

constexpr size_t kAlignment = 256;
constexpr int kDefaultSharedBytes = 48 * 1024;
constexpr int kReservedSharedBytes = 1024;
constexpr int kThreadsPerSm = SIMULATED_SHARED_BYTES > 128 * 1024 && SIMULATED_CAPABILITY != 110 ? 2048 : 1536;
constexpr size_t kMemoryBytes = size_t(4) << 30;

// A kernel or a variable.
struct Symbol {
  const char *name;
  int max_dynamic_shared_bytes = kDefaultSharedBytes;
};

// The program's own constructors and destructors use these, so they are made on demand and never destroyed.
std::map<const void *, Symbol> &symbols() {
  static auto *by_host_address = new std::map<const void *, Symbol>;
  return *by_host_address;
}

std::map<const char *, size_t> &allocations() {
  static auto *sizes = new std::map<const char *, size_t>;
  return *sizes;
}

thread_local cudaLaunchConfig_t pending_launch;
thread_local cudaError_t last_error = cudaSuccess;

// Many programs never look at the code.
cudaError_t fail(const char *problem) {
  std::fprintf(stderr, "error: %s\n", problem);
  return last_error = cudaErrorInvalidValue;
}

// Whether the bytes start in an allocation, and end outside it.
bool overruns(const void *pointer, size_t size) {
  const char *start = static_cast<const char *>(pointer);
  const auto next = allocations().upper_bound(start);
  if (next == allocations().begin()) return false;
  const char *end = std::prev(next)->first + std::prev(next)->second;
  return start < end && start + size > end;
}

template <typename Result, typename Value> cudaError_t give(Result *result, Value value) {
  *result = (Result)value;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t &config, const void *function, void **arguments, bool cooperative) {
  const Symbol &kernel = symbols().at(function);
  if (config.dynamicSmemBytes > size_t(kernel.max_dynamic_shared_bytes))
    return fail("the launch needs more shared memory than cudaFuncAttributeMaxDynamicSharedMemorySize allows");
  dim3 grid = config.gridDim, block = config.blockDim, cluster(0, 0, 0);
  for (unsigned index = 0; index < config.numAttrs; index++) {
    const auto &[id, padding, value] = config.attrs[index];
    if (id == cudaLaunchAttributeCooperative) cooperative = value.cooperative;
    if (id == cudaLaunchAttributeClusterDimension) cluster = dim3(value.clusterDim.x, value.clusterDim.y, value.clusterDim.z);
  }
  ask(&Host::launch, kernel.name, arguments, config.dynamicSmemBytes, cooperative, grid.x, grid.y, grid.z, block.x,
      block.y, block.z, cluster.x, cluster.y, cluster.z);
  return cudaSuccess;
}

} // namespace

// These have nothing to do.
#define SUCCEEDS(name, ...) \
  cudaError_t name(__VA_ARGS__) { return cudaSuccess; }

extern "C" {

// What nvcc's own code calls.
void **__cudaRegisterFatBinary(void *binary) { return static_cast<void **>(binary); }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }
void __cudaRegisterFunction(void **, const char *stub, char *, const char *name, int, uint3 *, uint3 *, dim3 *, dim3 *, int *) {
  symbols()[stub] = {name};
}
void __cudaRegisterVar(void **, char *stub, char *, const char *name, int, size_t, int, int) { symbols()[stub] = {name}; }
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t) {
  pending_launch = {grid, block, shared};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *) {
  *grid = pending_launch.gridDim, *block = pending_launch.blockDim;
  return give(shared, pending_launch.dynamicSmemBytes);
}
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function) { return give(kernel, function); }
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t) {
  return launch({grid, block, shared}, kernel, arguments, false);
}

// Launches.
cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t) {
  return launch({grid, block, shared}, function, arguments, false);
}
cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t) {
  return launch({grid, block, shared}, function, arguments, true);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
  return launch(*config, function, arguments, false);
}
cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > SIMULATED_SHARED_BYTES) return fail("the chip has less shared memory than cudaFuncSetAttribute asks for");
  return give(&symbols().at(function).max_dynamic_shared_bytes, value);
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *function) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = SIMULATED_CAPABILITY;
  attributes->maxDynamicSharedSizeBytes = symbols().at(function).max_dynamic_shared_bytes;
  return give(&attributes->maxThreadsPerBlock, 1024);
}
// One block to an SM always fits, and keeps persistent grids small.
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *, int, size_t, unsigned) {
  return give(blocks, 1);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *, int, size_t) { return give(blocks, 1); }
cudaError_t cudaOccupancyMaxActiveClusters(int *clusters, const void *, const cudaLaunchConfig_t *config) {
  *clusters = SIMULATED_SMS;
  for (unsigned index = 0; index < config->numAttrs; index++) {
    const auto &shape = config->attrs[index].val.clusterDim;
    if (config->attrs[index].id == cudaLaunchAttributeClusterDimension) *clusters /= shape.x * shape.y * shape.z;
  }
  return cudaSuccess;
}

// Memory. It starts as NaNs.
cudaError_t cudaMalloc(void **pointer, size_t size) {
  if (size == 0) return give(pointer, nullptr);
  if (size >= kMemoryBytes || posix_memalign(pointer, kAlignment, size + kAlignment)) return last_error = cudaErrorMemoryAllocation;
  std::memset(*pointer, 0xff, size);
  allocations()[static_cast<char *>(*pointer)] = size;
  ask(&Host::note_memory, *pointer, size);
  return cudaSuccess;
}
cudaError_t cudaFree(void *pointer) {
  if (!pointer) return cudaSuccess;
  if (!allocations().erase(static_cast<char *>(pointer))) return fail("cudaFree: the pointer is not that of an allocation");
  ask(&Host::note_memory, pointer, 0);
  std::free(pointer);
  return cudaSuccess;
}
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned) { return cudaMalloc(pointer, size); }
cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t) { return cudaMalloc(pointer, size); }
cudaError_t cudaMallocHost(void **pointer, size_t size) { return cudaMalloc(pointer, size); }
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned) { return cudaMalloc(pointer, size); }
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t) { return cudaFree(pointer); }
cudaError_t cudaFreeHost(void *pointer) { return cudaFree(pointer); }
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind) {
  if (overruns(to, size) || overruns(from, size)) return fail("cudaMemcpy goes past the end of an allocation");
  std::memmove(to, from, size);
  return cudaSuccess;
}
cudaError_t cudaMemset(void *to, int value, size_t size) {
  if (overruns(to, size)) return fail("cudaMemset goes past the end of an allocation");
  std::memset(to, value, size);
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, size, kind);
}
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t) { return cudaMemset(to, value, size); }
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind) {
  ask(&Host::copy_variable, symbols().at(symbol).name, offset, from, size, true);
  return cudaSuccess;
}
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind) {
  ask(&Host::copy_variable, symbols().at(symbol).name, offset, to, size, false);
  return cudaSuccess;
}
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) { return give(free, *total = kMemoryBytes); }

// The device.
cudaError_t cudaGetDevice(int *device) { return give(device, 0); }
cudaError_t cudaGetDeviceCount(int *count) { return give(count, 1); }
cudaError_t cudaDriverGetVersion(int *version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int *version) { return give(version, CUDART_VERSION); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *device, int) {
  *device = {"simulated GPU"};
  device->major = SIMULATED_CAPABILITY / 10, device->minor = SIMULATED_CAPABILITY % 10;
  device->multiProcessorCount = SIMULATED_SMS;
  device->totalGlobalMem = kMemoryBytes;
  device->sharedMemPerBlock = kDefaultSharedBytes;
  device->sharedMemPerBlockOptin = SIMULATED_SHARED_BYTES;
  device->sharedMemPerMultiprocessor = SIMULATED_SHARED_BYTES + kReservedSharedBytes;
  device->reservedSharedMemPerBlock = kReservedSharedBytes;
  device->regsPerBlock = device->regsPerMultiprocessor = 65536;
  device->maxThreadsPerMultiProcessor = kThreadsPerSm;
  device->maxThreadsPerBlock = device->maxThreadsDim[0] = device->maxThreadsDim[1] = 1024, device->maxThreadsDim[2] = 64;
  device->maxGridSize[0] = INT32_MAX, device->maxGridSize[1] = device->maxGridSize[2] = 65535;
  device->cooperativeLaunch = device->managedMemory = device->unifiedAddressing = 1;
  device->clusterLaunch = SIMULATED_CAPABILITY >= 90;
  return give(&device->warpSize, 32);
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  const std::map<cudaDeviceAttr, size_t> known = {
      {cudaDevAttrComputeCapabilityMajor, device.major},
      {cudaDevAttrComputeCapabilityMinor, device.minor},
      {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
      {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, device.reservedSharedMemPerBlock},
      {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, device.maxGridSize[2]},
      {cudaDevAttrCooperativeLaunch, device.cooperativeLaunch},
      {cudaDevAttrClusterLaunch, device.clusterLaunch},
      {cudaDevAttrWarpSize, device.warpSize},
  };
  if (known.count(attribute)) return give(value, known.at(attribute));
  return fail(("the simulated GPU has no attribute " + std::to_string(attribute)).c_str());
}
SUCCEEDS(cudaSetDevice, int)
SUCCEEDS(cudaDeviceReset, void)
SUCCEEDS(cudaDeviceSynchronize, void)

// Streams and events. There is no clock.
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return give(stream, nullptr); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) { return give(stream, nullptr); }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) { return give(status, cudaStreamCaptureStatusNone); }
cudaError_t cudaEventCreate(cudaEvent_t *event) { return give(event, nullptr); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) { return give(event, nullptr); }
cudaError_t cudaEventElapsedTime(float *time, cudaEvent_t, cudaEvent_t) { return give(time, NAN); }
SUCCEEDS(cudaStreamSynchronize, cudaStream_t)
SUCCEEDS(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned)
SUCCEEDS(cudaStreamDestroy, cudaStream_t)
SUCCEEDS(cudaEventRecord, cudaEvent_t, cudaStream_t)
SUCCEEDS(cudaEventSynchronize, cudaEvent_t)
SUCCEEDS(cudaEventDestroy, cudaEvent_t)

// Errors.
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char *cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorInvalidValue";
}
const char *cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }

// The driver's functions for tensor maps.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *dims, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  ask(&Host::encode_tensor_map, map, type, rank, address, dims, strides, box, steps, interleave, swizzle, promotion, fill);
  return CUDA_SUCCESS;
}
CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                 const cuuint64_t *dims, const cuuint64_t *strides, const int *lower, const int *upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  ask(&Host::encode_tensor_map, map, type, rank, address, dims, strides, lower, upper, channels, pixels, steps,
      interleave, swizzle, promotion, fill);
  return CUDA_SUCCESS;
}
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult *status) {
  if (status) *status = cudaDriverEntryPointSuccess;
  if (!std::strcmp(name, "cuTensorMapEncodeTiled")) return give(function, cuTensorMapEncodeTiled);
  if (!std::strcmp(name, "cuTensorMapEncodeIm2col")) return give(function, cuTensorMapEncodeIm2col);
  return fail((std::string("the simulated driver has no ") + name).c_str());
}

} // extern "C"
