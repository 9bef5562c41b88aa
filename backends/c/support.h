/* This code also serves the headers of earlier releases, so its structs grow only at their ends. */
#if defined(TILE_OPT_SUPPORT_1) && !defined(TILE_OPT_SUPPORT_2)
#error "include this header before those that an earlier release of tile-opt wrote"
#elif !defined(TILE_OPT_SUPPORT_2)
#define TILE_OPT_SUPPORT_1
#define TILE_OPT_SUPPORT_2

#include <cuda.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TILE_MAX_RANK 16

typedef enum {
  TILE_I1, TILE_I8, TILE_I16, TILE_I32, TILE_I64, TILE_F16, TILE_BF16, TILE_F32, TILE_F64,
  TILE_F8E4M3FN, TILE_F8E5M2, TILE_F8E8M0FNU
} tile_type;

/* Strides count elements. */
typedef struct {
  CUdeviceptr data;
  tile_type type;
  int rank;
  int64_t shape[TILE_MAX_RANK];
  int64_t strides[TILE_MAX_RANK];
} tile_tensor;

/* CUDA_SUCCESS, or what went wrong. A wrong argument gives CUDA_ERROR_INVALID_VALUE and is named. */
typedef struct {
  CUresult code;
  char message[256];
} tile_status;

/* Describes a row-major tensor. */
static inline tile_tensor tile_dense(CUdeviceptr data, tile_type type, int rank, const int64_t *shape) {
  tile_tensor tensor;
  uint64_t stride = 1;
  memset(&tensor, 0, sizeof tensor);
  tensor.data = data;
  tensor.type = type;
  tensor.rank = rank;
  for (int axis = rank <= TILE_MAX_RANK ? rank - 1 : -1; axis >= 0; axis--) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = (int64_t)stride;
    stride *= (uint64_t)shape[axis];
  }
  return tensor;
}

/* The names below are the header's own. Those that return int give 0 after recording a failure. */

enum { TILE_OPT_MAX_EXTENT = 2147483647, TILE_OPT_STAND_IN_BYTES = 16, TILE_OPT_CACHED_DEVICES = 32 };

typedef struct {
  const char *name;
  unsigned threads;
  int shared_bytes;
  CUkernel handles[2];
  /* A bit for each device and handle for which the shared memory has been reserved. */
  uint64_t prepared;
  /* Bit i sets the launch attribute whose CUlaunchAttributeID is i to 1. */
  uint32_t attributes;
} tile_opt_kernel;

/* Where a program runs: on all later chips, on one chip, or on the later chips of its family. */
enum { TILE_OPT_LATER, TILE_OPT_CHIP, TILE_OPT_FAMILY };

typedef struct {
  const char *target;
  int capability, portability, shared_bytes;
  const void *cubin, *ptx;
  tile_opt_kernel *kernels;
  /* Loaded from the PTX, and from the cubin. */
  CUlibrary libraries[2];
  int cubin_refused;
} tile_opt_program;

/* In `shape` and `strides`, -1 stands for any value. */
typedef struct {
  const char *name;
  tile_type type;
  int rank, row_major, align, written;
  int64_t shape[TILE_MAX_RANK], strides[TILE_MAX_RANK];
} tile_opt_spec;

typedef struct {
  tile_status status;
  CUstream stream;
  CUdevice device;
  tile_opt_program *program;
  int capability, uses_cubin;
  CUdeviceptr *workspaces;
  size_t workspace_count;
} tile_opt_call;

static inline int tile_opt_fail(tile_opt_call *call, CUresult code, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(call->status.message, sizeof call->status.message, format, values);
  va_end(values);
  call->status.code = code;
  return 0;
}

#define TILE_OPT_REFUSE(call, format, ...) \
  tile_opt_fail(call, CUDA_ERROR_INVALID_VALUE, "argument '%s' " format, __VA_ARGS__)

static inline int tile_opt_ok(tile_opt_call *call, CUresult code, const char *action) {
  const char *text = NULL;
  if (code == CUDA_SUCCESS) return 1;
  cuGetErrorString(code, &text);
  return tile_opt_fail(call, code, "%s failed: %s (CUDA error %d)", action, text ? text : "unknown", (int)code);
}

static inline int tile_opt_attribute(const tile_opt_call *call, CUdevice_attribute attribute) {
  int value = 0;
  cuDeviceGetAttribute(&value, attribute, call->device);
  return value;
}

/* Picks the first program that the current context's device can run. */
static inline int tile_opt_begin(tile_opt_call *call, CUstream stream, tile_opt_program *programs, int count) {
  memset(call, 0, sizeof *call);
  call->stream = stream;
  if (!tile_opt_ok(call, cuCtxGetDevice(&call->device), "finding the current CUDA context")) return 0;
  int capability = 10 * tile_opt_attribute(call, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   tile_opt_attribute(call, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  int shared_bytes = tile_opt_attribute(call, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  call->capability = capability;
  for (int i = 0; i < count; i++) {
    tile_opt_program *program = call->program = &programs[i];
    const int in_family = program->capability / 10 == capability / 10;
    const int runs = program->portability == TILE_OPT_CHIP
                         ? program->capability == capability
                         : program->capability <= capability && (in_family || program->portability == TILE_OPT_LATER);
    call->uses_cubin = in_family && !__atomic_load_n(&program->cubin_refused, __ATOMIC_ACQUIRE);
    if (runs && program->shared_bytes <= shared_bytes) return 1;
  }
  return tile_opt_fail(call, CUDA_ERROR_NO_BINARY_FOR_GPU, "kernels built for %s%s cannot run on sm_%d",
                       programs[0].target, count > 1 ? " and earlier targets" : "", capability);
}

static inline tile_status tile_opt_end(tile_opt_call *call) {
  for (size_t i = 0; i < call->workspace_count; i++) cuMemFreeAsync(call->workspaces[i], call->stream);
  free(call->workspaces);
  return call->status;
}

static inline int64_t tile_opt_item_bytes(tile_type type) {
  static const int bytes[] = {1, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1, 1};
  return bytes[type];
}

static inline const char *tile_opt_type_name(tile_type type) {
  static const char *const names[] = {"i1",   "i8",  "i16", "i32",      "i64",    "f16",
                                      "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2", "f8E8M0FNU"};
  return (unsigned)type <= TILE_F8E8M0FNU ? names[type] : "an unknown type";
}

static inline uint64_t tile_opt_dense_bytes(const tile_tensor *tensor) {
  uint64_t bytes = (uint64_t)tile_opt_item_bytes(tensor->type);
  for (int axis = 0; axis < tensor->rank; axis++) bytes *= (uint64_t)tensor->shape[axis];
  return bytes;
}

static inline uint64_t tile_opt_span_bytes(const tile_tensor *tensor) {
  uint64_t span = 1;
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->shape[axis] == 0) return 0;
    span += (uint64_t)(tensor->shape[axis] - 1) * (uint64_t)tensor->strides[axis];
  }
  return span * (uint64_t)tile_opt_item_bytes(tensor->type);
}

static inline int tile_opt_check_shape(tile_opt_call *call, const tile_opt_spec *spec, const tile_tensor *tensor) {
  if (tensor->type != spec->type)
    return TILE_OPT_REFUSE(call, "must have element type %s, but has %s", spec->name,
                           tile_opt_type_name(spec->type), tile_opt_type_name(tensor->type));
  if (tensor->rank != spec->rank)
    return TILE_OPT_REFUSE(call, "must have rank %d, but has %d", spec->name, spec->rank, tensor->rank);
  for (int axis = 0; axis < spec->rank; axis++) {
    long long extent = tensor->shape[axis], want = spec->shape[axis];
    if (want >= 0 && extent != want)
      return TILE_OPT_REFUSE(call, "must have extent %lld on axis %d, but has %lld", spec->name, want, axis, extent);
    if (extent < 0 || extent > TILE_OPT_MAX_EXTENT)
      return TILE_OPT_REFUSE(call, "has extent %lld on axis %d, outside 0 to 2147483647", spec->name, extent, axis);
  }
  return 1;
}

/* Also replaces the stride of an axis with one element, which is arbitrary. */
static inline int tile_opt_check(tile_opt_call *call, const tile_opt_spec *spec, tile_tensor *tensor) {
  if (!tile_opt_check_shape(call, spec, tensor)) return 0;
  const tile_tensor dense = tile_dense(0, tensor->type, tensor->rank, tensor->shape);
  const int empty = tile_opt_dense_bytes(tensor) == 0;
  for (int axis = 0; axis < spec->rank; axis++) {
    long long want = spec->row_major ? dense.strides[axis] : spec->strides[axis], stride = tensor->strides[axis];
    if (empty || tensor->shape[axis] == 1) tensor->strides[axis] = stride = want < 0 ? 0 : want;
    else if (want >= 0 && stride != want)
      return TILE_OPT_REFUSE(call, "must have stride %lld on axis %d, but has %lld", spec->name, want, axis, stride);
    else if (stride < 0)
      return TILE_OPT_REFUSE(call, "has the negative stride %lld on axis %d", spec->name, stride, axis);
    else if (stride == 0 && spec->written)
      return TILE_OPT_REFUSE(call, "is written, so it may not repeat elements (stride 0 on axis %d)", spec->name, axis);
    long long bytes = stride * tile_opt_item_bytes(spec->type);
    if (!empty && axis < spec->rank - 1 && bytes % spec->align)
      return TILE_OPT_REFUSE(call, "must be aligned to %d bytes, but its stride on axis %d is %lld bytes",
                             spec->name, spec->align, axis, bytes);
  }
  if (empty) return 1;
  if (tensor->data % (unsigned)spec->align)
    return TILE_OPT_REFUSE(call, "must be aligned to %d bytes, but its address is %d past a multiple of that",
                           spec->name, spec->align, (int)(tensor->data % (unsigned)spec->align));
  return 1;
}

static inline int tile_opt_argument(tile_opt_call *call, const tile_opt_spec *spec, tile_tensor *tensor) {
  int ordinal = -1;
  if (!tile_opt_check(call, spec, tensor)) return 0;
  if (tile_opt_dense_bytes(tensor) == 0) return 1;
  /* Memory of a graph that is being captured has no owner yet, so only a known, other owner is refused then. */
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, tensor->data) != CUDA_SUCCESS)
    cuStreamIsCapturing(call->stream, &capture);
  if (ordinal == (int)call->device || capture != CU_STREAM_CAPTURE_STATUS_NONE) return 1;
  return TILE_OPT_REFUSE(call, "must be in the memory of the current device, %d", spec->name, (int)call->device);
}

/* Views with gaps may interleave without sharing an element, so only certain overlaps count. */
static inline int tile_opt_apart(tile_opt_call *call, const char *written_name, const tile_tensor *written,
                                 const char *other_name, const tile_tensor *other) {
  const tile_tensor *low = written->data <= other->data ? written : other, *high = low == other ? written : other;
  uint64_t distance = high->data - low->data, span = tile_opt_span_bytes(low);
  if (distance >= span || tile_opt_span_bytes(high) == 0 || (distance && span != tile_opt_dense_bytes(low))) return 1;
  return TILE_OPT_REFUSE(call, "is written, so it may not overlap argument '%s'", written_name, other_name);
}

static inline int tile_opt_allocate(tile_opt_call *call, CUdeviceptr *data, uint64_t bytes) {
  void *grown = realloc(call->workspaces, (call->workspace_count + 1) * sizeof(CUdeviceptr));
  if (!grown) return tile_opt_fail(call, CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  call->workspaces = (CUdeviceptr *)grown;
  if (!tile_opt_ok(call, cuMemAllocAsync(data, bytes ? bytes : 1, call->stream), "allocating a workspace")) return 0;
  call->workspaces[call->workspace_count++] = *data;
  return 1;
}

static inline int tile_opt_workspace(tile_opt_call *call, const tile_opt_spec *spec, tile_tensor *tensor,
                                     const int64_t *shape) {
  *tensor = tile_dense(0, spec->type, spec->rank, shape);
  return tile_opt_check(call, spec, tensor) && tile_opt_allocate(call, &tensor->data, tile_opt_dense_bytes(tensor));
}

static inline int tile_opt_clear(tile_opt_call *call, CUdeviceptr data, uint64_t bytes) {
  return bytes == 0 || tile_opt_ok(call, cuMemsetD8Async(data, 0, bytes, call->stream), "clearing a tensor");
}

/* `axes` and `box` are innermost first, as the driver takes them. */
typedef struct {
  int data_type, swizzle, rank, axes[5];
  cuuint32_t box[5];
  /* A bit that the driver sets wrongly in the maps of small tensors. */
  struct {
    int clear_bit, below_bytes, last_capability;
  } patch;
} tile_opt_map_spec;

/* Room for a map at an aligned address, whichever compiler is used. */
typedef struct {
  unsigned char bytes[256];
} tile_opt_map;

static inline void *tile_opt_map_address(tile_opt_map *map) {
  return map->bytes + (128 - (uintptr_t)map->bytes % 128) % 128;
}

static inline int tile_opt_encode(tile_opt_call *call, const tile_opt_map_spec *spec, tile_opt_map *map,
                                  const tile_tensor *tensor) {
  static const cuuint32_t ones[5] = {1, 1, 1, 1, 1};
  cuuint64_t extents[5], strides[6] = {0}, span = (cuuint64_t)tile_opt_item_bytes(tensor->type);
  CUdeviceptr data = tensor->data;
  /* The driver cannot describe an empty tensor. One zero in fresh memory behaves the same. */
  const int empty = tile_opt_dense_bytes(tensor) == 0;
  if (empty && !(tile_opt_allocate(call, &data, TILE_OPT_STAND_IN_BYTES) &&
                 tile_opt_clear(call, data, TILE_OPT_STAND_IN_BYTES)))
    return 0;
  for (int i = 0; i < spec->rank; i++) {
    int64_t stride_bytes = tensor->strides[spec->axes[i]] * tile_opt_item_bytes(tensor->type);
    extents[i] = (cuuint64_t)(empty ? 1 : tensor->shape[spec->axes[i]]);
    strides[i] = (cuuint64_t)(empty ? (int64_t)TILE_OPT_STAND_IN_BYTES : stride_bytes);
    span += (extents[i] - 1) * strides[i];
  }
  CUresult code = cuTensorMapEncodeTiled(
      (CUtensorMap *)tile_opt_map_address(map), (CUtensorMapDataType)spec->data_type, (cuuint32_t)spec->rank,
      (void *)(uintptr_t)data, extents, strides + 1, spec->box, ones, CU_TENSOR_MAP_INTERLEAVE_NONE,
      (CUtensorMapSwizzle)spec->swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (call->capability <= spec->patch.last_capability && span < (cuuint64_t)spec->patch.below_bytes) {
    unsigned char *byte = (unsigned char *)tile_opt_map_address(map) + spec->patch.clear_bit / 8;
    *byte = (unsigned char)(*byte & ~(1u << spec->patch.clear_bit % 8));
  }
  return tile_opt_ok(call, code, "cuTensorMapEncodeTiled");
}

/* Threads may race here: one library wins, and the others are unloaded. */
static inline int tile_opt_load(tile_opt_call *call, tile_opt_kernel *kernel, CUkernel *handle) {
  tile_opt_program *program = call->program;
  CUlibrary *slot = &program->libraries[call->uses_cubin];
  CUlibrary library = __atomic_load_n(slot, __ATOMIC_ACQUIRE), first = NULL;
  if (!library) {
    const void *image = call->uses_cubin ? program->cubin : program->ptx;
    CUresult code = cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0);
    if (!tile_opt_ok(call, code, "loading the kernels")) return 0;
    if (!__atomic_compare_exchange_n(slot, &first, library, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      cuLibraryUnload(library);
      library = first;
    }
  }
  if (!tile_opt_ok(call, cuLibraryGetKernel(handle, library, kernel->name), "finding a kernel")) return 0;
  __atomic_store_n(&kernel->handles[call->uses_cubin], *handle, __ATOMIC_RELEASE);
  return 1;
}

static inline int tile_opt_prepare(tile_opt_call *call, tile_opt_kernel *kernel, CUkernel *handle) {
  *handle = __atomic_load_n(&kernel->handles[call->uses_cubin], __ATOMIC_ACQUIRE);
  if (!*handle && !tile_opt_load(call, kernel, handle)) return 0;
  uint64_t bit = call->device < (CUdevice)TILE_OPT_CACHED_DEVICES ? (uint64_t)1 << (2 * call->device + call->uses_cubin) : 0;
  if (__atomic_load_n(&kernel->prepared, __ATOMIC_ACQUIRE) & bit) return 1;
  CUresult code = cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->shared_bytes,
                                       *handle, call->device);
  if (!tile_opt_ok(call, code, "reserving shared memory")) return 0;
  __atomic_fetch_or(&kernel->prepared, bit, __ATOMIC_RELEASE);
  return 1;
}

static inline CUresult tile_opt_enqueue(const tile_opt_kernel *kernel, CUkernel handle, unsigned blocks,
                                        CUstream stream, void **parameters) {
  const unsigned shared_bytes = (unsigned)kernel->shared_bytes;
  if (!kernel->attributes)
    return cuLaunchKernel((CUfunction)handle, blocks, 1, 1, kernel->threads, 1, 1, shared_bytes, stream, parameters, NULL);
  CUlaunchAttribute attributes[32];
  CUlaunchConfig config = {blocks, 1, 1, kernel->threads, 1, 1, shared_bytes, stream, attributes, 0};
  for (int id = 0; id < 32; id++) {
    if (!(kernel->attributes >> id & 1)) continue;
    CUlaunchAttribute *attribute = &attributes[config.numAttrs++];
    memset(attribute, 0, sizeof *attribute);
    attribute->id = (CUlaunchAttributeID)id;
    /* Every flag is an int at the start of the union. */
    attribute->value.cooperative = 1;
  }
  return cuLaunchKernelEx(&config, (CUfunction)handle, parameters, NULL);
}

static inline int tile_opt_start(tile_opt_call *call, int index, int64_t blocks, void **parameters) {
  tile_opt_kernel *kernel = &call->program->kernels[index];
  CUkernel handle;
  if (blocks == 0) return 1;
  if (blocks < 0 || blocks > TILE_OPT_MAX_EXTENT)
    return tile_opt_fail(call, CUDA_ERROR_INVALID_VALUE, "the grid of '%s' has more than 2147483647 blocks", kernel->name);
  if (tile_opt_prepare(call, kernel, &handle)) {
    CUresult code = tile_opt_enqueue(kernel, handle, (unsigned)blocks, call->stream, parameters);
    if (tile_opt_ok(call, code, "cuLaunchKernel")) return 1;
    /* A library is loaded lazily, so the driver may refuse it as late as this. */
    if (code != CUDA_ERROR_INVALID_IMAGE && code != CUDA_ERROR_NO_BINARY_FOR_GPU) return 0;
  }
  if (!call->uses_cubin) return 0;
  /* A chip of another family, or a driver that refuses the cubin, compiles the PTX. */
  call->uses_cubin = 0;
  memset(&call->status, 0, sizeof call->status);
  if (!tile_opt_start(call, index, blocks, parameters)) return 0;
  __atomic_store_n(&call->program->cubin_refused, 1, __ATOMIC_RELEASE);
  return 1;
}

/* Host integers are held as int64_t: signed, except that an i1 is 0 or 1. Arithmetic wraps in uint64_t. */
static inline uint64_t tile_opt_unsigned(int64_t value, int bits) {
  return (uint64_t)value << (64 - bits) >> (64 - bits);
}

static inline int64_t tile_opt_signed(int64_t value, int bits) {
  return (int64_t)((uint64_t)value << (64 - bits)) >> (64 - bits);
}

static inline int64_t tile_opt_wrap(uint64_t value, int bits) {
  return bits == 1 ? (int64_t)(value & 1) : tile_opt_signed((int64_t)value, bits);
}

/* Signed division toward zero (rounding 0), down (-1) or up (1). INT64_MIN / -1 wraps instead of trapping. */
static inline uint64_t tile_opt_divide(int64_t a, int64_t b, int rounding) {
  if (b == -1) return 0 - (uint64_t)a;
  int direction = (a < 0) == (b < 0) ? 1 : -1;
  return (uint64_t)(a / b + (a % b != 0 && direction == rounding ? rounding : 0));
}

static inline int64_t tile_opt_saturate(double value, int bits) {
  const uint64_t limit = (uint64_t)1 << (bits - 1);
  const int64_t most = (int64_t)(limit - 1);
  return value >= (double)limit ? most : value <= -(double)limit ? -most - 1 : value == value ? (int64_t)value : 0;
}

static inline double tile_opt_float(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

#endif
