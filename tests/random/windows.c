/* One window's whole life. It holds a counter, words that all add to, and then a slot for each origin.
 * In one epoch every rank draws a ticket from each counter, adds and puts. In the next it gets its neighbour's slots. */
#include <stdlib.h>
#include <string.h>

#include "plan.h"

enum Flavor { CREATED, ALLOCATED, DYNAMIC, FLAVORS };
enum Epoch { FENCE, POST, LOCK, LOCK_ALL, EPOCHS };

typedef struct {
    const Op *op;
    MPI_Win handle;
    enum Flavor flavor;
    int words;
    /* The layout of a slot. */
    Buffer slot;
    /* The image of this rank's part. The window lies at `memory`, which is the buffer's own unless MPI allocated it. */
    Buffer whole;
    byte *memory;
    MPI_Aint bases[MAX_RANKS];
    u64 *addend, tickets[MAX_RANKS];
    Buffer origins[MAX_RANKS];
} Window;

static MPI_Aint slot_at(const Window *w, int origin) {
    return 8 * (1 + w->words) + origin * (w->op->bytes / w->slot.size * w->slot.extent);
}

static u64 *addend_of(const Window *w, int rank) { return data_of(mixed(w->op->id, rank, -1), 8 * w->words); }

static void open_window(Lane *lane, Window *w) {
    const Team *team = w->op->team;
    MPI_Aint base = 0;
    w->whole = word_layout(8);
    allocate(&lane->own, &w->whole, (slot_at(w, team->size) + 7) / 8);
    w->memory = w->whole.memory;
    if (w->flavor == CREATED) MPI_Win_create(w->memory, w->whole.span, 1, MPI_INFO_NULL, team->comm, &w->handle);
    if (w->flavor == ALLOCATED) MPI_Win_allocate(w->whole.span, 1, MPI_INFO_NULL, team->comm, &w->memory, &w->handle);
    if (w->flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, team->comm, &w->handle);
        MPI_Win_attach(w->handle, w->memory, w->whole.span);
        MPI_Get_address(w->memory, &base);
    }
    memset(w->whole.expected, 0, slot_at(w, 0));
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, team->rank, 0, w->handle);
    memcpy(w->memory, w->whole.expected, w->whole.span);
    MPI_Win_unlock(team->rank, w->handle);
    MPI_Allgather(&base, 1, MPI_AINT, w->bases, 1, MPI_AINT, team->comm);
}

static void open_epoch(const Window *w, enum Epoch epoch) {
    if (epoch == FENCE) MPI_Win_fence(0, w->handle);
    if (epoch == LOCK || epoch == LOCK_ALL) MPI_Barrier(w->op->team->comm);
    if (epoch == LOCK_ALL) MPI_Win_lock_all(0, w->handle);
    if (epoch == POST) {
        MPI_Group group;
        MPI_Comm_group(w->op->team->comm, &group);
        MPI_Win_post(group, 0, w->handle);
        MPI_Win_start(group, 0, w->handle);
        MPI_Group_free(&group);
    }
}

static void close_epoch(const Window *w, enum Epoch epoch) {
    if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w->handle);
    if (epoch == LOCK_ALL) MPI_Win_unlock_all(w->handle);
    if (epoch == LOCK || epoch == LOCK_ALL) MPI_Barrier(w->op->team->comm);
    if (epoch == POST) {
        MPI_Win_complete(w->handle);
        MPI_Win_wait(w->handle);
    }
}

static void access_target(Window *w, int peer, enum Side side) {
    static const u64 one = 1;
    const Op *op = w->op;
    Buffer *b = &w->origins[peer];
    int owner = (op->team->rank + (side == IN)) % op->team->size;
    int count = op->bytes / b->size, slot_count = op->bytes / w->slot.size;
    MPI_Aint base = w->bases[peer], at = base + slot_at(w, owner);
    expect(b, 0, mixed(op->id, owner, peer), op->bytes, side == OUT);
    if (side == IN) {
        MPI_Get(b->memory, count, b->type, peer, at, slot_count, w->slot.type, w->handle);
    } else {
        MPI_Put(b->memory, count, b->type, peer, at, slot_count, w->slot.type, w->handle);
        MPI_Accumulate(w->addend, w->words, MPI_UINT64_T, peer, base + 8, w->words, MPI_UINT64_T, MPI_SUM, w->handle);
        MPI_Fetch_and_op(&one, &w->tickets[peer], MPI_UINT64_T, peer, base, MPI_SUM, w->handle);
    }
}

static void run_epoch(Lane *lane, Window *w, enum Epoch epoch, enum Side side) {
    int size = w->op->team->size, order[MAX_RANKS];
    open_epoch(w, epoch);
    shuffle(&lane->own, order, size);
    for (int i = 0; i < size; i++) {
        int peer = order[i];
        w->origins[peer] = buffer_of(&lane->own, w->op->bytes);
        if (epoch == LOCK) MPI_Win_lock(one_in(&lane->own, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, peer, 0, w->handle);
        access_target(w, peer, side);
        if (epoch == LOCK) MPI_Win_unlock(peer, w->handle);
        if (epoch == LOCK_ALL && one_in(&lane->own, 2)) {
            (one_in(&lane->own, 2) ? MPI_Win_flush : MPI_Win_flush_local)(peer, w->handle);
            verify(&w->origins[peer]);
        }
    }
    close_epoch(w, epoch);
    for (int peer = 0; peer < size; peer++) {
        verify(&w->origins[peer]);
        release(&w->origins[peer]);
    }
}

/* No two ranks may have drawn the same ticket from this rank's counter. */
static void verify_tickets(const Window *w) {
    int size = w->op->team->size, is_drawn[MAX_RANKS] = {0};
    u64 drawn[MAX_RANKS];
    MPI_Alltoall(w->tickets, 1, MPI_UINT64_T, drawn, 1, MPI_UINT64_T, w->op->team->comm);
    for (int peer = 0; peer < size; peer++)
        if (drawn[peer] >= (u64)size || is_drawn[drawn[peer]]++) fail("rank %d drew ticket %lu", peer, drawn[peer]);
}

static void verify_memory(Window *w) {
    const Op *op = w->op;
    u64 *sums = (u64 *)w->whole.expected;
    for (int peer = 0; peer < op->team->size; peer++) {
        byte *data = data_of(mixed(op->id, peer, op->team->rank), op->bytes);
        u64 *addend = addend_of(w, peer);
        unpack(&w->slot, w->whole.expected + slot_at(w, peer), 0, data, op->bytes);
        sums[0]++;
        for (int i = 0; i < w->words; i++) sums[1 + i] += addend[i];
        free(data);
        free(addend);
    }
    MPI_Win_lock(MPI_LOCK_SHARED, op->team->rank, 0, w->handle);
    memmove(w->whole.memory, w->memory, w->whole.span);
    MPI_Win_unlock(op->team->rank, w->handle);
    verify(&w->whole);
}

void use_window(Lane *lane, Op *op) {
    u64 common = op->id;
    Window *w = calloc(1, sizeof *w);
    w->op = op;
    w->flavor = below(&common, FLAVORS);
    w->words = 1 + some_length(&common, 200 * KIB) / 8;
    w->slot = random_layout(&common, op->bytes);
    w->addend = addend_of(w, op->team->rank);
    open_window(lane, w);
    run_epoch(lane, w, below(&common, EPOCHS), OUT);
    run_epoch(lane, w, below(&common, EPOCHS), IN);
    verify_tickets(w);
    verify_memory(w);
    if (w->flavor == DYNAMIC) MPI_Win_detach(w->handle, w->memory);
    MPI_Win_free(&w->handle);
    release(&w->whole);
    release(&w->slot);
    free(w->addend);
    free(w);
}
