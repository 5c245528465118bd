/* A seeded random MPI program that checks every byte that it moves.
 *
 *     mpicc -pthread -o mix *.c && mpiexec -n 5 ./mix SEED [ROUNDS [THREADS [FOLDER]]]
 *
 * All ranks draw the same plan from the seed. A call blocks only if its counterpart has begun at an earlier step, so the
 * program is correct without buffering. Messages, collectives, windows and files are under way together, on up to 80
 * communicators. Each thread runs a plan of its own. Files are made in FOLDER.
 *
 * MIX_SPAWN=N spawns N more ranks, which take part like the others. MIX_TRACE=1 names each step.
 * MIX_SKIP lists features to leave out: wildcards, allcancel, sendcancel, persistent, anyorder (of their starts),
 * partitioned, backwards (strides), window, file. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "plan.h"

enum { MAX_THREADS = 16, BSEND_BYTES = 256 * MIB };

/* All the ranks, spawned or not. */
static MPI_Comm everyone(char **argv) {
    const char *spawned = getenv("MIX_SPAWN");
    MPI_Comm others, all;
    if (!spawned) {
        MPI_Comm_dup(MPI_COMM_WORLD, &all);
        return all;
    }
    MPI_Comm_get_parent(&others);
    int is_child = others != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(argv[0], argv + 1, atoi(spawned), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(others, is_child, &all);
    MPI_Comm_disconnect(&others);
    return all;
}

static void start_lane(Lane *lane, int number, MPI_Comm world) {
    Team *all = &lane->teams[lane->team_count++];
    lane->number = number;
    lane->plan = mixed(job.seed, number, job.size);
    lane->own = mixed(lane->plan, job.rank, 1);
    all->size = job.size;
    all->rank = job.rank;
    for (int rank = 0; rank < job.size; rank++) all->members[rank] = rank;
    MPI_Comm_dup(world, &all->comm);
}

static void *run_lane(void *argument) {
    Lane *lane = argument;
    for (round_now = 0; round_now < job.rounds; round_now++) run_round(lane);
    while (lane->team_count > 0) remove_team(lane, lane->team_count - 1);
    return NULL;
}

static void run_lanes(MPI_Comm world) {
    Lane *lanes = calloc(job.threads, sizeof *lanes);
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < job.threads; i++) start_lane(&lanes[i], i, world);
    for (int i = 1; i < job.threads; i++)
        if (pthread_create(&threads[i], NULL, run_lane, &lanes[i])) fail("cannot start a thread");
    run_lane(&lanes[0]);
    for (int i = 1; i < job.threads; i++) pthread_join(threads[i], NULL);
    free(lanes);
}

int main(int argc, char **argv) {
    job.seed = argc > 1 ? strtoull(argv[1], NULL, 0) : 1;
    job.rounds = argc > 2 ? atoi(argv[2]) : 20;
    job.threads = argc > 3 ? atoi(argv[3]) : 1;
    job.folder = argc > 4 ? argv[4] : ".";
    job.skipped = getenv("MIX_SKIP");
    job.is_traced = getenv("MIX_TRACE") != NULL;

    int provided, bsend_bytes = BSEND_BYTES;
    MPI_Init_thread(&argc, &argv, job.threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm world = everyone(argv);
    MPI_Comm_rank(world, &job.rank);
    MPI_Comm_size(world, &job.size);
    if (job.size > MAX_RANKS) fail("there may be at most %d ranks", MAX_RANKS);
    if (job.threads < 1 || job.threads > MAX_THREADS) fail("there must be from 1 to %d threads", MAX_THREADS);
    if (job.threads > 1 && provided < MPI_THREAD_MULTIPLE) fail("the library does not support threads");
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Op_create(compose, 0, &compose_op);
    void *bsend_buffer = malloc(bsend_bytes);
    MPI_Buffer_attach(bsend_buffer, bsend_bytes);

    run_lanes(world);

    MPI_Buffer_detach(&bsend_buffer, &bsend_bytes);
    free(bsend_buffer);
    MPI_Op_free(&compose_op);
    MPI_Comm_disconnect(&world);
    if (job.rank == 0) printf("seed %lu: ok\n", job.seed);
    return MPI_Finalize();
}
