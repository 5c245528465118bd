/* A manager and its workers list the primes below ten million.
 *
 *     cargo xtask run -n 4 examples/primes.c
 *
 * Rank 0 hands out stretches of numbers, the next to whichever worker answers first, so a slow worker holds nobody up.
 * An answer is a list of unknown length: the manager probes for it, and then receives it straight into its place.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define LIMIT 10000000
#define STRETCH 50000
#define PRIMES_BELOW_LIMIT 664579

enum { WORK, STOP, ANSWER };

/* Sieves the stretch that begins at `start`. Returns how many primes it has put in `primes`. */
static int sieve(int start, int *primes) {
    char is_composite[STRETCH] = {0};
    int end = start + STRETCH, count = 0;
    for (int factor = 2; factor * factor < end; factor++) {
        int first = (start + factor - 1) / factor;
        for (int n = factor * (first > factor ? first : factor); n < end; n += factor) is_composite[n - start] = 1;
    }
    for (int n = start > 2 ? start : 2; n < end; n++)
        if (!is_composite[n - start]) primes[count++] = n;
    return count;
}

static void work(void) {
    static int primes[STRETCH];
    for (;;) {
        int start;
        MPI_Status status;
        MPI_Recv(&start, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP) return;
        MPI_Send(primes, sieve(start, primes), MPI_INT, 0, ANSWER, MPI_COMM_WORLD);
    }
}

/* Gives a worker the stretch at `*next`, or tells it that none is left. Returns whether it got one. */
static int assign(int worker, int *next) {
    int has_work = *next < LIMIT;
    MPI_Send(next, has_work, MPI_INT, worker, has_work ? WORK : STOP, MPI_COMM_WORLD);
    *next += has_work * STRETCH;
    return has_work;
}

/* Fills `primes` in the order in which the answers come, and returns their number. */
static int manage(int size, int *primes) {
    int next = 0, busy = 0, found = 0;
    for (int worker = 1; worker < size; worker++) busy += assign(worker, &next);
    while (busy > 0) {
        int count;
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, ANSWER, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Recv(primes + found, count, MPI_INT, status.MPI_SOURCE, ANSWER, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        found += count;
        busy += assign(status.MPI_SOURCE, &next) - 1;
    }
    /* With no workers, everything is still to do. */
    for (; next < LIMIT; next += STRETCH) found += sieve(next, primes + found);
    return found;
}

int main(int argc, char **argv) {
    static int primes[LIMIT / 2];
    int rank, size, is_right = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        int found = manage(size, primes);
        long long sum = 0;
        for (int i = 0; i < found; i++) sum += primes[i];
        is_right = found == PRIMES_BELOW_LIMIT;
        printf("%d primes below %d, with sum %lld: %s\n", found, LIMIT, sum, is_right ? "ok" : "WRONG");
    } else {
        work();
    }
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
