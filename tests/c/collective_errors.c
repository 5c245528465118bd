// run: -n 2
// run: -n 5
/* Bad arguments to collectives: their classes and messages, and that one rank's mistake hangs no other. */
#include "check.h"
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void check_error(int code, int expected, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    CHECK_CLASS(code, expected);
    CHECK_MSG(strstr(text, words), "\"%s\" lacks \"%s\"", text, words);
}

static void check_in_step(void) {
    int count = 1;
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(count, size);
}

static void on_all_ranks(void) {
    int in[size], out[size], counts[size], places[size];
    MPI_Request request;
    MPI_Op op = MPI_SUM;
    for (int i = 0; i < size; i++) in[i] = 1, out[i] = 7, counts[i] = i == 1 ? -4 : 1, places[i] = i;
    check_error(MPI_Bcast(out, 1, MPI_INT, 99, WORLD), MPI_ERR_ROOT, "root is 99");
    check_error(MPI_Bcast(out, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT, "MPI_Bcast");
    check_error(MPI_Ibcast(out, -2, MPI_INT, 0, WORLD, &request), MPI_ERR_COUNT, "count is -2");
    check_error(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER, "buffer is MPI_IN_PLACE");
    check_error(MPI_Allgather(in, 1, MPI_INT, NULL, 1, MPI_INT, WORLD), MPI_ERR_BUFFER, "recvbuf is a null");
    check_error(MPI_Alltoall(in, 1, MPI_DATATYPE_NULL, out, 1, MPI_INT, WORLD), MPI_ERR_TYPE, "sendtype");
    check_error(MPI_Alltoall_c(in, (MPI_Count)1 << 62, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_COUNT, "count");
    check_error(MPI_Allgatherv(in, 1, MPI_INT, out, counts, places, MPI_INT, WORLD), MPI_ERR_COUNT, "recvcounts[1] is -4");
    check_error(MPI_Allgatherv(in, 1, MPI_INT, out, places, NULL, MPI_INT, WORLD), MPI_ERR_ARG, "displs");
    check_error(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP, "op is MPI_OP_NULL");
    check_error(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP, "MPI_BAND");
    check_error(MPI_Scan(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "MPI_REPLACE");
    check_error(MPI_Reduce_local(out, out, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER, "inoutbuf");
    check_error(MPI_Op_free(&op), MPI_ERR_OP, "MPI_SUM");
    check_error(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG, "user_fn");
    for (int i = 0; i < size; i++) CHECK_EQ(out[i], 7);
    check_in_step();
}

static void on_one_rank(int count) {
    int *data = calloc(count, sizeof *data), mine = rank == 1 ? -1 : count;
    MPI_Request request;
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, data, mine, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);

    int code = MPI_Ibcast(data, mine, MPI_INT, 1, WORLD, &request);
    CHECK_CLASS(rank == 1 ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_COUNT);

    code = MPI_Bcast_init(data, mine, MPI_INT, 1, WORLD, MPI_INFO_NULL, &request);
    if (rank != 1) {
        MPI_Start(&request);
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    CHECK_CLASS(code, MPI_ERR_COUNT);
    CHECK_EQ(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request), MPI_SUCCESS);
    MPI_Start(&request);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Request_free(&request);

    code = MPI_Bcast(data, rank == 1 ? count - 1 : count, MPI_INT, 0, WORLD);
    if (rank == 1) CHECK_CLASS(code, MPI_ERR_TRUNCATE);
    check_in_step();
    free(data);
}

static void no_place_for_the_result_on_one_rank(void) {
    MPI_Comm copy;
    MPI_Request request;
    CHECK_CLASS(MPI_Comm_split(WORLD, 0, 0, rank == size - 1 ? NULL : &copy), MPI_ERR_ARG);
    int code = MPI_Ibarrier(WORLD, rank == 0 ? NULL : &request);
    CHECK_CLASS(rank == 0 ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    check_in_step();
}

/* Aliased buffers take no turn, so the root alone calls again. */
static void repeated_after_aliasing(void) {
    int one = 1, sum = 0;
    if (rank == 0) check_error(MPI_Reduce(&one, &one, 1, MPI_INT, MPI_SUM, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_EQ(MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, rank == 0 ? size : 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    on_all_ranks();
    on_one_rank(2);
    on_one_rank(100000);
    no_place_for_the_result_on_one_rank();
    repeated_after_aliasing();
    return MPI_Finalize();
}
