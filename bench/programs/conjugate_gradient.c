/* Conjugate gradients for a five-point operator on a strip of a 2-D grid, with 8 x 128 points a rank. An iteration has two
 * calls of MPI_Sendrecv and two of MPI_Allreduce. */
#include "programs.h"
#include <string.h>

enum { ROWS = 8, COLUMNS = 128, POINTS = ROWS * COLUMNS, MOST_ITERATIONS = 200, LANES = 8 };

/* A vector that the operator is applied to has a ghost row at each end. */
static double direction[POINTS + 2 * COLUMNS], *const p = direction + COLUMNS;
static double exact[POINTS], b[POINTS], x[POINTS], r[POINTS], q[POINTS];

static double dot(const double *left, const double *right) {
    double lanes[LANES] = {0}, own = 0, sum;
    for (int i = 0; i < POINTS; i += LANES)
        for (int lane = 0; lane < LANES; lane++) lanes[lane] += left[i + lane] * right[i + lane];
    for (int lane = 0; lane < LANES; lane++) own += lanes[lane];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return sum;
}

/* Sets q to A p. The ends of a row are joined to the next row's, which keeps A symmetric. */
static void apply(void) {
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(p, COLUMNS, MPI_DOUBLE, up, 0, p + POINTS, COLUMNS, MPI_DOUBLE, down, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(p + POINTS - COLUMNS, COLUMNS, MPI_DOUBLE, down, 1, p - COLUMNS, COLUMNS, MPI_DOUBLE, up, 1, WORLD,
                 MPI_STATUS_IGNORE);
    for (int i = 0; i < POINTS; i++) q[i] = 4.1 * p[i] - p[i - 1] - p[i + 1] - p[i - COLUMNS] - p[i + COLUMNS];
}

static void prepare(void) {
    for (int i = 0; i < POINTS; i++) p[i] = exact[i] = (rank * POINTS + i) % 13;
    apply();
    memcpy(b, q, sizeof b);
}

static int solve(void) {
    for (int i = 0; i < POINTS; i++) x[i] = 0, p[i] = r[i] = b[i];
    double squared = dot(r, r), enough = squared * 1e-20;
    for (int iteration = 0; iteration < MOST_ITERATIONS && squared > enough; iteration++) {
        apply();
        double alpha = squared / dot(p, q), before = squared;
        for (int i = 0; i < POINTS; i++) x[i] += alpha * p[i], r[i] -= alpha * q[i];
        squared = dot(r, r);
        for (int i = 0; i < POINTS; i++) p[i] = r[i] + squared / before * p[i];
    }
    int is_right = 1;
    for (int i = 0; i < POINTS; i++) is_right &= (x[i] - exact[i]) * (x[i] - exact[i]) < 1e-10;
    return is_right;
}

const Program conjugate_gradient = {"conjugate-gradient", prepare, solve};
