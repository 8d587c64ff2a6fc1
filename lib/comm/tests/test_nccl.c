/* A program written for NCCL, compiled against the real header and linked to our library. */
#include "ranks.h"

#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#include <nccl.h>
#include <sys/mman.h>

enum { COUNT_OF_FLOATS = 64 };

#define EXPECT_NCCL(call) EXPECT((call) == ncclSuccess)

/* Each of two ranks adds up its half, for both. */
static primuscomm_plan *make_plan(void)
{
    const char *sync_ops = "{'name':'signal','channel_type':'memory','channel_ids':[0]},"
                           "{'name':'wait','channel_type':'memory','channel_ids':[0]}";
    char halves[128], gpus[2][1024], text[4096];
    for (int rank = 0; rank < 2; rank++) {
        snprintf(halves, sizeof halves,
                 "[{'type':'i','index':%d,'size':1},{'buffer_id':0,'index':%d,'size':1}]", rank,
                 rank);
        snprintf(gpus[rank], sizeof *gpus,
                 "{'id':%d,'input_chunks':2,'output_chunks':2,"
                 "'channels':[{'channel_type':'memory','connected_to':[%d]}],"
                 "'remote_buffers':[{'rank':%d,'type':'i'}],'threadblocks':[{"
                 "'channels':[{'channel_type':'memory','channel_ids':[0]}],"
                 "'remote_buffer_refs':[{'access_channel_type':'memory','remote_buffer_ids':[0]}],"
                 "'ops':[%s,{'name':'rres','src_buff':%s,'dst_buff':%s},%s]}]}",
                 rank, !rank, !rank, sync_ops, halves, halves, sync_ops);
    }
    snprintf(text, sizeof text,
             "{'name':'pair','collective':'allreduce','protocol':'Simple','inplace':true,"
             "'gpus':[%s,%s]}",
             gpus[0], gpus[1]);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    primuscomm_plan *plan;
    EXPECT_OK(primuscomm_plan_parse(text, strlen(text), &plan));
    return plan;
}

static ncclUniqueId *shared_id;

/* NCCL declares these for C++ alone. */
typedef struct {
    int size, rank, stride;
} team;

team ncclTeamWorld(ncclComm_t comm), ncclTeamLsa(ncclComm_t comm);
int ncclTeamRankToWorld(ncclComm_t comm, team of, int rank);

static void expect_teams(const member *self, ncclComm_t comm)
{
    team world = ncclTeamWorld(comm), local = ncclTeamLsa(comm);
    EXPECT(world.size == self->size && world.rank == self->rank && world.stride == 1);
    EXPECT(local.size == 1 && ncclTeamRankToWorld(comm, local, 0) == self->rank);
}

static ncclComm_t init(const member *self)
{
    ncclComm_t comm;
    if (self->rank == 0)
        EXPECT_NCCL(ncclGetUniqueId(shared_id));
    EXPECT_OK(primuscomm_barrier(self->group));
    EXPECT_NCCL(ncclCommInitRank(&comm, self->size, *shared_id, self->rank));
    expect_teams(self, comm);
    return comm;
}

/* The last copy still waits in the fake GPU's stream when this returns. */
static float *floats(const member *self, float first)
{
    float values[COUNT_OF_FLOATS];
    for (int i = 0; i < COUNT_OF_FLOATS; i++)
        values[i] = first + (float)i;
    float *early = on_device(self, values, sizeof values),
          *late = on_device(self, NULL, sizeof values);
    EXPECT_OK(primuscomm_copy(self->queue.device, late, early, sizeof values, NULL));
    return late;
}

static float at(const member *self, const float *array, int index)
{
    EXPECT_OK(primuscomm_synchronize(self->queue.device, NULL));
    return *(float *)on_host(self, array + index, sizeof *array);
}

static void call_collectives(member *self)
{
    ncclComm_t comm = init(self), part;
    float own = (float)self->rank * 100, *out = floats(self, 0);
    EXPECT_NCCL(ncclAllReduce(floats(self, own), out, 9, ncclFloat, ncclSum, comm, NULL));
    EXPECT(at(self, out, 8) == 324 && at(self, out, 9) == 9);
    EXPECT_NCCL(ncclAllReduce(floats(self, own), out, 9, ncclFloat, ncclMax, comm, NULL));
    EXPECT(at(self, out, 8) == 208);
    EXPECT_NCCL(ncclReduceScatter(floats(self, own), out, 4, ncclFloat, ncclAvg, comm, NULL));
    EXPECT(at(self, out, 1) == 101 + 4 * (float)self->rank);
    EXPECT_NCCL(ncclAllGather(floats(self, own), out, 5, ncclFloat, comm, NULL));
    EXPECT(at(self, out, 11) == 201);
    EXPECT_NCCL(ncclBroadcast(floats(self, own), out, 5, ncclFloat, 1, comm, NULL));
    EXPECT(at(self, out, 4) == 104);
    EXPECT_NCCL(ncclReduce(floats(self, own), out, 5, ncclFloat, ncclMin, 2, comm, NULL));
    EXPECT(at(self, out, 4) == (self->rank == 2 ? 4 : 104));

    int size, rank;
    EXPECT_NCCL(ncclCommSplit(comm, self->rank ? 0 : NCCL_SPLIT_NOCOLOR, -self->rank, &part, NULL));
    EXPECT(!part == !self->rank);
    if (part) {
        EXPECT_NCCL(ncclCommCount(part, &size));
        EXPECT_NCCL(ncclCommUserRank(part, &rank));
        EXPECT(size == 2 && rank == 2 - self->rank);
        EXPECT_NCCL(ncclCommDestroy(part));
    }
    EXPECT_NCCL(ncclCommDestroy(comm));
}

static void call_in_groups(member *self)
{
    ncclComm_t comm = init(self);
    int before = (self->rank + 2) % 3, after = (self->rank + 1) % 3;
    float *in = floats(self, (float)self->rank * 100), *got = floats(self, -1),
          *sum = floats(self, -1);
    EXPECT_NCCL(ncclGroupStart());
    EXPECT_NCCL(ncclGroupStart());
    EXPECT_NCCL(ncclRecv(got, 8, ncclFloat, before, comm, NULL));
    EXPECT_NCCL(ncclAllReduce(in, sum, 8, ncclFloat, ncclSum, comm, NULL));
    EXPECT_NCCL(ncclGroupEnd());
    EXPECT(at(self, got, 0) == -1 && at(self, sum, 0) == -1);
    EXPECT_NCCL(ncclSend(in, 8, ncclFloat, after, comm, NULL));
    EXPECT_NCCL(ncclGroupEnd());
    EXPECT(at(self, got, 7) == (float)before * 100 + 7 && at(self, sum, 7) == 321);
    EXPECT(ncclGroupEnd() == ncclInvalidUsage);
    EXPECT_NCCL(ncclCommDestroy(comm));
}

/* Rank 1 makes its calls only after rank 0's have returned. */
static void call_early(member *self)
{
    ncclComm_t comm = init(self);
    float *in = floats(self, (float)self->rank), *got = floats(self, -1);
    if (self->rank == 1)
        EXPECT_OK(primuscomm_barrier(self->group));
    EXPECT_NCCL(ncclAllReduce(in, in, 8, ncclFloat, ncclSum, comm, NULL));
    EXPECT_NCCL(self->rank ? ncclSend(in, 8, ncclFloat, 0, comm, NULL)
                           : ncclRecv(got, 8, ncclFloat, 1, comm, NULL));
    if (self->rank == 0)
        EXPECT_OK(primuscomm_barrier(self->group));
    EXPECT(at(self, self->rank ? in : got, 7) == 15);
    EXPECT_NCCL(ncclCommDestroy(comm));
}

static void ask_for_too_much(member *self)
{
    ncclComm_t comm = init(self);
    ncclRedOp_t op;
    float *in = floats(self, 1);
    EXPECT(ncclRedOpCreatePreMulSum(&op, &(float){2}, ncclFloat, ncclScalarHostImmediate, comm) ==
           ncclInvalidUsage);
    EXPECT(strstr(ncclGetLastError(comm), "ncclRedOpCreatePreMulSum takes a real NCCL"));
    EXPECT(ncclAllReduce(in, in, 4, ncclFloat8e4m3, ncclSum, comm, NULL) == ncclInvalidArgument);
    EXPECT(ncclAllReduce(in, in, 4, ncclFloat, ncclSum, NULL, NULL) == ncclInvalidArgument);
    /* On a GPU, only the kernel can find that the sizes differ. */
    ncclAllReduce(in, in, 4 + self->rank, ncclFloat, ncclSum, comm, NULL);
    ncclResult_t state = ncclSuccess;
    for (double end = comm_now() + 60; state == ncclSuccess && comm_now() < end; usleep(1000))
        EXPECT_NCCL(ncclCommGetAsyncError(comm, &state));
    EXPECT(state != ncclSuccess);
    EXPECT_NCCL(ncclCommAbort(comm));
}

static int32_t choose_for_large_arrays(const primuscomm_group *group,
                                       const primuscomm_request *request,
                                       primuscomm_plan *const *plans, int32_t count, void *asked)
{
    ++*(int *)asked;
    return request->input_bytes > 128 ? 0 : PRIMUSCOMM_BUILT_IN;
}

/* The library below is a copy of ours, so the selector hears of each call that is handed down. */
static void use_a_plan(member *self)
{
    primuscomm_plan *plan = make_plan();
    int asked = 0,
        layers = strcmp(getenv("PRIMUSCOMM_NCCL_LIBRARY") ?: "none", "none") == 0 ? 1 : 2;
    EXPECT_OK(primuscomm_register_plan(plan));
    primuscomm_set_selector(choose_for_large_arrays, &asked);
    ncclComm_t comm = init(self);
    float *large = floats(self, (float)self->rank), *small = floats(self, (float)self->rank);
    EXPECT_NCCL(ncclAllReduce(large, large, 64, ncclFloat, ncclProd, comm, NULL));
    EXPECT(asked == 1 && primuscomm_plan_runs(plan) == 1 && at(self, large, 63) == 63 * 64);
    EXPECT_NCCL(ncclGroupStart());
    EXPECT_NCCL(ncclAllReduce(small, small, 32, ncclFloat, ncclSum, comm, NULL));
    EXPECT_NCCL(ncclAllReduce(large, large, 64, ncclFloat, ncclSum, comm, NULL));
    EXPECT_NCCL(ncclGroupEnd());
    EXPECT(asked == 2 + layers && primuscomm_plan_runs(plan) == 2);
    EXPECT(at(self, small, 31) == 63 && at(self, large, 63) == 2 * 63 * 64);
    EXPECT_NCCL(ncclCommDestroy(comm));
}

static void in_each_setting(int ranks, void (*body)(member *self))
{
    const char *below[] = {"none", LIBRARY_BELOW};
    for (int gpu = 0; gpu < 2; gpu++)
        for (size_t i = 0; i < COUNT(below); i++) {
            setenv("PRIMUSCOMM_NCCL_LIBRARY", below[i], true);
            run_ranks((cluster){ranks, .gpu = gpu}, body);
        }
}

TEST(collectives_follow_the_work_that_is_in_the_stream)
{
    in_each_setting(3, call_collectives);
}

TEST(calls_wait_for_the_end_of_the_outermost_group)
{
    in_each_setting(3, call_in_groups);
}

TEST(a_call_on_a_gpu_does_not_wait_for_the_other_rank)
{
    setenv("PRIMUSCOMM_NCCL_LIBRARY", "none", true);
    run_ranks((cluster){2, .gpu = true}, call_early);
}

TEST(what_is_not_done_does_not_succeed)
{
    in_each_setting(2, ask_for_too_much);
}

TEST(a_plan_serves_its_calls_and_the_rest_are_handed_down)
{
    in_each_setting(2, use_a_plan);
}

int main(void)
{
    shared_id =
        mmap(NULL, sizeof *shared_id, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collectives_follow_the_work_that_is_in_the_stream),
        cmocka_unit_test(calls_wait_for_the_end_of_the_outermost_group),
        cmocka_unit_test(a_call_on_a_gpu_does_not_wait_for_the_other_rank),
        cmocka_unit_test(what_is_not_done_does_not_succeed),
        cmocka_unit_test(a_plan_serves_its_calls_and_the_rest_are_handed_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
    puts("skipped: nccl.h and the CUDA headers are not installed");
    return 77;
}
#endif
