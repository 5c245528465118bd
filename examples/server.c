/* A server that serves a socket and MPI requests from one loop, and sleeps when neither has work.
 *
 *     cargo xtask run -n 4 examples/server.c
 *
 * Rank 0 reads numbers from a socket, and passes each on to a rank, which may be itself. That counts the primes below it,
 * and rank 0 writes the answers back as they come. The client is a thread here, so that the example needs no network.
 */
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { QUESTION, ANSWER, QUESTIONS = 100, STOP = -1 };

static int ends[2], question, is_stopped, unanswered;
static long total;

static int primes_below(int limit) {
    int count = 0;
    for (int number = 2; number < limit; number++) {
        int divisor = 2;
        while (divisor * divisor <= number && number % divisor) divisor++;
        count += divisor * divisor > number;
    }
    return count;
}

static void *client(void *unused) {
    for (int i = 1, limit; i <= QUESTIONS; i++) {
        if (limit = 100 * i, write(ends[1], &limit, sizeof limit) < 0) abort();
    }
    shutdown(ends[1], SHUT_WR);
    for (int answer; read(ends[1], &answer, sizeof answer) > 0;) total += answer;
    return unused;
}

static void on_sent(const MPI_Status *status, void *word) {
    (void)status, free(word);
}

/* No call in the loop may block, so a send owns its word until it is complete. */
static void post(int value, int dest, int tag) {
    int *word = malloc(sizeof *word);
    MPI_Request request;
    *word = value;
    MPI_Isend(word, 1, MPI_INT, dest, tag, WORLD, &request);
    MPIX_Request_on_complete(&request, on_sent, word);
}

static void expect(int *word, int source, int tag, MPIX_Completion_function *callback) {
    MPI_Request request;
    MPI_Irecv(word, 1, MPI_INT, source, tag, WORLD, &request);
    MPIX_Request_on_complete(&request, callback, word);
}

static void on_question(const MPI_Status *status, void *word) {
    is_stopped = question == STOP;
    if (is_stopped) return;
    post(primes_below(question), status->MPI_SOURCE, ANSWER);
    expect(word, 0, QUESTION, on_question);
}

static void on_answer(const MPI_Status *status, void *word) {
    if (write(ends[0], word, sizeof(int)) < 0) abort();
    (void)status, free(word), unanswered--;
}

int main(int argc, char **argv) {
    int rank, size, level, asked = 0;
    struct pollfd watched[2] = {{.events = POLLIN}, {.fd = -1, .events = POLLIN}};
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (rank == 0) {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) || pthread_create(&thread, NULL, client, NULL)) abort();
        watched[1].fd = ends[0];
    }
    MPIX_Progress_fd(&watched[0].fd);
    expect(&question, 0, QUESTION, on_question);

    for (int is_serving = rank == 0; !is_stopped;) {
        if (poll(watched, 2, -1) < 0) continue;
        if (watched[1].revents) {
            int limit;
            if (read(ends[0], &limit, sizeof limit) > 0) {
                post(limit, asked % size, QUESTION);
                expect(malloc(sizeof(int)), asked++ % size, ANSWER, on_answer), unanswered++;
            } else {
                watched[1].fd = -1;
            }
        }
        /* This runs the callbacks, and resets the descriptor. */
        MPIX_Progress();
        if (is_serving && watched[1].fd < 0 && unanswered == 0) {
            for (int each = 0; each < size; each++) post(STOP, each, QUESTION);
            is_serving = 0;
        }
    }

    long expected = 0;
    if (rank == 0) {
        close(ends[0]), pthread_join(thread, NULL);
        for (int i = 1; i <= QUESTIONS; i++) expected += primes_below(100 * i);
        printf("%d answers, %ld primes in all: %s\n", asked, total, total == expected ? "ok" : "WRONG");
    }
    MPI_Finalize();
    return total != expected;
}
