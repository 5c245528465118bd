/* V-cycles for the screened Poisson equation on a periodic 3-D grid, with 12^3 cells a rank. Every sweep starts with an
 * exchange of six packed faces by nonblocking messages. */
#include "programs.h"
#include <string.h>

enum { EDGE = 12, LEVELS = 3, SWEEPS = 2, CYCLES = 5 };

/* Each array has a layer of ghost cells around n^3 of its own. */
typedef struct {
    int n, strides[3];
    /* The equation is diagonal * u - (the six neighbours) = f. */
    double diagonal, *u, *f, *next;
} Level;

static Level levels[LEVELS];
static MPI_Comm grid;
static int neighbours[6];
static double outgoing[6][EDGE * EDGE], incoming[6][EDGE * EDGE];

#define EACH_CELL(l)                                                                                                  \
    for (int z = 1; z <= l->n; z++)                                                                                   \
        for (int y = 1; y <= l->n; y++)                                                                               \
            for (int x = 1, at = z * l->strides[2] + y * l->strides[1] + 1; x <= l->n; x++, at++)

static size_t bytes_of(const Level *l) { return sizeof(double) * l->strides[2] * (l->n + 2); }

static void copy_face(const Level *l, int axis, int layer, double *face, int packs) {
    int inner = l->strides[axis == 0], outer = l->strides[axis == 2 ? 1 : 2];
    for (int j = 1; j <= l->n; j++) {
        double *row = l->u + layer * l->strides[axis] + j * outer + inner, *packed = face + (j - 1) * l->n;
        if (packs)
            for (int i = 0; i < l->n; i++) packed[i] = row[i * inner];
        else
            for (int i = 0; i < l->n; i++) row[i * inner] = packed[i];
    }
}

/* Sides 2a and 2a + 1 are the low and high ends of axis a. A tag names the side at which a face arrives. */
static void exchange_halo(const Level *l) {
    MPI_Request requests[12];
    int count = l->n * l->n;
    for (int side = 0; side < 6; side++)
        MPI_Irecv(incoming[side], count, MPI_DOUBLE, neighbours[side], side, grid, &requests[side]);
    for (int side = 0; side < 6; side++) {
        copy_face(l, side / 2, side % 2 ? l->n : 1, outgoing[side], 1);
        MPI_Isend(outgoing[side], count, MPI_DOUBLE, neighbours[side], side ^ 1, grid, &requests[6 + side]);
    }
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 6; side++) copy_face(l, side / 2, side % 2 ? l->n + 1 : 0, incoming[side], 0);
}

/* Sets `next` to keep * u + weight * (the residual). */
static void apply(const Level *l, double keep, double weight) {
    exchange_halo(l);
    const double *restrict u = l->u, *restrict f = l->f, diagonal = l->diagonal;
    double *restrict next = l->next;
    int row = l->strides[1], plane = l->strides[2];
    EACH_CELL(l) {
        double around = u[at - 1] + u[at + 1] + u[at - row] + u[at + row] + u[at - plane] + u[at + plane];
        next[at] = keep * u[at] + weight * (f[at] + around - diagonal * u[at]);
    }
}

/* Damped Jacobi. */
static void smooth(Level *l) {
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        apply(l, 1, 0.8 / l->diagonal);
        double *old = l->u;
        l->u = l->next, l->next = old;
    }
}

static int parent(const Level *coarse, int x, int y, int z) {
    return (z + 1) / 2 * coarse->strides[2] + (y + 1) / 2 * coarse->strides[1] + (x + 1) / 2;
}

static void cycle(Level *l) {
    smooth(l);
    if (l < levels + LEVELS - 1) {
        Level *coarse = l + 1;
        apply(l, 0, 1);
        memset(coarse->u, 0, bytes_of(coarse)), memset(coarse->f, 0, bytes_of(coarse));
        /* The mean of eight cells, times the square of the doubled spacing. */
        EACH_CELL(l) coarse->f[parent(coarse, x, y, z)] += l->next[at] / 2;
        cycle(coarse);
        EACH_CELL(l) l->u[at] += coarse->u[parent(coarse, x, y, z)];
    }
    smooth(l);
}

static double squared_residual(const Level *l) {
    double sum = 0;
    apply(l, 0, 1);
    EACH_CELL(l) sum += l->next[at] * l->next[at];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, grid);
    return sum;
}

static void prepare(void) {
    int dims[3] = {0, 0, 0}, periods[3] = {1, 1, 1};
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &grid);
    for (int axis = 0; axis < 3; axis++) MPI_Cart_shift(grid, axis, 1, &neighbours[2 * axis], &neighbours[2 * axis + 1]);
    for (int depth = 0; depth < LEVELS; depth++) {
        int n = EDGE >> depth;
        Level *l = &levels[depth];
        *l = (Level){.n = n, .strides = {1, n + 2, (n + 2) * (n + 2)}, .diagonal = 6 + 0.4 * (1 << 2 * depth)};
        l->u = calloc(1, bytes_of(l)), l->f = calloc(1, bytes_of(l)), l->next = calloc(1, bytes_of(l));
    }
    EACH_CELL(levels) levels->f[at] = 1 + rank % 3 + (x * y + z) % 5;
}

static int solve(void) {
    memset(levels->u, 0, bytes_of(levels));
    double first = squared_residual(levels), last = first;
    for (int i = 0; i < CYCLES; i++) cycle(levels), last = squared_residual(levels);
    return last < first * 1e-6;
}

const Program multigrid = {"multigrid", prepare, solve};
