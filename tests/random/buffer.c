#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "job.h"

enum { MARGIN = 64 };
enum Shape { SHORT_ELEMENTS, FORWARD_VECTOR, BACKWARD_VECTOR, ONE_RUN, UNEVEN_RUNS, SHAPES };

/* Some buffers are static, since fine-grain ranks treat those differently. */
static byte static_memory[6 * MIB] __attribute__((aligned(64)));
static size_t static_used;

static Buffer with_room_for(int runs) {
    return (Buffer){.lengths = malloc(runs * sizeof(int)), .places = malloc(runs * sizeof(MPI_Aint))};
}

Buffer plain_layout(void) {
    Buffer b = with_room_for(1);
    b.type = MPI_BYTE;
    b.size = b.extent = b.runs = b.lengths[0] = 1;
    b.places[0] = 0;
    return b;
}

Buffer word_layout(int extent) {
    Buffer b = plain_layout();
    b.type = MPI_UINT64_T;
    b.size = b.lengths[0] = 8;
    b.extent = extent;
    b.is_derived = extent != 8;
    if (b.is_derived) {
        MPI_Type_create_resized(MPI_UINT64_T, 0, extent, &b.type);
        MPI_Type_commit(&b.type);
    }
    return b;
}

static MPI_Datatype vector(u64 *state, Buffer *b, int is_backward) {
    int run = divisor(state, b->size, one_in(state, 2) ? 16 : 3000), stride = run + below(state, 9), one = 1;
    b->runs = b->size / run;
    for (int i = 0; i < b->runs; i++) {
        b->lengths[i] = run;
        b->places[i] = b->extent + (MPI_Aint)stride * (is_backward ? b->runs - 1 - i : i);
    }
    b->extent += (MPI_Aint)stride * b->runs;
    MPI_Datatype runs, shifted;
    MPI_Type_vector(b->runs, run, is_backward ? -stride : stride, MPI_BYTE, &runs);
    MPI_Type_create_struct(1, &one, b->places, &runs, &shifted);
    MPI_Type_free(&runs);
    return shifted;
}

/* Runs of `shortest` to `longest` bytes, a few of them out of order. */
static MPI_Datatype indexed(u64 *state, Buffer *b, int shortest, int longest) {
    for (int left = b->size; left > 0; left -= b->lengths[b->runs++]) {
        int run = shortest + below(state, longest - shortest + 1);
        b->lengths[b->runs] = run > left ? left : run;
        b->places[b->runs] = b->extent;
        b->extent += b->lengths[b->runs] + below(state, 6);
    }
    for (int swaps = below(state, 4); swaps > 0; swaps--) {
        int i = below(state, b->runs), j = below(state, b->runs), length = b->lengths[i];
        MPI_Aint place = b->places[i];
        b->lengths[i] = b->lengths[j];
        b->places[i] = b->places[j];
        b->lengths[j] = length;
        b->places[j] = place;
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed(b->runs, b->lengths, b->places, MPI_BYTE, &type);
    return type;
}

Buffer random_layout(u64 *state, int bytes) {
    if (bytes == 0 || below(state, 9) < 4) return plain_layout();
    enum Shape shape = below(state, SHAPES);
    int size = shape == SHORT_ELEMENTS ? divisor(state, bytes, 40) : bytes;
    Buffer b = with_room_for(size);
    b.size = size;
    b.is_derived = 1;
    b.extent = below(state, 9);
    MPI_Datatype inner;
    switch (shape) {
    case SHORT_ELEMENTS: inner = indexed(state, &b, 1, 9); break;
    case ONE_RUN: inner = indexed(state, &b, size, size); break;
    case UNEVEN_RUNS: inner = indexed(state, &b, 1, 1 + size / (1 + below(state, 300))); break;
    default: inner = vector(state, &b, shape == BACKWARD_VECTOR && !is_skipped("backwards"));
    }
    MPI_Type_create_resized(inner, 0, b.extent, &b.type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&b.type);
    return b;
}

void allocate(u64 *state, Buffer *b, size_t elements) {
    b->span = elements * b->extent;
    size_t room = (b->span + 3 * MARGIN) / 64 * 64 + 64, skew = b->size == 8 ? 8 * below(state, 4) : below(state, 32);
    if (one_in(state, 3) && job.threads == 1 && static_used + room <= sizeof static_memory) {
        b->memory = static_memory + static_used;
        static_used += room;
    } else {
        b->memory = b->block = malloc(room);
    }
    b->memory += MARGIN + skew;
    b->expected = (byte *)malloc(b->span + 2 * MARGIN) + MARGIN;
    clear(b);
}

Buffer buffer_of(u64 *state, int bytes) {
    Buffer b = random_layout(state, bytes);
    allocate(state, &b, bytes / b.size);
    return b;
}

void clear(Buffer *b) {
    if (!b->memory) return;
    memset(b->memory - MARGIN, GUARD, b->span + 2 * MARGIN);
    memset(b->expected - MARGIN, GUARD, b->span + 2 * MARGIN);
}

void unpack(const Buffer *b, byte *image, size_t first, const byte *data, size_t bytes) {
    image += first * b->extent;
    if (b->size == b->extent && b->runs == 1) {
        memcpy(image, data, bytes);
        return;
    }
    for (; bytes > 0; image += b->extent)
        for (int run = 0; run < b->runs && bytes > 0; run++) {
            size_t length = (size_t)b->lengths[run] < bytes ? (size_t)b->lengths[run] : bytes;
            memcpy(image + b->places[run], data, length);
            data += length;
            bytes -= length;
        }
}

void expect(Buffer *b, size_t first, u64 id, size_t bytes, int is_given) {
    byte *data = data_of(id, bytes);
    unpack(b, b->expected, first, data, bytes);
    if (is_given) unpack(b, b->memory, first, data, bytes);
    free(data);
}

void verify(const Buffer *b) {
    if (!b->memory || !memcmp(b->memory - MARGIN, b->expected - MARGIN, b->span + 2 * MARGIN)) return;
    long at = -MARGIN;
    while (b->memory[at] == b->expected[at]) at++;
    fail("byte %ld of %zu is %#x, not %#x (elements of %d bytes in %d runs)", at, b->span, b->memory[at],
         b->expected[at], b->size, b->runs);
}

void drop_type(Buffer *b) {
    if (b->is_derived) MPI_Type_free(&b->type);
    b->is_derived = 0;
}

void release(Buffer *b) {
    drop_type(b);
    if (b->expected) free(b->expected - MARGIN);
    free(b->block);
    free(b->lengths);
    free(b->places);
    memset(b, 0, sizeof *b);
}

void reuse_static_memory(void) {
    if (job.threads == 1) static_used = 0;
}
