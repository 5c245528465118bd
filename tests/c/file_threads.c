// run: -n 1
// run: -n 2
// coarse: it starts threads
/* This program stands in for libc's file calls, as a profiler does. It must see them all, and during each of them another
 * thread must be able to make an MPI call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "file_check.h"

enum { OPEN, CLOSE, READ, WRITE, LOCK, SYNC, TRUNCATE, ALLOCATE, UNLINK, KINDS, INTS = 64 };
static const char *const AGGREGATED[] = {"romio_cb_write", "enable", "romio_cb_read", "enable", NULL};

static atomic_int is_probing, probes, watched = -1, delay_us;
/* The calls of each kind, and for reads and writes their bytes. */
static atomic_long seen[KINDS];

static void *probe(void *unused) {
    for (int flag; is_probing; usleep(20)) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        probes++;
    }
    return unused;
}

static void note(int kind, long amount) {
    seen[kind] += amount;
    usleep(atomic_exchange(&delay_us, 0));
    for (int first = probes, waits = 0; is_probing && probes < first + 2; usleep(20))
        CHECK_MSG(waits++ < 500000, "a file call of kind %d holds up another thread", kind);
}

#define LIBC(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define ON_DESCRIPTOR(type, name, kind, amount, parameters, ...) \
    type name parameters {                                       \
        type result = LIBC(name)(fd, ##__VA_ARGS__);             \
        if (fd == watched) note(kind, amount);                   \
        return result;                                           \
    }

ON_DESCRIPTOR(ssize_t, pread64, READ, result, (int fd, void *to, size_t len, off64_t at), to, len, at)
ON_DESCRIPTOR(ssize_t, pwrite64, WRITE, result, (int fd, const void *from, size_t len, off64_t at), from, len, at)
ON_DESCRIPTOR(int, fdatasync, SYNC, 1, (int fd))
ON_DESCRIPTOR(int, ftruncate64, TRUNCATE, 1, (int fd, off64_t len), len)
ON_DESCRIPTOR(int, fallocate, ALLOCATE, 1, (int fd, int mode, off_t at, off_t len), mode, at, len)

int open64(const char *path, int flags, ...) {
    int fd = LIBC(open64)(path, flags, 0600);
    if (strcmp(path, "data")) return fd;
    watched = fd;
    note(OPEN, 1);
    return fd;
}

int close(int fd) {
    if (atomic_compare_exchange_strong(&watched, &(int){fd}, -1)) note(CLOSE, 1);
    return LIBC(close)(fd);
}

int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (fd == watched && command == F_OFD_SETLKW) note(LOCK, 1);
    return LIBC(fcntl)(fd, command, argument);
}

int unlink(const char *path) {
    if (strstr(path, "data")) note(UNLINK, 1);
    return LIBC(unlink)(path);
}

static long total(int kind) {
    long sum = atomic_exchange(seen + kind, 0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void every_call(const char *const *hints) {
    int ints[INTS] = {[INTS - 1] = rank + 1};
    MPI_Request request;
    MPI_File file = prefilled(0, MPI_MODE_RDWR, hints);
    view_every(file, 4 * rank, MPI_INT, 8 * size, "native");
    OK(MPI_File_preallocate(file, 100));
    OK(MPI_File_set_size(file, 0));
    total(WRITE);
    OK(MPI_File_write(file, ints, INTS, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_all(file, ints, INTS, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_ordered(file, ints, 1, MPI_INT, MPI_STATUS_IGNORE));

    /* Only the other thread's calls move this one on. */
    long before = seen[WRITE];
    if (rank > 0) MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_File_iwrite_all(file, ints, INTS, MPI_INT, &request));
    if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    while (rank == 0 && seen[WRITE] == before) usleep(100);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(total(WRITE), (3 * sizeof ints + 4) * size);

    OK(MPI_File_sync(file));
    ints[INTS - 1] = 0;
    OK(MPI_File_read_at_all(file, 2 * INTS, ints, INTS, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(ints[INTS - 1] == rank + 1 && total(READ) >= (long)sizeof ints * size);
    OK(MPI_File_set_atomicity(file, 1));
    OK(MPI_File_read_at(file, 0, ints, INTS, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(total(READ) >= (long)sizeof ints * size);
    OK(MPI_File_close(&file));
    CHECK_CLASS(MPI_File_delete("data", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK(total(OPEN) == size && total(CLOSE) == size && total(SYNC) == size && total(LOCK) == 2 * size);
    CHECK(total(TRUNCATE) == 1 && total(ALLOCATE) == 1 && total(UNLINK) > size);
}

static MPI_File common;

static void *write_and_read(void *value) {
    char mine[40], found[40];
    memset(mine, (int)(long)value, sizeof mine);
    for (int round = 0; round < 50; round++) {
        OK(MPI_File_write_at(common, 0, mine, sizeof mine, MPI_BYTE, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(common, 0, found, sizeof found, MPI_BYTE, MPI_STATUS_IGNORE));
        CHECK(!memcmp(found, found + 1, sizeof found - 1));
    }
    return NULL;
}

/* The kernel's locks do not keep apart the threads that share a descriptor. */
static void atomic_among_threads(void) {
    pthread_t thread;
    common = prefilled(0, MPI_MODE_RDWR, NULL);
    view_every(common, 0, MPI_BYTE, 4, "native");
    OK(MPI_File_set_atomicity(common, 1));
    pthread_create(&thread, NULL, write_and_read, (void *)(2L * rank));
    write_and_read((void *)(2L * rank + 1));
    pthread_join(thread, NULL);
    OK(MPI_File_close(&common));
}

static void *await_end(void *unused) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return unused;
}

/* While rank 0 writes, all the other threads and ranks are blocked. */
static void a_slow_write_is_no_deadlock(void) {
    pthread_t thread;
    MPI_Request request;
    MPI_File file = prefilled(0, MPI_MODE_RDWR, NULL);
    pthread_create(&thread, NULL, await_end, NULL);
    if (rank == 0) delay_us = 2000000;
    else usleep(50000);
    OK(MPI_File_iwrite_at_all(file, rank, "x", 1, MPI_CHAR, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    pthread_join(thread, NULL);
    OK(MPI_File_close(&file));
}

int main(void) {
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    enter_folder(MPI_COMM_WORLD);
    is_probing = 1;
    pthread_create(&thread, NULL, probe, NULL);
    every_call(NULL), every_call(AGGREGATED);
    is_probing = 0;
    pthread_join(thread, NULL);
    atomic_among_threads();
    a_slow_write_is_no_deadlock();
    return finish();
}
