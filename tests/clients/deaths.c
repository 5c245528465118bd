/* The odd ranks are killed at moments that the argument seeds, in the middle of whatever they do. The others check each
 * result that comes without an error, shrink until they are alone, and print what they have agreed on. With a second
 * argument, the odd ranks exit instead. */
#include <signal.h>
#include <sys/time.h>

#include "check.h"

enum { WORDS = 50000 };

static void be_killed(int number) { (void)number, raise(SIGKILL); }
static void leave(int number) { _Exit(number); }

static int worked(int code) {
    int class;
    MPI_Error_class(code, &class);
    CHECK_MSG(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED, "class %d", class);
    return class == MPI_SUCCESS;
}

static int round_works(MPI_Comm comm, int round) {
    static int out[WORDS], in[WORDS];
    int rank, size, count = round % 3 ? 1 : WORDS;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int i = 0; i < count; i++) out[i] = round + i;
    if (!worked(MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm))) return 0;
    for (int i = 0; i < count; i++) CHECK_EQ(in[i], size * out[i]);
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    if (!worked(MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, last, 0, comm, MPI_STATUS_IGNORE))) return 0;
    for (int i = 0; i < count; i++) CHECK_EQ(in[i], out[i]);
    return 1;
}

int main(int argc, char **argv) {
    int rank, size, left, acknowledged, round = 0, shrinks = 0;
    MPI_Comm comm, survivors;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    srand(atoi(argv[1]) * size + rank);
    signal(SIGALRM, argc > 2 ? leave : be_killed);
    if (rank % 2) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + rand() % 60000}, NULL);

    for (left = size; left > (size + 1) / 2; round++) {
        int flag = round_works(comm, round);
        if (!flag) MPIX_Comm_revoke(comm);
        MPIX_Comm_iagree(comm, &flag, &request);
        if (worked(MPI_Wait(&request, MPI_STATUS_IGNORE)) && flag) continue;
        CHECK_EQ(MPIX_Comm_ishrink(comm, &survivors, &request), MPI_SUCCESS);
        CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
        MPI_Comm_free(&comm);
        MPI_Comm_size(comm = survivors, &left);
        shrinks++;
    }

    MPI_Group failed;
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    MPI_Group_size(failed, &left);
    CHECK_EQ(left, size / 2);
    CHECK_CLASS(MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPI_Irecv(&left, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    MPIX_Comm_ack_failed(MPI_COMM_WORLD, size, &acknowledged);
    CHECK_EQ(acknowledged, size / 2);
    MPI_Send(&size, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    printf("%d rounds and %d shrinks\n", round, shrinks);
    return MPI_Finalize();
}
