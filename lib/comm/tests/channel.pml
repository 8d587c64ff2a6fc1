/*
 * One channel of kernels/channel.h among three ranks, which make calls back to back at any speed.
 * A shot posts to each rank's inbox, and a staging slot is one slot that all ranks read. In the last call,
 * rank 0 sends to rank 1 as fast as it may. Each of -DNO_ROOM, -DEARLY_FREE and -DEARLY_POST breaks
 * the protocol, to show that the model can fail. Memory order is left to races.sh.
 */
#define RANKS 3
#define SLOTS 2
#define CALLS 3
/* The real flags count modulo 256. */
#define NUMBER(n) (((n) + 1) % 4)
#define LINK(from, to) ((from) * RANKS + (to))
#define SLOT(from, to, n) (LINK(from, to) * SLOTS + (n) % SLOTS)
#ifdef STAGING
#define PLACE(from, to, n) SLOT(from, from, n)
#else
#define PLACE(from, to, n) SLOT(from, to, n)
#endif

byte data[RANKS * RANKS * SLOTS], filled[RANKS * RANKS * SLOTS], freed[RANKS * RANKS];

inline await_room(to) {
#ifdef NO_ROOM
    skip
#else
    freed[LINK(_pid, to)] + SLOTS > n
#endif
}

inline send(to) {
#ifdef EARLY_POST
    filled[SLOT(_pid, to, n)] = NUMBER(n); data[PLACE(_pid, to, n)] = n + 1
#else
    data[PLACE(_pid, to, n)] = n + 1; filled[SLOT(_pid, to, n)] = NUMBER(n)
#endif
}

inline receive(from) {
    filled[SLOT(from, _pid, n)] == NUMBER(n);
#ifdef EARLY_FREE
    freed[LINK(from, _pid)] = n + 1; assert(data[PLACE(from, _pid, n)] == n + 1)
#else
    assert(data[PLACE(from, _pid, n)] == n + 1); freed[LINK(from, _pid)] = n + 1
#endif
}

active [RANKS] proctype rank() {
    byte n;
    for (n : 0 .. CALLS - 1) {
        await_room(0); await_room(1); await_room(2);
        send((_pid + 1) % RANKS); send((_pid + 2) % RANKS); send(_pid);
        receive(_pid); receive((_pid + 1) % RANKS); receive((_pid + 2) % RANKS)
    }
#ifndef STAGING
    for (n : CALLS .. CALLS + 4) {
        if
        :: _pid == 0 -> await_room(1); send(1)
        :: _pid == 1 -> receive(0)
        :: else
        fi
    }
#endif
}
