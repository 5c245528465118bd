/* What exact sums cost beside plain ones, and what it costs to sleep in an event loop. Each figure is a median. */
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { ROUNDS = 101, MILLION = 1000000 };

static int rank, size;
static double terms[MILLION], sums[MILLION];

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_us(double *figures) {
    qsort(figures, ROUNDS, sizeof *figures, ascending);
    return 1e6 * figures[ROUNDS / 2];
}

static void allreduce(int is_exact, int count) {
    MPI_Allreduce(terms, sums, count, MPI_DOUBLE, is_exact ? MPIX_SUM_EXACT : MPI_SUM, WORLD);
}

static void local_sum(int is_exact, int count) {
    double sum = 0;
    if (is_exact) MPIX_Sum_exact(terms, count, MPI_DOUBLE, &sum, MPI_COMM_SELF);
    else for (int i = 0; i < count; i++) sum += terms[i];
    *(volatile double *)sums = sum;
}

/* The two forms take turns, since a machine's speed drifts. */
static void compare(const char *what, void (*call)(int, int), int count, int calls) {
    double times[2][ROUNDS];
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        for (int i = 0; i < calls; i++) call(turn % 2, count);
        times[turn % 2][turn / 2] = (MPI_Wtime() - start) / calls;
    }
    double plain = median_us(times[0]), exact = median_us(times[1]);
    if (rank == 0) printf("%s, %d ranks: plain %.2f us, exact %.2f us, %.2f times\n", what, size, plain, exact, exact / plain);
}

/* Gives the time from rank 1's send, after a pause, to rank 0's waking. */
static double wake(int in_poll, int pause_us) {
    struct pollfd watched = {.events = POLLIN};
    MPI_Request request;
    double sent;
    int is_done = 0;
    MPI_Barrier(WORLD);
    if (rank == 1) return usleep(pause_us), sent = seconds_on(CLOCK_MONOTONIC), MPI_Send(&sent, 1, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Irecv(&sent, 1, MPI_DOUBLE, 1, 0, WORLD, &request);
    if (in_poll) MPIX_Progress_fd(&watched.fd);
    else MPIX_Wait_for(&request, 10, &is_done, MPI_STATUS_IGNORE);
    while (!is_done) poll(&watched, 1, -1), MPIX_Progress(), MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    return seconds_on(CLOCK_MONOTONIC) - sent;
}

static void sleep_in(const char *what, int in_poll) {
    double delays[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) delays[round] = wake(in_poll, 10000);
    double before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    wake(in_poll, MILLION);
    double share = 100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before);
    if (rank == 0) printf("a second in %s: %.2f%% of a core, and awake %.0f us after the send\n", what, share, median_us(delays));
}

int main(void) {
    MPI_Init(NULL, NULL), MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    srand48(rank);
    for (int i = 0; i < MILLION; i++) terms[i] = (drand48() - 0.5) / (drand48() + 1e-3);
    compare("allreduce of one double", allreduce, 1, 200);
    compare("allreduce of 64 KiB", allreduce, 8192, 10);
    if (size == 2) compare("sum of a million doubles", local_sum, MILLION, 1), sleep_in("a timed wait", 0), sleep_in("poll", 1);
    return MPI_Finalize();
}
