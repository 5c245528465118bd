// run: -n 2
// run: -n 2 TUTTI_WINDOW_PATH=frames
/* Bad arguments and bad synchronisation of windows, and what is kept with a window's handle. */
#include <stdint.h>
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank, peer, cells[6], data[8];
static MPI_Win win;

static void creation(void) {
    void *base;
    CHECK_CLASS(MPI_Win_create(cells, rank == 0 ? -1 : 4, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(cells, 4, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_allocate((MPI_Aint)rank << 46, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_allocate_shared(INTPTR_MAX, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
}

static void synchronisation(void) {
    int flag;
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_fence(1 << 20, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_lock(0, peer, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, rank, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_SUCCESS);
}

static void operations(void) {
    MPI_Datatype backwards;
    MPI_Type_vector(2, 1, -2, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(data, 5, MPI_INT, peer, 0, 5, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Get(data, 1, MPI_INT, peer, 4, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, peer, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(data, 2, MPI_INT, peer, 1, 1, backwards, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, peer, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Put(data, 2, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Get(data, 1, MPI_INT, peer, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, 2, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_FLOAT, peer, 0, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_FLOAT, peer, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_FLOAT, peer, 0, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Win_attach(win, data, 4), MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Put(data, 2, MPI_INT, peer, 2, 1, backwards, win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_fence(0, win), MPI_SUCCESS);
    CHECK(memcmp(cells, (int[]){0, 2, 0, 1, 0, 0}, sizeof cells) == 0);
    MPI_Type_free(&backwards);
}

static int handled, deleted;

static void handler(MPI_Win *which, int *code, ...) { handled = *which == win ? *code : -1; }

static int on_delete(MPI_Win which, int key, void *value, void *extra) {
    (void)key, (void)extra;
    deleted = which == win && value == data;
    return MPI_SUCCESS;
}

static void handle(void) {
    MPI_Errhandler errhandler;
    MPI_Aint *bytes;
    char name[MPI_MAX_OBJECT_NAME];
    int key, flag, *number;
    MPI_Win_get_attr(win, MPI_WIN_BASE, &number, &flag);
    CHECK(flag && number == cells + 1);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &bytes, &flag);
    CHECK(flag && *bytes == 16);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &number, &flag);
    CHECK(flag && *number == MPI_WIN_FLAVOR_CREATE);
    MPI_Win_set_name(win, "cells");
    MPI_Win_get_name(MPI_Win_fromint(MPI_Win_toint(win)), name, &flag);
    CHECK(strcmp(name, "cells") == 0);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Win_set_attr(win, key, data);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, key, data), MPI_ERR_KEYVAL);
    MPI_Win_create_errhandler(handler, &errhandler);
    CHECK_CLASS(MPI_Comm_set_errhandler(WORLD, errhandler), MPI_ERR_ARG);
    MPI_Win_set_errhandler(win, errhandler);
    MPI_Errhandler_free(&errhandler);
    MPI_Win_complete(win);
    CHECK_CLASS(handled, MPI_ERR_RMA_SYNC);
    MPI_Win_free(&win);
    CHECK(deleted);
}

/* By frames, the error comes from the call that completes the operation. */
static int put_and_flush(MPI_Aint address, int count) {
    int put = MPI_Put(data, count, MPI_INT, peer, address, count, MPI_INT, win), flush = MPI_Win_flush(peer, win);
    MPI_Barrier(WORLD);
    return put != MPI_SUCCESS ? put : flush;
}

static void dynamic(void) {
    MPI_Aint mine, theirs;
    memset(cells, 0, sizeof cells);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, cells, 8);
    MPI_Win_attach(win, cells + 2, 4);
    CHECK_CLASS(MPI_Win_attach(win, cells + 1, 4), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_detach(win, cells + 1), MPI_ERR_BASE);
    MPI_Get_address(cells, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, peer, 0, &theirs, 1, MPI_AINT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    CHECK_CLASS(put_and_flush(theirs, 4), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(put_and_flush(theirs, 3), MPI_SUCCESS);
    MPI_Win_detach(win, cells + 2);
    MPI_Barrier(WORLD);
    CHECK_CLASS(put_and_flush(theirs + 8, 1), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);
    CHECK(memcmp(cells, (int[]){1, 2, 3, 0, 0, 0}, sizeof cells) == 0);
    MPI_Win_free(&win);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    for (int i = 0; i < 8; i++) data[i] = i + 1;
    creation();
    CHECK_CLASS(MPI_Win_create(cells + 1, 16, 4, MPI_INFO_NULL, WORLD, &win), MPI_SUCCESS);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    synchronisation();
    operations();
    handle();
    dynamic();
    return MPI_Finalize();
}
