/* Messages, puts and gets between two ranks, with lengths on both sides of each limit that a fabric has. */
#include <string.h>

#include "check.h"

/* What is injected, sent in place, and fits a slot or an eager message, and the parts of a long copy. */
static const int LIMITS[] = {80, 210, 4 << 10, 16 << 10, 64 << 10, 68 << 10, 16 << 20};
enum { ROOM = (16 << 20) + 100 };
static unsigned char sent[ROOM], got[ROOM], *memory;

static void move(int rank, int len, MPI_Win win) {
    memset(got, 0, len + 1);
    MPI_Sendrecv(sent + 1, len, MPI_BYTE, !rank, 0, got, ROOM, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_MSG(!memcmp(got, sent + 1, len) && !got[len], "a message of %d bytes", len);
    MPI_Put(sent + len % 7, len, MPI_BYTE, !rank, 0, len, MPI_BYTE, win), MPI_Win_flush(!rank, win);
    MPI_Get(got, len, MPI_BYTE, !rank, 0, len, MPI_BYTE, win), MPI_Win_flush(!rank, win);
    CHECK_MSG(!memcmp(got, sent + len % 7, len) && !got[len], "a put and a get of %d bytes", len);
}

int main(void) {
    int rank;
    MPI_Win win;
    MPI_Init(NULL, NULL), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < ROOM; i++) sent[i] = i % 251 + 1;
    MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win), MPI_Win_lock_all(0, win);
    for (size_t i = 0; i < sizeof LIMITS / sizeof *LIMITS; i++) {
        int reach = LIMITS[i] < 1 << 20 ? 80 : 1;
        for (int len = LIMITS[i] - reach; len <= LIMITS[i] + reach; len++) move(rank, len, win);
    }
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
    return MPI_Finalize();
}
