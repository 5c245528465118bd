// run: -n 2
// run: -n 2 TUTTI_SINGLE_COPY=on
// run: -n 2 TUTTI_PATH_TIMING=off
// run: -n 2 TUTTI_COPY_TAKEOVER=off TUTTI_REWRITE_TIMING=off
// run: -n 6
/* Traffic that goes on for long enough that the library changes its ways: pools run out, buffers move to huge pages,
 * and a communicator is remembered. */
#include "check.h"

enum { MOST = 7 << 20, BURST = 100 };

static int rank, peer;

static unsigned char byte(int sender, int round, int index) { return (unsigned char)(sender + round * 7 + index % 251); }

static void fill(unsigned char *bytes, int length, int round) {
    for (int i = 0; i < length; i++) bytes[i] = byte(rank, round, i);
}

static void verify(const unsigned char *bytes, int length, int round) {
    for (int i = 0; i < length; i++) CHECK_EQ(bytes[i], byte(peer, round, i));
}

/* More messages than a pool has large blocks, at each length where the kind of block changes. */
static void bursts(unsigned char *out, unsigned char *in) {
    const int edges[] = {32, 512, 2048, 4096, 16384, 32768, 65536};
    MPI_Request sends[BURST];
    for (size_t edge = 0; edge < sizeof edges / sizeof *edges; edge++) {
        for (int length = edges[edge] - 1; length <= edges[edge] + 1; length++) {
            for (int m = 0; m < BURST; m++) {
                fill(out + m * length, length, m);
                MPI_Isend(out + m * length, length, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &sends[m]);
            }
            for (int m = 0; m < BURST; m++) {
                MPI_Recv(in, length, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                verify(in, length, m);
            }
            MPI_Waitall(BURST, sends, MPI_STATUSES_IGNORE);
        }
    }
}

static void one_buffer_again_and_again(unsigned char *out, unsigned char *in) {
    for (int round = 0; round < 4; round++) {
        fill(out, MOST, round);
        for (int repeat = 0; repeat < 24; repeat++)
            MPI_Sendrecv(out, MOST, MPI_BYTE, peer, 0, in, MOST, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        verify(in, MOST, round);
    }
}

static void a_freed_communicator_is_refused(void) {
    MPI_Comm comm, copy;
    int got;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Send(&rank, 1, MPI_INT, peer, 0, comm);
    MPI_Recv(&got, 1, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(got, peer);
    copy = comm;
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, peer, 0, copy), MPI_ERR_COMM);
}

int main(int argc, char **argv) {
    unsigned char *out = malloc(MOST), *in = malloc(MOST);
    CHECK(out && in);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = rank ^ 1;
    bursts(out, in);
    one_buffer_again_and_again(out, in);
    a_freed_communicator_is_refused();
    free(out), free(in);
    return MPI_Finalize();
}
