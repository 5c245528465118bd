// run: -n 3
/* A program that traps floating-point faults runs: the library's own arithmetic raises none. */
#define _GNU_SOURCE
#include <fenv.h>

#include "check.h"

enum { WORDS = 50000 };

int main(int argc, char **argv) {
    static double out[WORDS], in[WORDS];
    int rank, size;
    feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < WORDS; i++) out[i] = round;
        MPI_Sendrecv(out, WORDS, MPI_DOUBLE, (rank + 1) % size, 0, in, WORDS, MPI_DOUBLE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, in, WORDS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        CHECK(in[WORDS - 1] == round * size);
    }
    CHECK(MPI_Wtick() > 0 && MPI_Wtime() >= 0);
    return MPI_Finalize();
}
