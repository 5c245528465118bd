#include "draw.h"

#include <stdlib.h>

/* SplitMix64. */
u64 next(u64 *state) {
    u64 z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int below(u64 *state, int limit) { return next(state) % limit; }

int one_in(u64 *state, int chances) { return below(state, chances) == 0; }

u64 mixed(u64 seed, u64 a, u64 b) {
    seed = next(&seed) ^ a;
    seed = next(&seed) ^ b;
    return next(&seed);
}

void shuffle(u64 *state, int *order, int count) {
    for (int i = 0; i < count; i++) {
        int j = below(state, i + 1);
        if (j < i) order[i] = order[j];
        order[j] = i;
    }
}

int divisor(u64 *state, int number, int most) {
    for (int tries = 0; tries < 30; tries++) {
        int guess = 1 + below(state, most);
        if (number % guess == 0) return guess;
    }
    return 1;
}

int some_length(u64 *state, int most) {
    static const int edges[] = {0,       8,       24,       32,       32,       48,       512,      512,       4 * KIB,
                                4 * KIB, 8 * KIB, 16 * KIB, 32 * KIB, 45 * KIB, 64 * KIB, 64 * KIB, 128 * KIB, 256 * KIB};
    int length = edges[below(state, sizeof edges / sizeof *edges)];
    if (one_in(state, 40)) length = (1 + below(state, 9)) * MIB;
    if (one_in(state, 2)) length += below(state, 19) - 9;
    else if (one_in(state, 2)) length = below(state, length + 1);
    return length < 0 ? 0 : length > most ? most / (1 + below(state, 4)) : length;
}

void *data_of(u64 id, size_t bytes) {
    u64 *words = malloc(bytes + 8), word = next(&id);
    for (size_t i = 0; i <= bytes / 8; i++) words[i] = word = word * 6364136223846793005 + (word >> 29 | 1);
    return words;
}
