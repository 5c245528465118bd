/* Each rank has its own variables, constructors, arguments, folder and exit, and its variables serve as buffers. */
#include <fgmpi.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

enum { LONG = 300000 };
static const int LENGTHS[] = {1, 8, 9, 1000, 4097, 20000, LONG};

int rank, size, preset = 42;
static int outgoing[LONG], incoming[2 * LONG], exposed[64], *allocated;
static __thread int per_thread = 7;

__attribute__((constructor)) static void construct(void) { allocated = calloc(1, sizeof *allocated); }

__attribute__((destructor)) static void destruct(void) {
    if (rank >= 2) MPI_Finalize();
    printf("%d has gone\n", *allocated);
}

static int count_calls(void) {
    static int calls;
    return ++calls;
}

static void say_goodbye(void) { printf("goodbye from %d\n", rank); }

static void pass_on(int len, int stride, int posts_first) {
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    MPI_Request requests[2];
    MPI_Datatype spread;
    MPI_Type_vector(len, 1, stride, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    for (int i = 0; i < len; i++) outgoing[i] = rank * LONG + i + len;
    memset(incoming, 0, sizeof incoming);
    for (int step = 0; step < 2; step++) {
        if (step != posts_first) MPI_Irecv(incoming, 1, spread, left, 0, MPI_COMM_WORLD, &requests[0]);
        else MPI_Isend(outgoing, len, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    for (int i = 0; i < 2 * LONG; i++)
        CHECK_EQ(incoming[i], i % stride == 0 && i / stride < len ? left * LONG + i / stride + len : 0);
    MPI_Type_free(&spread);
}

int main(int argc, char **argv) {
    CHECK(getopt(argc, argv, "x:") == 'x' && strcmp(optarg, "word") == 0);
    optarg[0] = 'c';
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    atexit(say_goodbye);
    preset += rank, per_thread += rank, *allocated += rank;
    CHECK_EQ(count_calls(), 1);
    char folder[] = {'a' + rank, 0}, path[4096];
    mkdir(folder, 0700);
    CHECK(chdir(folder) == 0);

    for (size_t i = 0; i < sizeof LENGTHS / sizeof *LENGTHS; i++)
        for (int way = 0; way < 4; way++) pass_on(LENGTHS[i], 1 + way / 2, way % 2);

    MPI_Win window;
    MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(outgoing, 64, MPI_INT, (rank + 1) % size, 0, 64, MPI_INT, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < 64; i++) CHECK_EQ(exposed[i], (rank + size - 1) % size * LONG + i + LONG);
    MPI_Win_free(&window);

    usleep(1000);
    CHECK(getcwd(path, sizeof path) && strcmp(strrchr(path, '/') + 1, folder) == 0);
    CHECK(preset == 42 + rank && per_thread == 7 + rank && *allocated == rank && count_calls() == 2);
    if (rank < 2) MPI_Finalize();
    if (rank % 2) exit(0);
    MPIX_Usleep(1000);
    return 0;
}
