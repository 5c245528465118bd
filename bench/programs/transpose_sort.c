/* The two all-to-all patterns: a matrix of 16 x 16 tiles is transposed there and back, as in an FFT, and 256 keys a rank
 * are sorted by buckets. */
#include "programs.h"
#include <string.h>

enum { TILE = 16, KEYS = 256, BUCKET = 128 };

/* A rank has TILE rows of the matrix, and the keys from rank * BUCKET on. */
static double *rows, *outgoing, *incoming;
static int keys[KEYS], dealt[KEYS], *mine, *counts, *starts, *next, *their_counts, *their_starts;
static unsigned state;

static void transpose(void) {
    int width = TILE * size;
    for (int tile = 0; tile < size; tile++)
        for (int i = 0; i < TILE; i++)
            memcpy(outgoing + (tile * TILE + i) * TILE, rows + i * width + tile * TILE, TILE * sizeof *rows);
    MPI_Alltoall(outgoing, TILE * TILE, MPI_DOUBLE, incoming, TILE * TILE, MPI_DOUBLE, WORLD);
    for (int j = 0; j < TILE; j++)
        for (int i = 0; i < width; i++) rows[j * width + i] = incoming[i * TILE + j];
}

static int running_sum(const int *lengths, int *firsts) {
    int sum = 0;
    for (int r = 0; r < size; r++) firsts[r] = sum, sum += lengths[r];
    return sum;
}

/* Returns whether the keys that came are this rank's, and all ranks' add up to what was dealt. */
static int sort(void) {
    long balance = 0;
    memset(counts, 0, size * sizeof *counts);
    for (int i = 0; i < KEYS; i++) counts[keys[i] / BUCKET]++, balance += keys[i];
    running_sum(counts, starts), running_sum(counts, next);
    for (int i = 0; i < KEYS; i++) dealt[next[keys[i] / BUCKET]++] = keys[i];
    MPI_Alltoall(counts, 1, MPI_INT, their_counts, 1, MPI_INT, WORLD);
    int count = running_sum(their_counts, their_starts), tally[BUCKET] = {0}, is_right = 1;
    MPI_Alltoallv(dealt, counts, starts, MPI_INT, mine, their_counts, their_starts, MPI_INT, WORLD);
    for (int i = 0; i < count; i++) is_right &= mine[i] / BUCKET == rank, tally[(unsigned)mine[i] % BUCKET]++;
    for (int key = 0; key < BUCKET; key++) balance -= (long)tally[key] * (rank * BUCKET + key);
    MPI_Allreduce(MPI_IN_PLACE, &balance, 1, MPI_LONG, MPI_SUM, WORLD);
    return is_right && balance == 0;
}

static int random_key(void) { return (state = state * 1664525 + 1013904223) / 256 % (BUCKET * size); }

static void prepare(void) {
    double **matrices[] = {&rows, &outgoing, &incoming};
    int **lists[] = {&counts, &starts, &next, &their_counts, &their_starts};
    for (int i = 0; i < 3; i++) *matrices[i] = malloc(sizeof(double) * TILE * TILE * size);
    for (int i = 0; i < 5; i++) *lists[i] = malloc(sizeof(int) * size);
    mine = malloc(sizeof(int) * KEYS * size);
    for (int i = 0; i < TILE * TILE * size; i++) rows[i] = rank * TILE * TILE * size + i;
    state = rank;
    for (int i = 0; i < KEYS; i++) keys[i] = random_key();
}

static int solve(void) {
    int width = TILE * size, row = state % TILE, column = random_key() % width, is_right = 1;
    transpose();
    is_right &= rows[row * width + column] == column * width + rank * TILE + row;
    transpose();
    is_right &= rows[row * width + column] == (rank * TILE + row) * width + column;
    int key = random_key();
    keys[state / 256 % KEYS] = key;
    return sort() && is_right;
}

const Program transpose_sort = {"transpose-sort", prepare, solve};
