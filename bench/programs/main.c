/* Usage: programs GROUP [NAME_PREFIX]
 *
 * Prints "NAME MICROSECONDS" for one solve of each program: the median batch, timed by its slowest rank.
 * It prints "NAME WRONG" if an answer was not right. */
#include "programs.h"
#include <stdio.h>
#include <string.h>

enum { BATCHES = 9 };

int rank, size;

static double time_batch(const Program *program, long solves, int *is_right) {
    MPI_Barrier(WORLD);
    double began = MPI_Wtime();
    for (long i = 0; i < solves; i++) *is_right &= program->solve();
    double seconds = MPI_Wtime() - began;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    const char *prefix = argc > 2 ? argv[2] : "";
    const Program *programs[] = {&multigrid, &conjugate_gradient, &transpose_sort};
    for (int p = 0; p < 3; p++) {
        if (strncmp(programs[p]->name, prefix, strlen(prefix))) continue;
        programs[p]->prepare();
        int is_right = 1;
        long solves = 1;
        while (time_batch(programs[p], solves, &is_right) < 0.02) solves *= 2;
        double seconds[BATCHES];
        for (int b = 0; b < BATCHES; b++) seconds[b] = time_batch(programs[p], solves, &is_right);
        qsort(seconds, BATCHES, sizeof *seconds, ascending);
        MPI_Allreduce(MPI_IN_PLACE, &is_right, 1, MPI_INT, MPI_LAND, WORLD);
        if (rank == 0 && is_right) printf("%s %.3f\n", programs[p]->name, seconds[BATCHES / 2] / solves * 1e6);
        if (rank == 0 && !is_right) printf("%s WRONG\n", programs[p]->name);
        fflush(stdout);
    }
    return MPI_Finalize();
}
