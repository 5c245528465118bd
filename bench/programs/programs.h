/* Three small programs of the kinds that clusters run, sized as at the end of strong scaling, where messages count. */
#include <mpi.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

extern int rank, size;

typedef struct {
    const char *name;
    void (*prepare)(void);
    /* The loop that is timed. Returns whether this rank's answer is right. */
    int (*solve)(void);
} Program;

extern const Program multigrid, conjugate_gradient, transpose_sort;
