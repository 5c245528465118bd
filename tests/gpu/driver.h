/* What the tests use of the CUDA driver. With -include cuda.h, the compiler holds it all against the real declarations. */
#include <stddef.h>

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUpointer_attribute;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
#endif

CUresult cuInit(unsigned flags);
CUresult cuDeviceGetCount(int *count);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t len);
CUresult cuMemAllocManaged(CUdeviceptr *memory, size_t len, unsigned flags);
CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t len, CUstream stream);
CUresult cuMemHostAlloc(void **memory, size_t len, unsigned flags);
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t len, CUstream stream);
CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamSynchronize(CUstream stream);

/* The stand-in's device memory is the host's, under an address that has this bit too, and that no processor can use. */
#define ON_DEVICE (1ULL << 54)
