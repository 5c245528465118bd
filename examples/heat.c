/* Steady heat flow in a square plate, on a Cartesian grid of any number of ranks.
 *
 *     cargo xtask run -n 4 examples/heat.c [points per side]
 *
 * One edge is held at sin(pi y) and the others at 0. Each rank relaxes a tile of the plate by red-black successive
 * over-relaxation, and swaps the rim of its tile with its four neighbours after each colour. Points of one colour do
 * not depend on each other, so the result is the same, bit for bit, on any number of ranks.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define PI 3.14159265358979323846
#define TOLERANCE 1e-10

/* This rank's part of the plate, with a halo of one point all round. */
typedef struct {
    MPI_Comm grid;
    int rows, columns;           /* without the halo */
    int first_row, first_column; /* the place in the plate of the halo's corner */
    int up, down, left, right;   /* neighbours, or MPI_PROC_NULL at the plate's edge */
    MPI_Datatype column;
    double *values;
} Tile;

static double *at(const Tile *tile, int row, int column) {
    return &tile->values[(size_t)row * (tile->columns + 2) + column];
}

static double exact(double x, double y) {
    return sin(PI * y) * sinh(PI * (1 - x)) / sinh(PI);
}

/* Cuts a plate of n by n points among all the ranks. */
static Tile make_tile(int n) {
    int size, dims[2] = {0, 0}, periods[2] = {0, 0}, place[2];
    Tile tile;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, dims);
    /* A row or column of ranks needs at least one point. Ranks beyond that get MPI_COMM_NULL. */
    for (int axis = 0; axis < 2; axis++) dims[axis] = dims[axis] < n ? dims[axis] : n;
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &tile.grid);
    if (tile.grid == MPI_COMM_NULL) return (Tile){.grid = MPI_COMM_NULL};

    MPI_Cart_get(tile.grid, 2, dims, periods, place);
    MPI_Cart_shift(tile.grid, 0, 1, &tile.up, &tile.down);
    MPI_Cart_shift(tile.grid, 1, 1, &tile.left, &tile.right);
    tile.first_row = n * place[0] / dims[0];
    tile.first_column = n * place[1] / dims[1];
    tile.rows = n * (place[0] + 1) / dims[0] - tile.first_row;
    tile.columns = n * (place[1] + 1) / dims[1] - tile.first_column;

    /* A column is one value from each row, and this type lets MPI send it where it lies. */
    MPI_Type_vector(tile.rows, 1, tile.columns + 2, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);

    tile.values = calloc((size_t)(tile.rows + 2) * (tile.columns + 2), sizeof(double));
    if (!tile.values) {
        perror("heat");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    if (tile.up == MPI_PROC_NULL)
        for (int j = 1; j <= tile.columns; j++) *at(&tile, 0, j) = exact(0, (tile.first_column + j) / (n + 1.0));
    return tile;
}

/* A receive from MPI_PROC_NULL changes nothing, so the halo keeps the plate's edge values. */
static void swap_halos(const Tile *tile) {
    int rows = tile->rows, columns = tile->columns;
    MPI_Request requests[8];
    MPI_Status statuses[8];
    MPI_Irecv(at(tile, 0, 1), columns, MPI_DOUBLE, tile->up, 0, tile->grid, &requests[0]);
    MPI_Irecv(at(tile, rows + 1, 1), columns, MPI_DOUBLE, tile->down, 0, tile->grid, &requests[1]);
    MPI_Irecv(at(tile, 1, 0), 1, tile->column, tile->left, 0, tile->grid, &requests[2]);
    MPI_Irecv(at(tile, 1, columns + 1), 1, tile->column, tile->right, 0, tile->grid, &requests[3]);
    MPI_Isend(at(tile, 1, 1), columns, MPI_DOUBLE, tile->up, 0, tile->grid, &requests[4]);
    MPI_Isend(at(tile, rows, 1), columns, MPI_DOUBLE, tile->down, 0, tile->grid, &requests[5]);
    MPI_Isend(at(tile, 1, 1), 1, tile->column, tile->left, 0, tile->grid, &requests[6]);
    MPI_Isend(at(tile, 1, columns), 1, tile->column, tile->right, 0, tile->grid, &requests[7]);
    MPI_Waitall(8, requests, statuses);
}

/* Moves the points of one colour towards the mean of their neighbours. Returns the largest move. */
static double relax(const Tile *tile, int colour, double omega) {
    double largest = 0;
    for (int i = 1; i <= tile->rows; i++) {
        for (int j = 1 + (tile->first_row + i + tile->first_column + colour) % 2; j <= tile->columns; j += 2) {
            double sum = *at(tile, i - 1, j) + *at(tile, i + 1, j) + *at(tile, i, j - 1) + *at(tile, i, j + 1);
            double move = omega * (sum / 4 - *at(tile, i, j));
            *at(tile, i, j) += move;
            largest = fmax(largest, fabs(move));
        }
    }
    return largest;
}

/* Returns whether the solution is as near the analytic one as a mesh of this size allows. */
static int solve(const Tile *tile, int n) {
    double h = 1.0 / (n + 1), omega = 2 / (1 + sin(PI * h)), change, error = 0;
    int sweeps = 0, rank;
    do {
        change = 0;
        for (int colour = 0; colour < 2; colour++) {
            change = fmax(change, relax(tile, colour, omega));
            swap_halos(tile);
        }
        MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, tile->grid);
        sweeps++;
    } while (change > TOLERANCE);

    for (int i = 1; i <= tile->rows; i++)
        for (int j = 1; j <= tile->columns; j++)
            error = fmax(error, fabs(*at(tile, i, j) - exact((tile->first_row + i) * h, (tile->first_column + j) * h)));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, tile->grid);

    int is_right = error < h * h;
    MPI_Comm_rank(tile->grid, &rank);
    if (rank == 0)
        printf("%d x %d points, %d sweeps, largest error %.3e: %s\n", n, n, sweeps, error, is_right ? "ok" : "WRONG");
    return is_right;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    long n = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
    if (n < 1 || n > 4000) {
        fprintf(stderr, "usage: heat [points per side, from 1 to 4000]\n");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    int is_right = 1;
    Tile tile = make_tile(n);
    if (tile.grid != MPI_COMM_NULL) {
        is_right = solve(&tile, n);
        free(tile.values);
        MPI_Type_free(&tile.column);
        MPI_Comm_free(&tile.grid);
    }
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
