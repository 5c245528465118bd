/* Random numbers and data. A generator's whole state is one word. */
#ifndef DRAW_H
#define DRAW_H

#include <stddef.h>
#include <stdint.h>

enum { KIB = 1024, MIB = KIB * KIB };
typedef uint64_t u64;
typedef unsigned char byte;

u64 next(u64 *state);
int below(u64 *state, int limit);
int one_in(u64 *state, int chances);

/* A seed that depends on all three. */
u64 mixed(u64 seed, u64 a, u64 b);

/* Fills `order` with the numbers below `count`, in a random order. */
void shuffle(u64 *state, int *order, int count);

/* A divisor of `number`, up to `most`. */
int divisor(u64 *state, int number, int most);

/* A length of up to `most` bytes, often near one at which libraries change their protocol. */
int some_length(u64 *state, int most);

/* The bytes that `id` stands for. The caller frees them. */
void *data_of(u64 id, size_t bytes);

#endif
