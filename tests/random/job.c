#include "job.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Job job;
__thread int round_now;
__thread const char *doing = "starting";

int is_skipped(const char *feature) { return job.skipped && strstr(job.skipped, feature); }

void fail(const char *format, ...) {
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "WRONG: seed %lu, round %d, rank %d, %s: %s\n", job.seed, round_now, job.rank, doing, text);
    MPI_Abort(MPI_COMM_WORLD, 9);
    abort();
}
