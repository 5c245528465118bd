// run: -n 2
// run: -n 2 TUTTI_SLEEP_AFTER_US=0
// run: -n 2 TUTTI_SINGLE_COPY=off
// run: -n 5 TUTTI_SLEEP_AFTER_US=0 TUTTI_UNEXPECTED_LIMIT=100000
/* Many long messages in flight round a ring of real processes, where both ends may copy parts of one at once.
 * The simulator cannot show that race. */
#include <stdint.h>
#include <string.h>

#include "check.h"

#define ROUNDS 60
#define MOST_MESSAGES 80
#define MOST_WORDS (300 << 10)
#define GUARD UINT32_MAX

static uint32_t word(int sender, int round, int message, int index) {
    return (uint32_t)(((sender * ROUNDS + round) * MOST_MESSAGES + message) * 2654435761u + index) >> 1;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    /* Every rank draws the same numbers. */
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 10 ? 1 + round % 3 : MOST_MESSAGES, lengths[MOST_MESSAGES];
        /* A rank that only sends has the time to help with the copy. */
        int sends = round % 2 || rank == 0, receives = round % 2 || before == 0;
        uint32_t *out[MOST_MESSAGES], *in[MOST_MESSAGES];
        MPI_Request requests[MOST_MESSAGES][2];
        for (int m = 0; m < count; m++) {
            lengths[m] = 1 + rand_r(&seed) % MOST_WORDS / (1 << rand_r(&seed) % 6);
            out[m] = malloc(lengths[m] * sizeof(uint32_t));
            in[m] = malloc((lengths[m] + 1) * sizeof(uint32_t));
            CHECK(out[m] && in[m]);
            for (int i = 0; i < lengths[m]; i++) out[m][i] = word(rank, round, m, i);
            memset(in[m], 0xFF, (lengths[m] + 1) * sizeof(uint32_t));
        }
        for (int m = 0; m < count; m++) {
            int dest = sends ? after : MPI_PROC_NULL, source = receives ? before : MPI_PROC_NULL;
            MPI_Isend(out[m], lengths[m], MPI_UINT32_T, dest, 0, MPI_COMM_WORLD, &requests[m][0]);
            MPI_Irecv(in[m], lengths[m] + 1, MPI_UINT32_T, source, 0, MPI_COMM_WORLD, &requests[m][1]);
        }
        /* Each buffer is used the moment that its operation is complete, and its end first. */
        for (int m = 0; m < count; m++) {
            MPI_Wait(&requests[m][1], MPI_STATUS_IGNORE);
            for (int i = lengths[m]; i >= 0; i--)
                CHECK_EQ(in[m][i], receives && i < lengths[m] ? word(before, round, m, i) : GUARD);
            MPI_Wait(&requests[m][0], MPI_STATUS_IGNORE);
            memset(out[m], 0, lengths[m] * sizeof(uint32_t));
        }
        for (int m = 0; m < count; m++) free(out[m]), free(in[m]);
    }
    MPI_Finalize();
    return 0;
}
