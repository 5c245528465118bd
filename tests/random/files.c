/* A file is cut into pieces, each of which is one rank's or a hole. Each rank writes its own, and reads its neighbour's. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan.h"

enum Write { WRITE_ALL, WRITE, IWRITE_AT_ALL, IWRITE, SPLIT_WRITE_ALL, WRITES };

/* Views the pieces of `owner`, and makes a buffer for them. Returns the count of its elements. */
static int view_pieces(Lane *lane, Op *op, int owner, enum Side side) {
    static const int longest_pieces[] = {8, 200, 6000, 200000};
    u64 common = op->id;
    int longest = longest_pieces[below(&common, 4)], holes = below(&common, 2), displacement = below(&common, 5000);
    int total = below(&common, longest < 100 ? 100 * KIB : 4500 * KIB), pieces = 0, bytes = 0;
    int *lengths = malloc((total + 1) * sizeof *lengths);
    MPI_Aint *places = malloc((total + 1) * sizeof *places);
    byte *contents = data_of(op->id, total + longest), *packed = malloc(total + longest);
    for (int at = 0, length; at < total; at += length) {
        length = 1 + below(&common, longest);
        if (below(&common, op->team->size + holes) != owner) continue;
        memcpy(packed + bytes, contents + at, length);
        lengths[pieces] = length;
        places[pieces++] = at;
        bytes += length;
    }
    MPI_Datatype type = MPI_BYTE;
    if (pieces) {
        MPI_Type_create_hindexed(pieces, lengths, places, MPI_BYTE, &type);
        MPI_Type_commit(&type);
    }
    MPI_File_set_view(op->file, displacement, MPI_BYTE, type, "native", MPI_INFO_NULL);
    if (pieces) MPI_Type_free(&type);

    Buffer *b = &op->buffers[side];
    *b = buffer_of(&lane->own, bytes);
    unpack(b, b->expected, 0, packed, bytes);
    if (side == OUT) unpack(b, b->memory, 0, packed, bytes);
    free(lengths);
    free(places);
    free(contents);
    free(packed);
    return bytes / b->size;
}

void write_file(Lane *lane, Op *op) {
    char name[PATH_MAX];
    Buffer *b = &op->buffers[OUT];
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    snprintf(name, sizeof name, "%s/mix-%016lx", job.folder, op->id);
    MPI_File_open(op->team->comm, name, mode, MPI_INFO_NULL, &op->file);
    int count = view_pieces(lane, op, op->team->rank, OUT);
    switch (op->variant % WRITES) {
    case WRITE_ALL: MPI_File_write_all(op->file, b->memory, count, b->type, MPI_STATUS_IGNORE); break;
    case WRITE: MPI_File_write(op->file, b->memory, count, b->type, MPI_STATUS_IGNORE); break;
    case IWRITE_AT_ALL: MPI_File_iwrite_at_all(op->file, 0, b->memory, count, b->type, &op->requests[OUT]); break;
    case IWRITE: MPI_File_iwrite(op->file, b->memory, count, b->type, &op->requests[OUT]); break;
    case SPLIT_WRITE_ALL: MPI_File_write_all_begin(op->file, b->memory, count, b->type);
    }
}

void read_file(Lane *lane, Op *op) {
    Buffer *b = &op->buffers[IN];
    if (op->variant % WRITES == SPLIT_WRITE_ALL)
        MPI_File_write_all_end(op->file, op->buffers[OUT].memory, MPI_STATUS_IGNORE);
    MPI_File_sync(op->file);
    MPI_Barrier(op->team->comm);
    MPI_File_sync(op->file);
    int count = view_pieces(lane, op, (op->team->rank + 1) % op->team->size, IN);
    (op->id % 3 ? MPI_File_read_all : MPI_File_read)(op->file, b->memory, count, b->type, MPI_STATUS_IGNORE);
    verify(b);
    MPI_File_close(&op->file);
}
