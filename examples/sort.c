/* Sample sort: a million keys, spread over any number of ranks, are sorted with one all-to-all exchange.
 *
 *     cargo xtask run -n 4 examples/sort.c
 *
 * Each rank sorts its keys and offers evenly spaced samples. The samples give the splitters that divide the range of
 * keys among the ranks, and MPI_Alltoallv takes every key to its owner.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KEYS 1000000

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        perror("sort");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return memory;
}

/* A shuffle of 0..KEYS, since the multiplier shares no factor with KEYS. So sorted, key i belongs in place i. */
static int64_t key_at(int64_t index) {
    return (index * 618033 + 12345) % KEYS;
}

static int ascending(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Counts how many of the sorted keys go to each rank. */
static void divide(const int64_t *keys, int count, int size, int *shares) {
    int64_t *ours = allocate(size, sizeof *ours), *samples = allocate((size_t)size * size, sizeof *samples);
    for (int i = 0; i < size; i++) ours[i] = keys[(int64_t)count * i / size];
    MPI_Allgather(ours, size, MPI_INT64_T, samples, size, MPI_INT64_T, MPI_COMM_WORLD);
    qsort(samples, (size_t)size * size, sizeof *samples, ascending);
    for (int i = 0, owner = 0; i < count; i++) {
        while (owner + 1 < size && keys[i] >= samples[(size_t)(owner + 1) * size]) owner++;
        shares[owner]++;
    }
    free(ours);
    free(samples);
}

/* Where each block starts when they lie end to end. The entry after the last is their total. */
static int *starts_of(const int *counts, int size) {
    int *starts = allocate(size + 1, sizeof *starts);
    for (int i = 0; i < size; i++) starts[i + 1] = starts[i] + counts[i];
    return starts;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int first = (int64_t)KEYS * rank / size, count = (int64_t)KEYS * (rank + 1) / size - first;
    int64_t *keys = allocate(count, sizeof *keys);
    for (int i = 0; i < count; i++) keys[i] = key_at(first + i);
    qsort(keys, count, sizeof *keys, ascending);

    /* A rank must learn how much is coming before it can make room. */
    int *sent = allocate(size, sizeof *sent), *received = allocate(size, sizeof *received);
    divide(keys, count, size, sent);
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
    int *sent_at = starts_of(sent, size), *received_at = starts_of(received, size), owned = received_at[size];
    int64_t *sorted = allocate(owned, sizeof *sorted);
    MPI_Alltoallv(keys, sent, sent_at, MPI_INT64_T, sorted, received, received_at, MPI_INT64_T, MPI_COMM_WORLD);
    qsort(sorted, owned, sizeof *sorted, ascending);

    /* A prefix sum gives this rank's place in the whole. */
    int end, in_place = 0;
    MPI_Scan(&owned, &end, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < owned; i++) in_place += sorted[i] == end - owned + i;
    MPI_Allreduce(MPI_IN_PLACE, &in_place, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d of %d keys in their place: %s\n", in_place, KEYS, in_place == KEYS ? "ok" : "WRONG");

    free(keys), free(sorted), free(sent), free(sent_at), free(received), free(received_at);
    MPI_Finalize();
    return in_place == KEYS ? EXIT_SUCCESS : EXIT_FAILURE;
}
