/* Hands a rank's steps to the interpreter kernel, and launches that until all blocks are through.
 */
#include "../group/windows.h"
#include "launch.h"

/* A look takes about a microsecond. */
enum { PATIENCE = 2000 };

/* One copy brings all the tables over. */
static primuscomm_status upload(const plan_launch *launch, plan_arguments *args)
{
    const plan_program *program = launch->program;
    size_t blocks = program->ends.count, total = 0;
    const struct {
        const void *data;
        size_t bytes;
        void *pointer;
    } tables[] = {
        {program->steps.items, program->steps.count * sizeof(plan_step), &args->steps},
        {program->places.items, program->places.count * sizeof(plan_place), &args->places},
        {launch->areas, (size_t)launch->call.group->size * AREA_KINDS * sizeof(char *),
         (void *)&args->areas},
        {program->ends.items, blocks * sizeof(int32_t), &args->ends},
        {launch->next, blocks * sizeof(int32_t), &args->next},
    };
    for (size_t i = 0; i < COUNT(tables); i++)
        total += tables[i].bytes;
    char *window;
    comm_buffer *staging = &launch->call.group->bounce;
    TRY(comm_reserve(staging, total));
    TRY(comm_window_reserve(&launch->call, WINDOW_TABLE, total, &window, NULL));
    for (size_t i = 0, at = 0; i < COUNT(tables); at += tables[i++].bytes) {
        if (tables[i].bytes)
            memcpy((char *)staging->data + at, tables[i].data, tables[i].bytes);
        memcpy(tables[i].pointer, &(char *){window + at}, sizeof window);
    }
    return comm_copy(&launch->call, window, staging->data, total);
}

primuscomm_status plan_run_on_gpu(const plan_launch *launch)
{
    const comm_call *call = &launch->call;
    int32_t blocks = (int32_t)launch->program->ends.count;
    plan_arguments args = {.flag = launch->flag, PATIENCE, launch->type, launch->op};
    TRY(upload(launch, &args));
    comm_waiter waiter = {0};
    for (int64_t left = INT64_MAX; blocks;) {
        TRY(comm_gpu_launch(call->gpu, KERNEL_primuscomm_run_plan, blocks, &args, call->stream));
        TRY(comm_copy(call, launch->next, args.next, blocks * sizeof *launch->next));
        TRY(comm_finish(call));
        int64_t before = left;
        left = 0;
        for (int32_t block = 0; block < blocks; block++)
            left += launch->program->ends.items[block] - launch->next[block];
        if (!left)
            break;
        if (left < before)
            waiter = (comm_waiter){0};
        TRY(plan_pause(launch, &waiter));
    }
    return PRIMUSCOMM_OK;
}
