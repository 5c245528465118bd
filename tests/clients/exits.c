/* Uncommon ways for a rank to end. The first argument names one, and each rank that ends well prints "done". */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
static const char *how;
static int rank, word;

static int is(const char *name) { return !strcmp(how, name); }

static void finish(void) {
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Finalize();
    puts("done"), fflush(stdout);
}

__attribute__((destructor)) static void last(void) {
    if (is("destructor")) finish();
}

static void finish_now(int signal) {
    (void)signal;
    finish();
    _exit(0);
}

static void give_up(int signal) {
    (void)signal;
    MPI_Abort(WORLD, 7);
}

static void *probe(void *unused) {
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &word, MPI_STATUS_IGNORE);
    return unused;
}

/* Holds the lock of a stream for good. */
static void *read_for_ever(void *stream) {
    fgetc(stream);
    return NULL;
}

/* Passes a word round a ring of a session's own. */
static void use_a_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int size;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, &word, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(word, (rank + 1) % size);
    /* Rank 0 is still in the library when the others have long gone. */
    for (double end = MPI_Wtime() + 2.5; is("_exit") && rank == 0 && MPI_Wtime() < end; usleep(10000)) {
        MPI_Iprobe(0, 0, comm, &word, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    pthread_t thread;
    timer_t timer;
    how = argv[1];
    if (is("_exit")) use_a_session(), puts("done"), fflush(stdout), _exit(0);
    if (is("atexit")) atexit(finish);
    MPI_Init_thread(&argc, &argv, is("fault") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &word);
    MPI_Comm_rank(WORLD, &rank);
    if (is("session-last")) return finish(), use_a_session(), 0;
    if (is("atexit") || is("destructor")) return use_a_session(), 0;
    if (is("fault") && rank == 0) {
        /* After a second thread has called, a call holds a mutex. */
        pthread_create(&thread, NULL, probe, NULL), pthread_join(thread, NULL);
        signal(SIGSEGV, give_up);
        MPI_Send(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 100, MPI_INT, 1, 0, WORLD);
    } else if (is("reader") && rank == 0) {
        int ends[2];
        CHECK_EQ(pipe(ends), 0);
        FILE *stream = fdopen(ends[0], "r");
        pthread_create(&thread, NULL, read_for_ever, stream);
        while (ftrylockfile(stream) == 0) funlockfile(stream), usleep(1000);
        printf("last words");
        give_up(0);
    } else if (is("alarm")) {
        signal(SIGALRM, finish_now), alarm(3);
    } else if (is("timer")) {
        signal(SIGUSR1, finish_now);
        CHECK_EQ(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer), 0);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 3}, NULL);
    } else if (is("unhandled-alarm")) {
        alarm(100);
    }
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
    return 1;
}
