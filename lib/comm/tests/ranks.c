#include "ranks.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

static void set_number(const char *name, const char *prefix, long value)
{
    char text[32];
    snprintf(text, sizeof text, "%s%ld", prefix, value);
    setenv(name, text, true);
}

void start_ranks(cluster shape, void (*body)(int rank))
{
    static long runs;
    if (shape.hosts > 1 && (!HAS_UCX || !dlopen("libucp.so.0", RTLD_LAZY))) {
        print_message("skipped: there is no UCX\n");
        skip();
    }
    set_number("PRIMUSCOMM_SECRET", "", getpid() * 1000L + runs++);
    set_number("WORLD_SIZE", "", shape.ranks);
    setenv("MASTER_ADDR", "127.0.0.1", true);
    setenv("UCX_NET_DEVICES", "lo", true);
    setenv("PRIMUSCOMM_TIMEOUT", "120", true);
    fflush(NULL);
    for (int rank = 0; rank < shape.ranks; rank++) {
        set_number("RANK", "", rank);
        set_number("PRIMUSCOMM_HOST", "node", rank % MAX(shape.hosts, 1));
        if (fork() == 0) {
            for (int number = 1; number < NSIG; number++)
                signal(number, SIG_DFL);
            body(rank);
            _exit(0);
        }
    }
    int failures = 0;
    for (int status; wait(&status) > 0;)
        failures += status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    if (failures)
        fail_msg("%d of %d ranks on %d hosts have failed", failures, shape.ranks,
                 MAX(shape.hosts, 1));
}

static void (*member_body)(member *self);
static bool wants_gpu;

static void join_and_run(int rank)
{
    member self = {.rank = rank};
    EXPECT_OK(primuscomm_device_open(wants_gpu ? PRIMUSCOMM_ANY_GPU : PRIMUSCOMM_CPU, 0,
                                     &self.queue.device));
    EXPECT_OK(primuscomm_join(NULL, &self.group));
    self.size = primuscomm_size(self.group);
    member_body(&self);
    primuscomm_leave(self.group);
}

void run_ranks(cluster shape, void (*body)(member *self))
{
    bool hip = *primuscomm_archs(PRIMUSCOMM_HIP);
    if (shape.gpu && !hip && !*primuscomm_archs(PRIMUSCOMM_CUDA)) {
        print_message("skipped: the library has no device code\n");
        skip();
    }
    setenv(hip ? "FAKE_HIP_GPUS" : "FAKE_CUDA_GPUS", shape.gpu ? "1" : "0", true);
    member_body = body;
    wants_gpu = shape.gpu;
    start_ranks(shape, join_and_run);
}

void *zeros(size_t bytes)
{
    void *memory = calloc(MAX(bytes, 1), 1);
    EXPECT(memory);
    return memory;
}

void *on_device(const member *self, const void *data, size_t bytes)
{
    void *copy;
    EXPECT_OK(primuscomm_alloc(self->queue.device, MAX(bytes, 1), &copy));
    EXPECT_OK(primuscomm_copy(self->queue.device, copy, data ?: zeros(bytes), bytes, NULL));
    return copy;
}

void *on_host(const member *self, const void *data, size_t bytes)
{
    /* A call has finished when it returns, so this must not wait for the fake GPU's stream. */
    if (strstr(primuscomm_device_name(self->queue.device), "Fake"))
        return memcpy(zeros(bytes), data, bytes);
    void *copy = zeros(bytes);
    EXPECT_OK(primuscomm_copy(self->queue.device, copy, data, bytes, NULL));
    EXPECT_OK(primuscomm_synchronize(self->queue.device, NULL));
    return copy;
}

uint64_t random_bits(uint64_t a, uint64_t b)
{
    uint64_t bits = (a + 1) * 0x9e3779b97f4a7c15 ^ (b + 1) * 0xc2b2ae3d27d4eb4f;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
    return bits ^ bits >> 29;
}
