// run: -n 1
// run: -n 2
// run: -n 4
// run: -n 6 TUTTI_EAGER_LIMIT=0
/* Every neighbourhood collective in every form, on topologies in which one rank is a neighbour several times. */
#include "check.h"

#define MOST 33
#define UNTOUCHED (-1)

enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, OPERATIONS };
enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static int rank, size, everyone[MOST];

/* Calls one form of a procedure whose arguments, up to the communicator, are the rest. */
#define CALL(name, suffix, ...)                                                                    \
    (form == BLOCKING      ? MPI_Neighbor_##name##suffix(__VA_ARGS__, comm)                        \
     : form == NONBLOCKING ? MPI_Ineighbor_##name##suffix(__VA_ARGS__, comm, request)              \
                           : MPI_Neighbor_##name##_init##suffix(__VA_ARGS__, comm, MPI_INFO_NULL, request))

/* Every block is one int. The v and w calls receive theirs in reverse order. */
#define DEFINE_BEGIN(begin, suffix, Count, Displacement)                                                      \
    static int begin(int operation, int form, const int *out, int *in, MPI_Comm comm, MPI_Request *request) { \
        Count ones[MOST];                                                                                     \
        Displacement up[MOST], down[MOST];                                                                    \
        MPI_Aint up_bytes[MOST], down_bytes[MOST];                                                            \
        MPI_Datatype ints[MOST];                                                                              \
        for (int i = 0; i < MOST; i++) {                                                                      \
            ones[i] = 1, up[i] = i, down[i] = MOST - 1 - i, ints[i] = MPI_INT;                                \
            up_bytes[i] = up[i] * sizeof(int), down_bytes[i] = down[i] * sizeof(int);                         \
        }                                                                                                     \
        switch (operation) {                                                                                  \
        case ALLGATHER: return CALL(allgather, suffix, out, 1, MPI_INT, in, 1, MPI_INT);                      \
        case ALLGATHERV: return CALL(allgatherv, suffix, out, 1, MPI_INT, in, ones, down, MPI_INT);           \
        case ALLTOALL: return CALL(alltoall, suffix, out, 1, MPI_INT, in, 1, MPI_INT);                        \
        case ALLTOALLV: return CALL(alltoallv, suffix, out, ones, up, MPI_INT, in, ones, down, MPI_INT);      \
        default: return CALL(alltoallw, suffix, out, ones, up_bytes, ints, in, ones, down_bytes, ints);       \
        }                                                                                                     \
    }
DEFINE_BEGIN(begin_narrow, , int, int)
DEFINE_BEGIN(begin_wide, _c, MPI_Count, MPI_Aint)

/* Block i must get block `blocks[i]` of rank `sources[i]`. */
static void exercise(MPI_Comm comm, int degree, const int *sources, const int *blocks) {
    for (int variant = 0; variant < OPERATIONS * FORMS * 2; variant++) {
        int operation = variant % OPERATIONS, form = variant / OPERATIONS % FORMS, out[MOST], in[MOST];
        int is_reversed = operation != ALLGATHER && operation != ALLTOALL;
        MPI_Request request = MPI_REQUEST_NULL;
        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < MOST; i++) out[i] = 1000 * round + 100 * rank + i, in[i] = UNTOUCHED;
            if (request == MPI_REQUEST_NULL)
                (variant < OPERATIONS * FORMS ? begin_narrow : begin_wide)(operation, form, out, in, comm, &request);
            if (form == PERSISTENT) MPI_Start(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            for (int i = 0; i < MOST; i++) {
                int got = in[is_reversed ? MOST - 1 - i : i], expected = UNTOUCHED;
                if (i < degree && sources[i] != MPI_PROC_NULL)
                    expected = 1000 * round + 100 * sources[i] + (operation >= ALLTOALL ? blocks[i] : 0);
                CHECK_MSG(got == expected, "variant %d: block %d is %d, not %d", variant, i, got, expected);
            }
        }
        if (form == PERSISTENT) MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
}

static void grid(int ndims, int first, int is_periodic) {
    int dims[3] = {first, 0, 0}, periods[3] = {is_periodic, is_periodic, 1}, sources[MOST];
    MPI_Comm comm;
    MPI_Dims_create(size, ndims, dims);
    MPI_Cart_create(MPI_COMM_WORLD, ndims, dims, periods, 0, &comm);
    for (int axis = 0; axis < ndims; axis++) MPI_Cart_shift(comm, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    exercise(comm, 2 * ndims, sources, (int[]){1, 0, 3, 2, 5, 4});
}

static void graphs(void) {
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    int sources[] = {before, MPI_PROC_NULL, before, before}, destinations[] = {after, after, MPI_PROC_NULL, after};
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 4, sources, MPI_UNWEIGHTED, 4, destinations, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    exercise(comm, 4, sources, (int[]){0, 0, 1, 3});

    /* Rank 0 gathers from everyone, so degrees differ and some are 0. */
    int zeros[MOST] = {0};
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, (int[]){1}, zeros, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    exercise(comm, rank ? 0 : size, everyone, zeros);

    /* Each rank has two edges to its mirror image. */
    int index[MOST], edges[2 * MOST];
    for (int node = 0; node < size; node++)
        index[node] = 2 * node + 2, edges[2 * node] = edges[2 * node + 1] = size - 1 - node;
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &comm);
    exercise(comm, 2, &edges[2 * rank], (int[]){0, 1});
}

/* Every rank is a neighbour of rank 0, so each must hear of its errors. */
static void bad_arguments(void) {
    int out[MOST] = {0}, in[MOST], mine[MOST];
    for (int i = 0; i < MOST; i++) mine[i] = rank;
    MPI_Comm comm;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD), MPI_ERR_TOPOLOGY);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, size, everyone, MPI_UNWEIGHTED, size, everyone, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    CHECK_CLASS(MPI_Neighbor_alltoall(out, rank ? 1 : -1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, rank ? MPI_INT : MPI_DATATYPE_NULL, comm), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Neighbor_alltoall(rank ? out : MPI_IN_PLACE, 1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Neighbor_allgather(out, 2, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    exercise(comm, size, everyone, mine);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(size <= MOST);
    for (int i = 0; i < MOST; i++) everyone[i] = i;
    for (int ndims = 1; ndims <= 3; ndims++) {
        grid(ndims, 0, 0);
        grid(ndims, 0, 1);
        grid(ndims, size, 1);
    }
    graphs();
    bad_arguments();
    MPI_Finalize();
    return 0;
}
