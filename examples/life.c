/* Conway's Game of Life on a torus, with a persistent neighbourhood collective for the halo.
 *
 *     cargo xtask run -n 4 examples/life.c
 *
 * Each rank of a periodic ring holds a band of rows. The exchange of the bands' edges is set up once and started every
 * generation, and the inner rows are computed while it runs. A glider moves one cell diagonally in four generations, so
 * after 4 * SIDE it has crossed every band and must be back where it began.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE 96

typedef unsigned char Row[SIDE];

static int starts_alive(int row, int column) {
    static const char glider[3][4] = {".#.", "..#", "###"};
    return row < 3 && column < 3 && glider[row][column] == '#';
}

static void advance(Row *cells, Row *next, int row) {
    for (int column = 0; column < SIDE; column++) {
        int around = -cells[row][column];
        for (int i = row - 1; i <= row + 1; i++)
            for (int j = column - 1; j <= column + 1; j++) around += cells[i][(j + SIDE) % SIDE];
        next[row][column] = around == 3 || (around == 2 && cells[row][column]);
    }
}

/* Returns whether the glider came home. */
static int play(MPI_Comm ring) {
    /* Rows 0 and rows + 1 are the halo. */
    static Row cells[SIDE + 2], next[SIDE + 2];
    int rank, size;
    MPI_Comm_rank(ring, &rank);
    MPI_Comm_size(ring, &size);
    int first = SIDE * rank / size, rows = SIDE * (rank + 1) / size - first;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < SIDE; j++) cells[1 + i][j] = starts_alive(first + i, j);

    /* The neighbours are the rank before and the rank after, even when those are one rank, or this one. */
    static Row edges[2];
    int counts[2] = {SIDE, SIDE}, edge_at[2] = {0, SIDE}, halo_at[2] = {0, (rows + 1) * SIDE};
    MPI_Request exchange;
    MPI_Neighbor_alltoallv_init(edges, counts, edge_at, MPI_UNSIGNED_CHAR, cells, counts, halo_at, MPI_UNSIGNED_CHAR,
                                ring, MPI_INFO_NULL, &exchange);
    for (int generation = 0; generation < 4 * SIDE; generation++) {
        memcpy(edges[0], cells[1], sizeof(Row));
        memcpy(edges[1], cells[rows], sizeof(Row));
        MPI_Start(&exchange);
        for (int i = 2; i < rows; i++) advance(cells, next, i);
        MPI_Wait(&exchange, MPI_STATUS_IGNORE);
        advance(cells, next, 1);
        advance(cells, next, rows);
        memcpy(cells[1], next[1], rows * sizeof(Row));
    }
    MPI_Request_free(&exchange);

    int changed = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < SIDE; j++) changed += cells[1 + i][j] != starts_alive(first + i, j);
    MPI_Allreduce(MPI_IN_PLACE, &changed, 1, MPI_INT, MPI_SUM, ring);
    if (rank == 0) printf("%d generations, %d cells changed: %s\n", 4 * SIDE, changed, changed ? "WRONG" : "ok");
    return changed == 0;
}

int main(int argc, char **argv) {
    int size, is_periodic = 1, is_right = 1;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Ranks beyond one for each row get MPI_COMM_NULL. */
    int bands = size < SIDE ? size : SIDE;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &bands, &is_periodic, 1, &ring);
    if (ring != MPI_COMM_NULL) {
        is_right = play(ring);
        MPI_Comm_free(&ring);
    }
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
