#include "keyed_hash.h"

#include <string.h>

static void mix(uint64_t *sum, uint64_t *other, int rotation)
{
    *sum += *other;
    *other = (*other << rotation | *other >> (64 - rotation)) ^ *sum;
}

static void run_rounds(uint64_t *state, int rounds)
{
    while (rounds--) {
        mix(&state[0], &state[1], 13);
        mix(&state[2], &state[3], 16);
        state[0] = state[0] << 32 | state[0] >> 32;
        mix(&state[0], &state[3], 21);
        mix(&state[2], &state[1], 17);
        state[2] = state[2] << 32 | state[2] >> 32;
    }
}

uint64_t comm_keyed_hash(comm_key key, const void *data, size_t bytes)
{
    uint64_t state[] = {key.words[0] ^ 0x736f6d6570736575, key.words[1] ^ 0x646f72616e646f6d,
                        key.words[0] ^ 0x6c7967656e657261, key.words[1] ^ 0x7465646279746573};
    for (size_t at = 0; at <= bytes; at += 8) {
        uint64_t word = bytes - at < 8 ? (uint64_t)bytes << 56 : 0;
        memcpy(&word, (const char *)data + at, bytes - at < 8 ? bytes - at : 8);
        state[3] ^= word;
        run_rounds(state, 2);
        state[0] ^= word;
    }
    state[2] ^= 0xff;
    run_rounds(state, 4);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}

comm_key comm_key_mix(comm_key key, const char *text)
{
    text = text ?: "";
    comm_key other = {{~key.words[0], key.words[1]}};
    return (comm_key){
        {comm_keyed_hash(key, text, strlen(text)), comm_keyed_hash(other, text, strlen(text))}};
}
