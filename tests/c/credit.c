// run: -n 1 TUTTI_UNEXPECTED_LIMIT=4000
// coarse: only shared memory lets a send look for credit.
/* A rank whose sends have all been received may send as many again, though it has made no progress since. */
#include "check.h"

/* With their places in a queue, these take most of the limit. */
enum { MESSAGES = 30 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (long round = 0, got; round < 100; round++) {
        for (int tag = 0; tag < MESSAGES; tag++) MPI_Send(&round, 1, MPI_LONG, 0, tag, MPI_COMM_SELF);
        for (int tag = MESSAGES; tag--;) {
            MPI_Recv(&got, 1, MPI_LONG, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
            CHECK_EQ(got, round);
        }
    }
    return MPI_Finalize();
}
