/*
 * The scheduler, which is compiled without sanitizers. To ThreadSanitizer each block is a thread
 * that only its own flags can order with other blocks, of this GPU or another.
 */
#include "emulator.h"

#include "../kernels/dialect.h"
#include "../src/common.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 64 << 10, SHARED_BYTES = 48 << 10, RESIDENT_BLOCKS = MOST_BLOCKS };
enum { WITHOUT_ORDER = 1, YIELDS_BEFORE_SLEEP = 2000 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("default"))) void *__tsan_get_current_fiber(void);
__attribute__((weak, visibility("default"))) void *__tsan_create_fiber(unsigned flags);
__attribute__((weak, visibility("default"))) void __tsan_destroy_fiber(void *fiber);
__attribute__((weak, visibility("default"))) void __tsan_switch_to_fiber(void *, unsigned flags);
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef void *resume_point[5];

typedef struct {
    int index; /* -1 if the place is free */
    bool is_new, has_shared, is_waiting;
    int finished;
    void *fiber;
    char *stacks[PLAN_THREADS];
    resume_point threads[PLAN_THREADS];
    _Alignas(16) char shared[SHARED_BYTES];
} block;

typedef struct {
    const emulated_kernel *kernel;
    const void *arguments;
    int threads, thread;
    uint64_t order;
    block *current;
    resume_point scheduler;
    char begun, ended; /* only their addresses count */
    block blocks[RESIDENT_BLOCKS];
} machine;

static _Thread_local machine *self;

int emulated_thread_index(void)
{
    return self->thread;
}

int emulated_block_index(void)
{
    return self->current->index;
}

/* As on a GPU, it starts with anything in it. */
void *emulated_shared(size_t bytes)
{
    if (bytes > SHARED_BYTES)
        abort();
    if (!self->current->has_shared)
        memset(self->current->shared, 0xa5, bytes);
    self->current->has_shared = true;
    return self->current->shared;
}

void emulated_yield(void)
{
    self->current->is_waiting = true;
}

__attribute__((noinline)) static void jump(resume_point to)
{
    __builtin_longjmp(to, 1);
}

/* Unlike swapcontext, it makes no system call. */
__attribute__((noinline)) static void swap(resume_point from, resume_point to)
{
    if (!__builtin_setjmp(from))
        jump(to);
}

void block_barrier(void)
{
    swap(self->current->threads[self->thread], self->scheduler);
}

static void thread_main(void)
{
    for (;; self->current->finished++, block_barrier())
        self->kernel->enter(self->arguments);
}

static void *map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

__attribute__((noinline)) static void start_thread(char *stack)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    context.uc_link = NULL;
    makecontext(&context, thread_main, 0);
    setcontext(&context);
}

__attribute__((noinline)) static void resume_thread(void)
{
    char **stack = &self->current->stacks[self->thread];
    if (*stack)
        swap(self->scheduler, self->current->threads[self->thread]);
    else if (!__builtin_setjmp(self->scheduler))
        start_thread(*stack = map(STACK_BYTES));
}

static unsigned draw(unsigned choices)
{
    self->order = self->order * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(self->order >> 33) % choices;
}

/* Takes every thread to its next barrier. */
static void run_phase(block *one)
{
    bool shuffles = self->order > DESCENDING, descends = shuffles ? draw(2) : self->order;
    int threads = self->threads, first = shuffles ? (int)draw(threads) : 0;
    self->current = one;
    for (int i = 0; i < threads; i++) {
        self->thread = (first + (descends ? threads - 1 - i : i)) % threads;
        resume_thread();
    }
    if (one->finished && one->finished != threads) {
        fprintf(stderr, "%s, block %d: %d threads ended while the others wait at a barrier\n",
                self->kernel->name, one->index, one->finished);
        abort();
    }
}

/* Runs it until it ends or waits, or by chance less far. */
static void run_block(block *one)
{
    void *scheduler = __tsan_create_fiber ? __tsan_get_current_fiber() : NULL;
    if (scheduler) {
        one->fiber = one->fiber ?: __tsan_create_fiber(0);
        __tsan_switch_to_fiber(one->fiber, WITHOUT_ORDER);
        if (one->is_new)
            __tsan_acquire(&self->begun);
    }
    one->is_new = one->is_waiting = false;
    do
        run_phase(one);
    while (!one->finished && !one->is_waiting && (self->order <= DESCENDING || draw(4)));
    if (scheduler) {
        if (one->finished)
            __tsan_release(&self->ended);
        __tsan_switch_to_fiber(scheduler, WITHOUT_ORDER);
    }
}

static void admit(block *one, int index)
{
    one->index = index;
    one->finished = 0;
    one->is_new = true;
    one->has_shared = false;
}

/* A small grid is resident all at once. A large one waits for nothing, and goes block by block. */
void emulator_launch(const emulated_kernel *kernel, int blocks, int threads, const void *arguments,
                     thread_order order)
{
    self = self ?: map(sizeof *self);
    self->kernel = kernel;
    self->arguments = arguments;
    self->threads = threads;
    self->order = order;
    int places = kernel->most_threads == BLOCK_THREADS ? 1 : MIN(blocks, RESIDENT_BLOCKS), next = 0;
    if (__tsan_create_fiber)
        __tsan_release(&self->begun);
    for (int place = 0; place < places; place++)
        self->blocks[place].index = -1;
    for (int left = blocks, idle_rounds = 0; left;) {
        bool all_wait = true;
        for (int i = 0, first = order > DESCENDING ? (int)draw(places) : 0; i < places; i++) {
            block *one = &self->blocks[(first + i) % places];
            if (one->index < 0 && next < blocks)
                admit(one, order == DESCENDING ? blocks - ++next : next++);
            if (one->index < 0)
                continue;
            run_block(one);
            all_wait &= one->is_waiting;
            left -= one->finished > 0;
            one->index = one->finished ? -1 : one->index;
        }
        idle_rounds += all_wait;
        if (all_wait && idle_rounds > YIELDS_BEFORE_SLEEP)
            usleep(100);
        else if (all_wait || (order > DESCENDING && !draw(64)))
            sched_yield();
    }
    if (__tsan_create_fiber)
        __tsan_acquire(&self->ended);
}

void emulator_release(void)
{
    for (int place = 0; self && place < RESIDENT_BLOCKS; place++) {
        block *one = &self->blocks[place];
        if (one->fiber)
            __tsan_destroy_fiber(one->fiber);
        for (int thread = 0; thread < PLAN_THREADS && one->stacks[thread]; thread++)
            munmap(one->stacks[thread], STACK_BYTES);
    }
    if (self)
        munmap(self, sizeof *self);
    self = NULL;
}
