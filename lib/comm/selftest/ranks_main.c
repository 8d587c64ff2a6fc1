#include "ranks.h"

#include <pthread.h>
#include <stdio.h>

static const char usage[] =
    "usage: primuscomm-ranktest [--threads=N] [--gpus=N] [--replays=N] [--plan=FILE] PART...\n"
    "The parts are collectives, experts, plan and speed. Ranks are N threads, or else the "
    "processes\n"
    "of a launcher, and take the first --gpus GPUs in turn.\n";

static struct {
    int32_t threads, gpus, replays;
    const char *plan;
    primuscomm_id id;
    void (*parts[8])(tester *self);
} options = {.gpus = 1, .replays = 1000};

void fail(const tester *self, const char *what)
{
    fprintf(stderr, "rank %d: FAILED: %s: %s\n", self->rank, what, primuscomm_last_error());
    _exit(1);
}

uint32_t draw(tester *self, uint32_t choices)
{
    self->random = self->random * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(self->random >> 33) % choices;
}

mirrored mirrored_create(tester *self, size_t bytes)
{
    mirrored array = {calloc(1, bytes + 1), .bytes = bytes};
    if (!array.host || self->array_count == COUNT(self->arrays))
        fail(self, "no room for an array");
    CHECK(self, primuscomm_alloc(self->queue.device, bytes + 1, &array.gpu));
    mirrored_upload(self, array);
    return self->arrays[self->array_count++] = array;
}

void mirrored_upload(const tester *self, mirrored array)
{
    CHECK(self, primuscomm_copy(self->queue.device, array.gpu, array.host, array.bytes,
                                self->queue.stream));
}

void mirrored_shuffle(tester *self, mirrored array)
{
    for (size_t i = 0; i < array.bytes / 2; i++) {
        uint32_t bits = draw(self, 1 << 12);
        ((uint16_t *)array.host)[i] = (bits & 1) << 15 | (0x3b00 + (bits >> 1));
    }
    mirrored_upload(self, array);
}

void mirrored_compare(const tester *self, mirrored array, const char *name)
{
    char *copy = malloc(array.bytes + 1);
    CHECK(self,
          primuscomm_copy(self->queue.device, copy, array.gpu, array.bytes, self->queue.stream));
    CHECK(self, primuscomm_wait(self->group, &self->queue));
    if (memcmp(copy, array.host, array.bytes) != 0) {
        primuscomm_set_error("its %zu bytes differ from the reference", array.bytes);
        fail(self, name);
    }
    free(copy);
}

static void *run_rank(void *context)
{
    tester *self = context;
    primuscomm_join_options join = {options.threads ? &options.id : NULL, self->rank,
                                    options.threads};
    CHECK(self, primuscomm_join(&join, &self->group));
    self->rank = primuscomm_rank(self->group);
    self->size = primuscomm_size(self->group);
    self->random = self->rank;
    self->replays = options.replays;
    self->plan = options.plan;
    CHECK(self, primuscomm_device_open(PRIMUSCOMM_CPU, 0, &self->cpu));
    CHECK(self, primuscomm_device_open(PRIMUSCOMM_ANY_GPU, self->rank % options.gpus,
                                       &self->queue.device));
    CHECK(self, streams_create(self->queue.device, &self->queue.stream));
    for (size_t i = 0; options.parts[i]; i++) {
        options.parts[i](self);
        CHECK(self, primuscomm_wait(self->group, &self->queue));
        CHECK(self, primuscomm_barrier(self->group));
    }
    if (self->rank == 0)
        printf("ok: %d ranks on %s, the last through %s\n", self->size,
               primuscomm_device_name(self->queue.device),
               primuscomm_transport(self->group, self->size - 1));
    primuscomm_leave(self->group);
    for (size_t i = 0; i < self->array_count; i++) {
        primuscomm_free(self->queue.device, self->arrays[i].gpu);
        free(self->arrays[i].host);
    }
    streams_destroy(self->queue.device, self->queue.stream);
    primuscomm_device_close(self->queue.device);
    primuscomm_device_close(self->cpu);
    return NULL;
}

static bool read_number(const char *word, const char *name, int32_t *number)
{
    if (strncmp(word, name, strlen(name)) != 0)
        return false;
    char *end;
    *number = (int32_t)strtol(word + strlen(name), &end, 10);
    return !*end && *number > 0;
}

static bool read_word(const char *word, size_t *parts)
{
    static const struct {
        const char *name;
        void (*run)(tester *self);
    } known[] = {{"collectives", check_collectives},
                 {"experts", check_experts},
                 {"plan", check_plan},
                 {"speed", measure}};
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcmp(word, known[i].name) == 0 && *parts + 1 < COUNT(options.parts))
            return options.parts[(*parts)++] = known[i].run, true;
    if (strncmp(word, "--plan=", 7) == 0)
        return options.plan = word + 7, true;
    return read_number(word, "--threads=", &options.threads) ||
           read_number(word, "--gpus=", &options.gpus) ||
           read_number(word, "--replays=", &options.replays);
}

int main(int argc, char **argv)
{
    static tester testers[64];
    pthread_t threads[COUNT(testers)];
    size_t parts = 0;
    bool is_clear = true;
    for (int i = 1; i < argc; i++)
        is_clear &= read_word(argv[i], &parts);
    if (!is_clear || !parts || options.threads > (int32_t)COUNT(testers))
        return fputs(usage, stderr), 2;
    if (options.threads)
        CHECK(testers, primuscomm_id_create(&options.id));
    for (int32_t rank = 1; rank < options.threads; rank++) {
        testers[rank].rank = rank;
        if (pthread_create(&threads[rank], NULL, run_rank, &testers[rank]) != 0)
            fail(testers, "starting a thread");
    }
    run_rank(testers);
    for (int32_t rank = 1; rank < options.threads; rank++)
        pthread_join(threads[rank], NULL);
    return 0;
}
