/* Programs of two ranks that work only by luck, and one that only looks so. The argument names one. */
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank, words[8];

static void receive(void *into, int count, MPI_Datatype type) { MPI_Recv(into, count, type, !rank, 0, WORLD, MPI_STATUS_IGNORE); }

static void look_alikes(void) {
    MPI_Datatype evens;
    MPI_Request requests[2];
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    if (rank == 0) {
        MPI_Send(words, 3, MPI_INT32_T, 1, 0, WORLD);
        MPI_Send(words, 2, MPI_2INT, 1, 0, WORLD);
        MPI_Send(words, 8, MPI_PACKED, 1, 0, WORLD);
    } else {
        MPI_Irecv(words, 1, evens, 0, 0, WORLD, &requests[0]);
        MPI_Irecv(words + 1, 1, evens, 0, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        receive(words, 2, MPI_FLOAT);
    }
    MPI_Bcast(words, rank ? 1 : 4, rank ? evens : MPI_INT, 0, WORLD);
    MPI_Type_free(&evens);
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    MPI_Request request, second;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (!strcmp(how, "right")) look_alikes();
    if (!strcmp(how, "root")) MPI_Bcast(words, 1, MPI_INT, rank, WORLD);
    if (!strcmp(how, "op")) {
        MPI_Iallreduce(words, words + 1, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (!strcmp(how, "type") && rank == 0) MPI_Send(words, 2, MPI_FLOAT, 1, 0, WORLD);
    if (!strcmp(how, "type") && rank == 1) receive(words, 4, MPI_INT);
    if (!strcmp(how, "buffering")) MPI_Send(words, 1, MPI_INT, !rank, 0, WORLD), receive(words, 1, MPI_INT);
    if (!strcmp(how, "overlap") && rank == 0) {
        MPI_Irecv(words, 2, MPI_INT, 1, 0, WORLD, &request);
        MPI_Irecv(words + 1, 2, MPI_INT, 1, 0, WORLD, &second);
    }
    if (!strcmp(how, "changed")) {
        if (rank == 0) MPI_Isend(words, 1, MPI_INT, 1, 0, WORLD, &request), words[0]++;
        MPI_Barrier(WORLD);
        rank == 0 ? (void)MPI_Wait(&request, MPI_STATUS_IGNORE) : receive(words, 1, MPI_INT);
    }
    if (!strcmp(how, "request-returned")) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (strstr(how, "request") && rank == 0) MPI_Irecv(words, 1, MPI_INT, 1, 0, WORLD, &request);
    if (!strcmp(how, "message") && rank == 0) MPI_Isend(words, 1, MPI_INT, 1, 0, WORLD, &request), MPI_Request_free(&request);
    if (!strcmp(how, "handle") && rank == 0) MPI_Comm_dup(MPI_COMM_SELF, &(MPI_Comm){0});
    return MPI_Finalize();
}
