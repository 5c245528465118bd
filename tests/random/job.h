/* What the user asked for, and how a wrong result is reported. */
#ifndef JOB_H
#define JOB_H

#include <stdint.h>

typedef struct {
    uint64_t seed;
    int rounds, threads, is_traced;
    /* Spawned ranks count too. */
    int rank, size;
    const char *folder, *skipped;
} Job;

extern Job job;
extern __thread int round_now;
extern __thread const char *doing;

int is_skipped(const char *feature);

/* Says what went wrong, with the seed, the round and the rank, and ends the job. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

#endif
