// run: -n 2 TUTTI_PROGRESS_THREAD=1 TUTTI_SINGLE_COPY=off TUTTI_WINDOW_PATH=frames
// coarse: fine-grain ranks have no such thread
/* With the progress thread, a long message and a locked put both arrive in a rank that makes no call. */
#include <sched.h>

#include "check.h"

enum { WORDS = 2000000 };

static void await(const int *word, int value) {
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) sched_yield();
}

int main(int argc, char **argv) {
    static int words[WORDS], flag;
    int rank, one = 1;
    MPI_Request request;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(&flag, sizeof flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (rank == 0) {
        for (int i = 0; i < WORDS; i++) words[i] = i;
        MPI_Isend(words, WORDS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        await(&flag, 1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(words, WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < WORDS; i++) CHECK_EQ(words[i], i);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
