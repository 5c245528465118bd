/* Memory from each of the driver's allocators, with the stand-in or a real GPU. It loads the driver after MPI_Init.
 * An argument names what the stand-in is to fail at, or is "speed" for timings. It needs an even number of ranks. */
#include <dlfcn.h>
#include <string.h>

#include "check.h"
#include "driver.h"

#define WORLD MPI_COMM_WORLD
#define CU(name, ...) CHECK_MSG(((__typeof__(&name))dlsym(driver, #name))(__VA_ARGS__) == 0, "%s failed", #name)

enum { PLAIN, MANAGED, POOLED, PINNED, HOST, KINDS };
/* More than all the slots of a staging hold. */
enum { LONGEST = 2500001, BYTES = LONGEST * sizeof(int) };

static void *driver;
static int rank, size, host[LONGEST];
static CUcontext context;
/* It waits for no other stream. */
static CUstream stream;

static void choose(int device) {
    CU(cuDevicePrimaryCtxRetain, &context, device), CU(cuCtxPushCurrent_v2, context);
    CU(cuStreamCreate, &stream, 1), CU(cuCtxPopCurrent_v2, &context);
}

/* No context is current during the calls to MPI. */
static void *allocate(int kind, size_t len) {
    CUdeviceptr memory = 0;
    CU(cuCtxPushCurrent_v2, context);
    if (kind == PLAIN) CU(cuMemAlloc_v2, &memory, len);
    if (kind == MANAGED) CU(cuMemAllocManaged, &memory, len, 1);
    if (kind == POOLED) CU(cuMemAllocAsync, &memory, len, stream);
    if (kind == PINNED) CU(cuMemHostAlloc, (void **)&memory, len, 0);
    CU(cuStreamSynchronize, stream), CU(cuCtxPopCurrent_v2, &context);
    return kind == HOST ? malloc(len) : (void *)memory;
}

static void copy(void *to, const void *from, size_t len) {
    CU(cuCtxPushCurrent_v2, context), CU(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, len, stream);
    CU(cuStreamSynchronize, stream), CU(cuCtxPopCurrent_v2, &context);
}

static void fill(int *array, int count, int first, int step) {
    for (int i = 0; i < count; i++) host[i] = first + i * step;
    copy(array, host, count * sizeof(int));
}

static void expect(const int *array, int count, int first, int step) {
    copy(host, array, count * sizeof(int));
    for (int i = 0; i < count; i++) CHECK_EQ(host[i], first + i * step);
}

/* The two ranks of a pair differ in their kinds of memory. */
static void exchange(int kind) {
    static const int counts[] = {1, 16384, 16385, 131072, 131073, LONGEST};
    int *out = allocate(kind, BYTES), *in = allocate((kind + rank) % KINDS, BYTES), other = rank ^ 1;
    for (int round = 0; round < 6; round++) {
        int count = counts[round];
        fill(out, count, rank + round, 1);
        MPI_Sendrecv(out, count, MPI_INT, other, 0, in, count, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        expect(in, count, other + round, 1);
        MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_INT, MPI_MAX, WORLD), expect(out, count, size - 1 + round, 1);
    }
    MPI_Datatype every_other;
    MPI_Type_vector(1000, 1, 2, MPI_INT, &every_other), MPI_Type_commit(&every_other);
    fill(out, 2000, 0, 1), fill(in, 2000, -1, 0);
    MPI_Sendrecv(out, 1, every_other, other, 0, in + 1, 1, every_other, other, 0, WORLD, MPI_STATUS_IGNORE);
    copy(host, in, 2000 * sizeof(int));
    for (int i = 0; i < 2000; i++) CHECK_EQ(host[i], i % 2 ? i - 1 : -1);
    MPI_Type_free(&every_other);
}

/* One datatype has a word of the host's at each end, and the device's between them. */
static void mixed(void) {
    int *array = allocate(PLAIN, 2 * sizeof(int)), ends[] = {1, 4}, lengths[] = {1, 2, 1}, got[4];
    MPI_Aint places[] = {(MPI_Aint)ends, (MPI_Aint)array, (MPI_Aint)(ends + 1)};
    MPI_Datatype type;
    MPI_Type_create_hindexed(3, lengths, places, MPI_INT, &type), MPI_Type_commit(&type), fill(array, 2, 2, 1);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, rank ^ 1, 0, got, 4, MPI_INT, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(got, (int[]){1, 2, 3, 4}, sizeof got)), MPI_Type_free(&type);
}

static void windows(void) {
    MPI_Win window;
    int *managed = allocate(MANAGED, sizeof(int)), *plain = allocate(PLAIN, sizeof(int));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_create(plain, sizeof(int), 1, MPI_INFO_NULL, WORLD, &window), MPI_ERR_BASE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL), fill(plain, 1, rank, 0);
    MPI_Win_create(managed, sizeof(int), 1, MPI_INFO_NULL, WORLD, &window), MPI_Win_fence(0, window);
    MPI_Put(plain, 1, MPI_INT, rank ^ 1, 0, 1, MPI_INT, window), MPI_Win_fence(0, window);
    expect(managed, 1, rank ^ 1, 0), MPI_Win_free(&window);
}

/* Prints the error of a message to the device, or from it. The host's memory must still serve. */
static void fail(const char *what) {
    char text[MPI_MAX_ERROR_STRING];
    int *array = allocate(PLAIN, sizeof(int)), word = 0, len, is_read = !strcmp(what, "read");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), setenv("STAND_IN_FAILS", what, 1);
    int code = MPI_Sendrecv(is_read ? array : &word, 1, MPI_INT, rank, 0, is_read ? &word : array, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Error_string(code, text, &len), puts(text);
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
}

static void time_messages(void) {
    enum { MOST = 64 << 20, ROUNDS = 10 };
    void *array = allocate(PLAIN, MOST), *pinned = allocate(PINNED, MOST);
    for (int len = 4; len <= MOST; len *= 16) {
        double start = 0;
        for (int turn = -2; turn < 2 * ROUNDS; turn++) {
            if (turn == 0) start = MPI_Wtime();
            if ((turn + rank) % 2) MPI_Recv(array, len, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
            else MPI_Send(array, len, MPI_BYTE, rank ^ 1, 0, WORLD);
        }
        double middle = MPI_Wtime();
        for (int round = 0; rank == 0 && round < ROUNDS; round++) copy(pinned, array, len);
        if (rank == 0) printf("%d B: %.1f us one way, and %.1f us for a bare copy to the host\n", len, 5e5 * (middle - start) / ROUNDS, 1e6 * (MPI_Wtime() - middle) / ROUNDS);
        MPI_Barrier(WORLD);
    }
}

int main(int argc, char **argv) {
    char kinds[64];
    int devices, len = sizeof kinds, flag;
    MPI_Info info;
    CHECK(MPIX_Query_cuda_support());
    MPI_Init(&argc, &argv), MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    MPI_Comm_get_info(WORLD, &info), MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &len, kinds, &flag), MPI_Info_free(&info);
    CHECK(flag && !strcmp(kinds, "mpi,system,cuda"));
    MPI_Bcast(&flag, 1, MPI_INT, 0, WORLD), CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    CHECK((driver = dlopen("libcuda.so.1", RTLD_NOW)));
    MPI_Bcast(&flag, 1, MPI_INT, 0, WORLD), CU(cuInit, 0), CU(cuDeviceGetCount, &devices), choose(rank % devices);
    if (argc > 1) return strcmp(argv[1], "speed") ? fail(argv[1]) : time_messages(), MPI_Finalize();

    for (int kind = 0; kind < HOST; kind++) exchange(kind);
    mixed(), windows();
    int *first = allocate(PLAIN, BYTES);
    fill(first, LONGEST, 7, 1), choose((rank + 1) % devices);
    int *second = allocate(POOLED, BYTES);
    MPI_Allgather(first, LONGEST, MPI_INT, second, LONGEST, MPI_INT, MPI_COMM_SELF), expect(second, LONGEST, 7, 1);
    CU(cuDevicePrimaryCtxReset_v2, rank % devices), choose(rank % devices), exchange(PLAIN);
    CU(cuDevicePrimaryCtxReset_v2, rank % devices);
    return MPI_Finalize();
}
