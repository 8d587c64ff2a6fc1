#include "emulator.h"

#include "../kernels/all.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define DEFINE_ENTRY(name, type)                                                                   \
    static void enter_##name(const void *arguments)                                                \
    {                                                                                              \
        name(*(const type *)arguments);                                                            \
    }
FOR_EACH_KERNEL(DEFINE_ENTRY)

emulated_kernel *emulator_find(const char *name)
{
#define MATCH_ENTRY(kernel, type)                                                                  \
    if (strcmp(name, #kernel) == 0)                                                                \
        return enter_##kernel;
    FOR_EACH_KERNEL(MATCH_ENTRY)
    return NULL;
}

size_t emulator_argument_bytes(emulated_kernel *kernel)
{
#define MATCH_SIZE(name, type)                                                                     \
    if (kernel == enter_##name)                                                                    \
        return sizeof(type);
    FOR_EACH_KERNEL(MATCH_SIZE)
    return 0;
}

enum { STACK_BYTES = 32 * 1024 };

static struct {
    emulated_kernel *kernel;
    const void *arguments;
    int block, thread, finished;
    ucontext_t scheduler, threads[BLOCK_THREADS];
    char stacks[BLOCK_THREADS][STACK_BYTES];
} running;

int emulated_thread_index(void)
{
    return running.thread;
}

int emulated_block_index(void)
{
    return running.block;
}

void block_barrier(void)
{
    swapcontext(&running.threads[running.thread], &running.scheduler);
}

static void thread_main(void)
{
    running.kernel(running.arguments);
    running.finished++;
}

static void create_thread(ucontext_t *thread, char *stack)
{
    getcontext(thread);
    thread->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    thread->uc_link = &running.scheduler;
    makecontext(thread, thread_main, 0);
}

static void run_block(thread_order order)
{
    for (int i = 0; i < BLOCK_THREADS; i++)
        create_thread(&running.threads[i], running.stacks[i]);
    for (running.finished = 0; running.finished == 0;) {
        for (int i = 0; i < BLOCK_THREADS; i++) {
            running.thread = order == ASCENDING ? i : BLOCK_THREADS - 1 - i;
            swapcontext(&running.scheduler, &running.threads[running.thread]);
        }
    }
    if (running.finished != BLOCK_THREADS) {
        fprintf(stderr, "block %d: %d threads ended while the others wait at a barrier\n",
                running.block, running.finished);
        abort();
    }
}

void emulator_launch(emulated_kernel *kernel, int blocks, const void *arguments, thread_order order)
{
    running.kernel = kernel;
    running.arguments = arguments;
    for (int i = 0; i < blocks; i++) {
        running.block = order == ASCENDING ? i : blocks - 1 - i;
        run_block(order);
    }
}
