// run: -n 1
// run: -n 2
// run: -n 7
/* Grids, graphs and distributed graphs: their queries, their copies, and bad arguments on one rank or all. */
#include <limits.h>
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define INTS(...) ((int[]){__VA_ARGS__})
#define CHECK_INTS(actual, ...) CHECK(memcmp(actual, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)) == 0)

static int rank, size;

/* Replaces a communicator with a duplicate, which must have the same topology. */
static void renew(MPI_Comm *comm, int kind) {
    MPI_Comm copy;
    MPI_Request request;
    int status;
    MPI_Comm_idup(*comm, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(comm);
    MPI_Comm_dup(copy, comm);
    MPI_Comm_free(&copy);
    MPI_Topo_test(*comm, &status);
    CHECK_EQ(status, kind);

    MPI_Comm_split(*comm, 0, 0, &copy);
    MPI_Topo_test(copy, &status);
    CHECK_EQ(status, MPI_UNDEFINED);
    MPI_Comm_free(&copy);
}

static void dims_create(void) {
    int dims[3] = {0, 3, 0};
    CHECK_CLASS(MPI_Dims_create(7, 3, dims), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(0, 3, dims), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dims_create(6, -1, dims), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(6, 2, INTS(-2, 0)), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(6, 2, INTS(1, 3)), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(6, 2, NULL), MPI_ERR_ARG);
    CHECK_INTS(dims, 0, 3, 0);
    MPI_Dims_create(216, 3, dims);
    CHECK_INTS(dims, 9, 3, 8);
}

/* Three columns, as far as the ranks go round, in rows that wrap. */
static void grid(void) {
    int columns = size < 3 ? size : 3, rows = size / columns, row = rank / columns, column = rank % columns;
    int dims[2], periods[2], coords[2], found, before, after;
    MPI_Comm comm, line;
    MPI_Cart_map(WORLD, 2, INTS(rows, columns), INTS(0, 5), &found);
    MPI_Cart_create(WORLD, 2, INTS(rows, columns), INTS(0, 5), 1, &comm);
    CHECK_EQ(found, row < rows ? rank : MPI_UNDEFINED);
    CHECK_EQ(comm != MPI_COMM_NULL, row < rows);
    if (comm == MPI_COMM_NULL) return;
    renew(&comm, MPI_CART);

    MPI_Cart_get(comm, 2, dims, periods, coords);
    CHECK_INTS(dims, rows, columns);
    CHECK_INTS(periods, 0, 1);
    CHECK_INTS(coords, row, column);
    MPI_Cart_coords(comm, rows * columns - 1, 9, coords);
    CHECK_INTS(coords, rows - 1, columns - 1);
    MPI_Cart_rank(comm, INTS(row, column - 5 * columns), &found);
    CHECK_EQ(found, rank);
    MPI_Cart_shift(comm, 0, 1, &before, &after);
    CHECK_EQ(before, row > 0 ? rank - columns : MPI_PROC_NULL);
    CHECK_EQ(after, row + 1 < rows ? rank + columns : MPI_PROC_NULL);
    MPI_Cart_shift(comm, 1, INT_MIN, &before, &after);
    CHECK_EQ(before, row * columns + (column - (long long)INT_MIN) % columns);

    for (int axis = 0; axis < 2; axis++) {
        MPI_Cart_sub(comm, INTS(axis == 0, axis == 1), &line);
        MPI_Cart_get(line, 1, dims, periods, coords);
        CHECK(dims[0] == (axis ? columns : rows) && periods[0] == axis && coords[0] == (axis ? column : row));
        MPI_Allreduce(&rank, &found, 1, MPI_INT, MPI_MIN, line);
        CHECK_EQ(found, axis ? row * columns : column);
        MPI_Comm_free(&line);
    }

    CHECK_CLASS(MPI_Cart_rank(comm, INTS(rows, 0), &found), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(comm, rows * columns, 2, coords), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Cart_coords(comm, 0, 1, coords), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_shift(comm, 2, 1, &before, &after), MPI_ERR_DIMS);
    MPI_Cart_sub(comm, INTS(0, 0), &line);
    CHECK(line != MPI_COMM_NULL);
    MPI_Comm_size(line, &found);
    CHECK_EQ(found, 1);
    MPI_Cartdim_get(line, &found);
    CHECK_EQ(found, 0);
    MPI_Comm_free(&line);
    CHECK_CLASS(MPI_Cart_sub(comm, rank ? INTS(1, 1) : NULL, &line), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_neighbors_count(comm, 0, &found), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Cartdim_get(WORLD, &found), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&comm);
}

/* Node 0 has three edges to the last, which has one back if it is another. */
static void graph(void) {
    int nodes = size < 2 ? 1 : 2, last = nodes - 1, counts[2], index[2], edges[4] = {-1, -1, -1, -1};
    MPI_Comm comm;
    MPI_Graph_create(WORLD, nodes, INTS(3, 4), INTS(last, last, last, 0), 0, &comm);
    CHECK_EQ(comm != MPI_COMM_NULL, rank < nodes);
    if (comm == MPI_COMM_NULL) return;
    renew(&comm, MPI_GRAPH);
    MPI_Graphdims_get(comm, &counts[0], &counts[1]);
    CHECK_INTS(counts, nodes, 3 + last);
    MPI_Graph_neighbors_count(comm, last, &counts[0]);
    CHECK_EQ(counts[0], last ? 1 : 3);
    MPI_Graph_neighbors(comm, 0, 2, edges);
    CHECK_INTS(edges, last, last, -1, -1);
    MPI_Graph_get(comm, 2, 4, index, edges);
    CHECK_EQ(index[last], 3 + last);
    CHECK_INTS(edges, last, last, last, last ? 0 : -1);
    CHECK_CLASS(MPI_Graph_neighbors(comm, nodes, 4, edges), MPI_ERR_RANK);
    MPI_Comm_free(&comm);
}

/* A ring of double edges, weighted by their source. For the general constructor, a third rank names each. */
static void distributed(int is_adjacent, int is_weighted) {
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    int named = (rank + 2) % size, next = (rank + 3) % size;
    int counts[3], sources[2], destinations[2], in[2] = {-1, -1}, out[2] = {-1, -1};
    MPI_Comm comm;
#define WEIGHTS(source) (is_weighted ? INTS(source, 100 + source) : MPI_UNWEIGHTED)
    if (is_adjacent)
        MPI_Dist_graph_create_adjacent(WORLD, 2, INTS(before, before), WEIGHTS(before), 2, INTS(after, after),
                                       WEIGHTS(rank), MPI_INFO_NULL, 1, &comm);
    else
        MPI_Dist_graph_create(WORLD, 2, INTS(rank, named), INTS(0, 2), INTS(next, next), WEIGHTS(named), MPI_INFO_NULL,
                              1, &comm);
    renew(&comm, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(comm, &counts[0], &counts[1], &counts[2]);
    CHECK_INTS(counts, 2, 2, is_weighted);
    MPI_Dist_graph_neighbors(comm, 2, sources, in, 1, destinations, out);
    CHECK_INTS(sources, before, before);
    CHECK_EQ(destinations[0], after);
    CHECK_INTS(in, is_weighted ? before : -1, is_weighted ? 100 + before : -1);
    CHECK_INTS(out, is_weighted ? rank : -1, -1);
    MPI_Comm_free(&comm);
}

/* Only the last rank is at fault, and every rank must come back with its error. */
static void one_bad_rank(void) {
    int bad = rank == size - 1;
    const int *none = MPI_UNWEIGHTED;
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm comm = WORLD;
    CHECK_CLASS(MPI_Cart_create(WORLD, 1, INTS(size + bad), INTS(0), 0, &comm), MPI_ERR_ARG);
    CHECK(comm == MPI_COMM_NULL);
    CHECK_CLASS(MPI_Cart_create(WORLD, 2, bad ? INTS(65536, 65536) : INTS(1, 1), INTS(0, 0), 0, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_create(WORLD, 1, INTS(bad ? -1 : 1), INTS(0), 0, &comm), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(WORLD, bad ? -1 : 1, INTS(1), INTS(0), 0, &comm), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(WORLD, 1, INTS(1), INTS(0), 0, bad ? NULL : &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(WORLD, 1, INTS(1), INTS(bad), 0, &comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Graph_create(WORLD, 1, INTS(-bad), INTS(0), 0, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, bad, INTS(0), INTS(1), INTS(size), none, info, 0, &comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, bad, INTS(0), INTS(-1), INTS(0), none, info, 0, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, bad, INTS(0), INTS(1), INTS(0), INTS(-1), info, 0, &comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, bad, INTS(0), INTS(1), INTS(0), MPI_WEIGHTS_EMPTY, info, 0, &comm),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create_adjacent(WORLD, bad, &size, none, 0, NULL, none, info, 0, &comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, none, -bad, NULL, none, info, 0, &comm), MPI_ERR_ARG);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    one_bad_rank();
    dims_create();
    grid();
    graph();
    for (int kind = 0; kind < 4; kind++) distributed(kind / 2, kind % 2);
    MPI_Finalize();
    return 0;
}
