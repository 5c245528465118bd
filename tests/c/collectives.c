// run: -n 2
// run: -n 4
// run: -n 5
// run: -n 7 TUTTI_BCAST=pipeline TUTTI_GATHER=binomial TUTTI_ALLTOALL=bruck
/* Collectives that move data: differing datatypes, empty blocks, intercommunicators and objects freed early. */
#include "check.h"

static int rank, size;

/* Algorithms must be chosen, and messages cut, by bytes. */
static void one_signature_in_two_types(void) {
    enum { N = 1000000 };
    int *data = malloc(N * sizeof *data);
    MPI_Datatype whole, scattered;
    MPI_Type_contiguous(N, MPI_INT, &whole);
    MPI_Type_commit(&whole);
    for (int root_has_whole = 0; root_has_whole < 2; root_has_whole++) {
        int is_whole = (rank == 0) == root_has_whole;
        for (int i = 0; i < N; i++) data[i] = rank == 0 ? i + root_has_whole : -1;
        MPI_Bcast(data, is_whole ? 1 : N, is_whole ? whole : MPI_INT, 0, MPI_COMM_WORLD);
        for (int i = 0; i < N; i++) CHECK_EQ(data[i], i + root_has_whole);
    }

    int mine[6] = {3 * rank + 2, -1, -1, 3 * rank, 3 * rank + 1, -1};
    MPI_Type_indexed(2, (int[]){2, 1}, (int[]){3, 0}, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Gather(mine, 1, scattered, data, 3, MPI_INT, 1, MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < 3 * size; i++) CHECK_EQ(data[i], i);
    MPI_Type_free(&whole);
    MPI_Type_free(&scattered);
    free(data);
}

static void empty_blocks(void) {
    int data[size], got[size], zeros[size], ones[size], counts[size], places[size], bytes[size];
    MPI_Datatype empty, empties[size], ints[size];
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    for (int i = 0; i < size; i++) {
        data[i] = 100 * rank + i, got[i] = -1, zeros[i] = 0, ones[i] = 1, counts[i] = rank + i == 1;
        places[i] = i, bytes[i] = i * (int)sizeof(int), empties[i] = empty, ints[i] = MPI_INT;
    }
    MPI_Alltoallw(data, ones, bytes, empties, got, zeros, bytes, ints, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(got[i], -1);
    MPI_Alltoallw(data, ones, bytes, ints, got, ones, bytes, ints, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(got[i], 100 * i + rank);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, data, counts, places, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) CHECK_EQ(data[i], counts[i] ? 100 * i + rank : 100 * rank + i);
    MPI_Type_free(&empty);
}

/* The arrays are copied by the call, and the type and the communicator outlive their handles. */
static void arguments_may_go_before_the_start(void) {
    MPI_Count counts[size];
    MPI_Aint places[size];
    int mine, all[size];
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_dup(MPI_INT, &type);
    for (int i = 0; i < size; i++) counts[i] = 1, places[i] = size - 1 - i;
    MPI_Allgatherv_init_c(&mine, 1, type, all, counts, places, type, comm, MPI_INFO_NULL, &request);
    for (int i = 0; i < size; i++) counts[i] = places[i] = -1;
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 3; round++) {
        mine = 10 * rank + round;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < size; i++) CHECK_EQ(all[size - 1 - i], 10 * i + round);
    }
    MPI_Request_free(&request);
}

/* World rank 0 is the root, and the odd ranks are the other group. What is not significant is garbage. */
static void only_significant_arguments_count(void) {
    int all[size], sum = 0, odd = size / 2;
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    if (rank == 0) {
        MPI_Gather(NULL, -1, MPI_DATATYPE_NULL, all, 1, MPI_INT, MPI_ROOT, inter);
        MPI_Reduce(NULL, &sum, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
        for (int i = 0; i < odd; i++) CHECK_EQ(all[i], 2 * i + 1);
        CHECK_EQ(sum, odd * odd);
    } else if (rank % 2) {
        MPI_Gather(&rank, 1, MPI_INT, NULL, -1, MPI_DATATYPE_NULL, 0, inter);
        MPI_Reduce(&rank, NULL, 1, MPI_INT, MPI_SUM, 0, inter);
    } else {
        MPI_Gather(NULL, -1, MPI_DATATYPE_NULL, NULL, -1, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
        MPI_Reduce(NULL, NULL, -1, MPI_DATATYPE_NULL, MPI_OP_NULL, MPI_PROC_NULL, inter);
    }
    MPI_Barrier(inter);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* MPICH lets ranks start a nonblocking collective on different sides of a blocking one. */
static void nonblocking_calls_keep_their_own_order(void) {
    for (int early = 0; early < 2 * size; early++) {
        int sum = rank, is_early = rank == early % size;
        MPI_Request request;
        if (!is_early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        if (is_early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, size * (size - 1) / 2);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    one_signature_in_two_types();
    empty_blocks();
    nonblocking_calls_keep_their_own_order();
    arguments_may_go_before_the_start();
    only_significant_arguments_count();
    return MPI_Finalize();
}
