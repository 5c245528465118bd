/* Checks for the C tests. One that fails says where, and on which rank, and ends the job.
 *
 * Each .c file in this folder is a test. Lines like these at its top say how to run it, each as a test of its own:
 *
 *     // run: -n 2
 *     // run: -n 5 TUTTI_TRANSPORT=shm
 */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Makes no MPI call, so that it works before MPI_Init, after MPI_Finalize and with the library broken. */
__attribute__((noreturn, format(printf, 3, 4))) static inline void check_failed(const char *file, int line,
                                                                                const char *format, ...) {
    const char *rank = getenv("PMI_RANK");
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: rank %s: ", file, line, rank ? rank : "0");
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

/* A condition, with a printf message for when it is false. */
#define CHECK_MSG(condition, ...) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, __VA_ARGS__))

#define CHECK(condition) CHECK_MSG(condition, "%s is false", #condition)

/* Two integers, each evaluated once. */
#define CHECK_EQ(actual, expected)                                                               \
    do {                                                                                         \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);              \
        CHECK_MSG(actual_ == expected_, "%s is %lld, not %lld", #actual, actual_, expected_);    \
    } while (0)

/* An MPI call that must return an error of the given class. */
#define CHECK_CLASS(call, expected)                                                              \
    do {                                                                                         \
        int class_ = -1;                                                                         \
        MPI_Error_class((call), &class_);                                                        \
        CHECK_MSG(class_ == (expected), "%s gave class %d, not %s", #call, class_, #expected);   \
    } while (0)

#endif
