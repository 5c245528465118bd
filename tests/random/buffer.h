/* Buffers with random datatypes. Each has an image of what it should hold, gaps and margins included. */
#ifndef BUFFER_H
#define BUFFER_H

#include <mpi.h>

#include "draw.h"

/* What every byte holds that no call may write. */
enum { GUARD = 0xEE };

typedef struct {
    MPI_Datatype type;
    int is_derived;
    /* One element has `size` bytes, in runs of these lengths at these places. */
    int size, runs, *lengths;
    MPI_Aint extent, *places;
    /* `memory` and its image `expected` are `span` bytes long. `block` is null if the memory is static. */
    size_t span;
    byte *block, *memory, *expected;
} Buffer;

/* These three give a datatype with no memory yet. The size of a random one divides `bytes`. */
Buffer plain_layout(void);
Buffer random_layout(u64 *state, int bytes);
Buffer word_layout(int extent);

void allocate(u64 *state, Buffer *b, size_t elements);

/* A random layout with memory for `bytes`. */
Buffer buffer_of(u64 *state, int bytes);

/* Fills the memory and its image with GUARD. */
void clear(Buffer *b);

/* Writes packed `data` to `image` in the buffer's layout, from element `first` on. */
void unpack(const Buffer *b, byte *image, size_t first, const byte *data, size_t bytes);

/* From element `first` on, the buffer is to end up with the data of `id`. If `is_given`, it has that already. */
void expect(Buffer *b, size_t first, u64 id, size_t bytes, int is_given);

/* Fails unless the memory equals its image. */
void verify(const Buffer *b);

/* Frees the datatype, which MPI allows while operations still use it. */
void drop_type(Buffer *b);
void release(Buffer *b);

/* Every buffer must have been released. */
void reuse_static_memory(void);

#endif
