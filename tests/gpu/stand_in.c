/* A stand-in for libcuda.so.1, with three devices.
 *
 * The processor faults on its device memory. A copy is made only when something waits for it, so a missing wait shows as wrong
 * bytes. A call with the wrong context, or none, fails. A reset unmaps a context's pinned memory, and spoils its streams.
 * STAND_IN_FAILS=read, write, pin or all makes those calls fail from then on.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "driver.h"

enum { DEVICES = 3, MOST_BLOCKS = 256 };
#define INVALID_VALUE ((CUresult)1)
#define NO_MEMORY ((CUresult)2)
#define NOT_STARTED ((CUresult)3)
#define NO_DEVICE ((CUresult)100)
#define WRONG_CONTEXT ((CUresult)201)
#define NOT_READY ((CUresult)600)
#define ILLEGAL_ADDRESS ((CUresult)700)
typedef enum { PINNED, PLAIN, MANAGED, POOLED } Kind;

struct CUctx_st { int resets; };
typedef struct { char *to, *from; size_t len; } Copy;
struct CUstream_st { CUcontext context; int resets; Copy *copies; size_t count, made, room, before; };
struct CUevent_st { CUcontext context; CUstream stream; size_t position; };
typedef struct { CUdeviceptr start; size_t len; Kind kind; CUcontext context; } Block;

static struct CUctx_st contexts[DEVICES];
static Block blocks[MOST_BLOCKS];
static int block_count, is_started;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread CUcontext stack[8];
static __thread int depth;

static int fails(const char *what) {
    const char *wanted = getenv("STAND_IN_FAILS");
    return wanted && !strcmp(wanted, what);
}

static CUresult check_context(CUcontext wanted) {
    if (!depth || (wanted && wanted != stack[depth - 1])) return WRONG_CONTEXT;
    return fails("all") ? ILLEGAL_ADDRESS : 0;
}

static CUresult check_stream(CUstream stream) {
    return stream->resets != stream->context->resets ? WRONG_CONTEXT : check_context(stream->context);
}

static Block *block_of(CUdeviceptr address) {
    for (int i = __atomic_load_n(&block_count, __ATOMIC_ACQUIRE) - 1; i >= 0; i--)
        if (address - blocks[i].start < blocks[i].len) return &blocks[i];
    return NULL;
}

static CUresult allocate(CUdeviceptr *memory, size_t len, Kind kind) {
    if (check_context(NULL)) return check_context(NULL);
    if (block_count == MOST_BLOCKS || (kind == PINNED && fails("pin"))) return NO_MEMORY;
    *memory = (CUdeviceptr)mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *memory |= kind == PLAIN || kind == POOLED ? ON_DEVICE : 0;
    pthread_mutex_lock(&mutex);
    blocks[block_count] = (Block){*memory, len, kind, stack[depth - 1]};
    __atomic_add_fetch(&block_count, 1, __ATOMIC_RELEASE);
    return pthread_mutex_unlock(&mutex);
}

/* Makes the copies of a stream up to this position among all that it has ever had. */
static CUresult catch_up(CUstream stream, size_t position) {
    pthread_mutex_lock(&mutex);
    for (; stream->before + stream->made < position; stream->made++)
        memcpy(stream->copies[stream->made].to, stream->copies[stream->made].from, stream->copies[stream->made].len);
    if (stream->made == stream->count) stream->before += stream->count, stream->count = stream->made = 0;
    return pthread_mutex_unlock(&mutex);
}

CUresult cuGetErrorName(CUresult code, const char **name) {
    *name = code == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : code == NO_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
    return *name ? 0 : INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (*count = visible ? !!*visible : DEVICES; visible && *visible; visible++) *count += *visible == ',';
    return is_started ? 0 : NOT_STARTED;
}

CUresult cuInit(unsigned flags) {
    int count;
    is_started = 1, cuDeviceGetCount(&count);
    return flags ? INVALID_VALUE : count ? 0 : NO_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal, ordinal < DEVICES ? 0 : INVALID_VALUE; }
CUresult cuDeviceGetName(char *name, int len, CUdevice device) { return snprintf(name, len, "Stand-in %d", device) < 0; }
CUresult cuDeviceGetPCIBusId(char *id, int len, CUdevice device) { return snprintf(id, len, "FFFF:0%d:00.0", device) < 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = &contexts[device], 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return context && depth < 8 ? (stack[depth++] = context, 0) : WRONG_CONTEXT; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return depth ? (*context = stack[--depth], 0) : WRONG_CONTEXT; }
CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t len) { return allocate(memory, len, PLAIN); }
CUresult cuMemAllocManaged(CUdeviceptr *memory, size_t len, unsigned flags) { return (void)flags, allocate(memory, len, MANAGED); }
CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t len, CUstream stream) { return (void)stream, allocate(memory, len, POOLED); }
CUresult cuMemHostAlloc(void **memory, size_t len, unsigned flags) { return (void)flags, allocate((CUdeviceptr *)memory, len, PINNED); }

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    for (Block *block = blocks; block < blocks + block_count; block++)
        if (block->context == &contexts[device] && block->len) munmap((void *)(block->start & ~ON_DEVICE), block->len), block->len = 0;
    return contexts[device].resets++, 0;
}

/* Device memory that no call has allocated belongs to the first device. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values, CUdeviceptr address) {
    Block adopted = {.kind = PLAIN, .context = contexts}, *known = block_of(address), *block = known ? known : address & ON_DEVICE ? &adopted : NULL;
    if (!is_started || fails("all")) return is_started ? ILLEGAL_ADDRESS : NOT_STARTED;
    for (unsigned i = 0; block && i < count; i++) switch ((int)names[i]) {
        case 1: *(CUcontext *)values[i] = block->kind == POOLED ? NULL : block->context; break;
        case 2: *(unsigned *)values[i] = block->kind == PINNED ? 1 : 2; break;
        case 7: *(unsigned long long *)values[i] = known ? known - blocks + 2 : 1; break;
        case 8: *(unsigned *)values[i] = block->kind == MANAGED; break;
        case 9: *(int *)values[i] = block->context - contexts; break;
        default: return INVALID_VALUE;
        }
    return 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    if (check_context(NULL) || flags > 1) return WRONG_CONTEXT;
    *stream = calloc(1, sizeof **stream);
    return (*stream)->context = stack[depth - 1], (*stream)->resets = stack[depth - 1]->resets, 0;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t len, CUstream stream) {
    if (check_stream(stream)) return check_stream(stream);
    if (fails(to & ON_DEVICE ? "write" : "read")) return ILLEGAL_ADDRESS;
    for (int end = 0; end < 2; end++) {
        CUdeviceptr address = end ? to : from;
        Block *block = block_of(address);
        if (block && address + len > block->start + block->len) return INVALID_VALUE;
    }
    pthread_mutex_lock(&mutex);
    if (stream->count == stream->room) stream->copies = realloc(stream->copies, (stream->room = 2 * stream->room + 8) * sizeof(Copy));
    stream->copies[stream->count++] = (Copy){(char *)(to & ~ON_DEVICE), (char *)(from & ~ON_DEVICE), len};
    return pthread_mutex_unlock(&mutex);
}

CUresult cuStreamQuery(CUstream stream) { return check_stream(stream) ? check_stream(stream) : stream->count ? NOT_READY : 0; }
CUresult cuStreamSynchronize(CUstream stream) { return check_stream(stream) ? check_stream(stream) : catch_up(stream, stream->before + stream->count); }

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    if (check_context(NULL) || flags > 7) return WRONG_CONTEXT;
    return *event = calloc(1, sizeof **event), (*event)->context = stack[depth - 1], 0;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    event->stream = stream, event->position = stream->before + stream->count;
    return event->context == stream->context ? check_stream(stream) : WRONG_CONTEXT;
}

CUresult cuEventSynchronize(CUevent event) {
    return check_context(event->context) ? check_context(event->context) : event->stream ? catch_up(event->stream, event->position) : 0;
}
