/* A conjugate-gradient solver that prints the same bits on any number of ranks.
 *
 *     cargo xtask run -n 4 examples/conjugate_gradient.c [unknowns]
 *
 * It solves a tridiagonal system, of which each rank has some rows. Only the dot products combine numbers across ranks.
 * With MPI_SUM, their rounding would depend on how the rows are divided, and every later step with it. MPIX_Dot_exact
 * rounds once, at the end.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define TOLERANCE 1e-12

/* This rank's rows. A vector has a halo of one number at each end. */
typedef struct {
    int first, count;
    int before, after; /* the ranks with the rows next to them, or MPI_PROC_NULL */
} Rows;

/* Ranks beyond the number of rows get none. */
static Rows divide(int rows) {
    int rank, size;
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int sharers = size < rows ? size : rows;
    if (rank >= sharers) return (Rows){0, 0, MPI_PROC_NULL, MPI_PROC_NULL};
    int first = (long)rows * rank / sharers, end = (long)rows * (rank + 1) / sharers;
    return (Rows){first, end - first, rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < sharers ? rank + 1 : MPI_PROC_NULL};
}

static double *new_vector(Rows rows) {
    double *vector = calloc(rows.count + 2, sizeof *vector);
    if (!vector) MPI_Abort(WORLD, 1);
    return vector;
}

static void multiply(Rows rows, double *x, double *product) {
    int last = rows.count;
    MPI_Sendrecv(&x[last], 1, MPI_DOUBLE, rows.after, 0, &x[0], 1, MPI_DOUBLE, rows.before, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&x[1], 1, MPI_DOUBLE, rows.before, 1, &x[last + 1], 1, MPI_DOUBLE, rows.after, 1, WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= last; i++) product[i] = (2.1 + (rows.first + i) % 7 / 3.0) * x[i] - x[i - 1] - x[i + 1];
}

static double dot(Rows rows, const double *x, const double *y) {
    double result;
    MPIX_Dot_exact(&x[1], &y[1], rows.count, MPI_DOUBLE, &result, WORLD);
    return result;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int unknowns = argc > 1 ? atoi(argv[1]) : 10000, steps = 0, rank;
    MPI_Comm_rank(WORLD, &rank);
    if (unknowns < 1) {
        if (rank == 0) fprintf(stderr, "usage: %s [unknowns, at least 1]\n", argv[0]);
        MPI_Finalize();
        return 2;
    }
    Rows rows = divide(unknowns);
    double *x = new_vector(rows), *residual = new_vector(rows), *direction = new_vector(rows), *image = new_vector(rows);
    double *answer = new_vector(rows);

    /* The right-hand side is made from a known answer. */
    for (int i = 1; i <= rows.count; i++) answer[i] = sin(rows.first + i);
    multiply(rows, answer, residual);
    for (int i = 1; i <= rows.count; i++) direction[i] = residual[i];

    for (double squared = dot(rows, residual, residual); sqrt(squared) > TOLERANCE; steps++) {
        multiply(rows, direction, image);
        double length = squared / dot(rows, direction, image), previous = squared;
        for (int i = 1; i <= rows.count; i++) x[i] += length * direction[i], residual[i] -= length * image[i];
        squared = dot(rows, residual, residual);
        for (int i = 1; i <= rows.count; i++) direction[i] = residual[i] + squared / previous * direction[i];
    }

    double sum;
    MPIX_Sum_exact(&x[1], rows.count, MPI_DOUBLE, &sum, WORLD);
    for (int i = 1; i <= rows.count; i++) x[i] -= answer[i];
    double error = sqrt(dot(rows, x, x));
    int is_right = error < 1000 * TOLERANCE;
    if (rank == 0) printf("%d steps, sum %a, error %a: %s\n", steps, sum, error, is_right ? "ok" : "WRONG");
    free(x), free(residual), free(direction), free(image), free(answer);
    MPI_Finalize();
    return !is_right;
}
