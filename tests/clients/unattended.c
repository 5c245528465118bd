/* Two ranks, of which one makes no MPI call until the other has made the file "done".
 * The argument says what must work all the same: "send", the first message, or "put", puts and gets. */
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { WORDS = 1 << 18 };

static void say_done(void) { fclose(fopen("done", "w")); }

static void await_done(void) {
    while (unlink("done")) usleep(1000);
}

static void first_message(int rank) {
    int words[2] = {17 - rank * 17, 18 - rank * 18};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 0) MPI_Isend(&words[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(&words[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    if (rank == 0) await_done();
    else MPI_Wait(&requests[0], MPI_STATUS_IGNORE), say_done();
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    CHECK(words[0] == 17 && words[1] == 18);
}

static void puts_and_gets(int rank) {
    static int sent[WORDS], got[WORDS];
    int *memory;
    MPI_Win win;
    for (int i = 0; i < WORDS; i++) sent[i] = i + 1;
    MPI_Win_allocate(sizeof sent, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        usleep(200000);
        for (int count = 1; count <= WORDS; count *= 8) {
            MPI_Put(sent, count, MPI_INT, 1, WORDS - count, count, MPI_INT, win), MPI_Win_flush(1, win);
            MPI_Get(got, count, MPI_INT, 1, WORDS - count, count, MPI_INT, win), MPI_Win_flush(1, win);
            CHECK(!memcmp(sent, got, count * sizeof(int)));
        }
        say_done();
        MPI_Win_unlock(1, win);
    } else {
        await_done();
        CHECK(!memcmp(sent, memory, sizeof sent));
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    (strcmp(argv[1], "send") ? puts_and_gets : first_message)(rank);
    return MPI_Finalize();
}
