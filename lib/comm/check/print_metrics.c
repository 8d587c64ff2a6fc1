/* One host's results in the text format of Prometheus. */
#include "check.h"

typedef struct {
    FILE *stream;
    const check_run *run;
    int32_t host;
    const char *metric;
} printer;

static void begin_metric(printer *self, const char *name, const char *help)
{
    self->metric = name;
    fprintf(self->stream, "# HELP primusbuild_check_%s %s\n# TYPE primusbuild_check_%s gauge\n",
            name, help, name);
}

static void print_label(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, "%s=\"", name);
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        fprintf(stream, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c < ' ' || *c > '~' ? '_' : *c);
    fputc('"', stream);
}

/* `labels` are names and values in turn, up to a NULL. */
static void print_sample(const printer *self, double value, const char *const *labels)
{
    fprintf(self->stream, "primusbuild_check_%s{", self->metric);
    print_label(self->stream, "node",
                self->run->peer_info[self->run->leaders[self->host]].host_name);
    for (; *labels; labels += 2) {
        fputc(',', self->stream);
        print_label(self->stream, labels[0], labels[1]);
    }
    fprintf(self->stream, "} %.0f\n", value);
}

#define SAMPLE(self, value, ...) print_sample(self, value, (const char *[]){__VA_ARGS__, NULL})

static void print_suspects(printer *self)
{
    static const char *const kinds[] = {"sender", "receiver", "link",    "corrupt",  "rail",
                                        "gpu",    "absent",   "version", "inventory"};
    begin_metric(self, "suspects", "Findings that concern the node.");
    bool excluded = false;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        int count = 0;
        EACH (one, self->run->suspects)
            if (strcmp(one->kind, kinds[i]) == 0 && check_concerns(self->run, one, self->host)) {
                count++;
                excluded |=
                    one->excluded &&
                    strcmp(one->host,
                           self->run->peer_info[self->run->leaders[self->host]].host_name) == 0;
            }
        SAMPLE(self, count, "kind", kinds[i]);
    }
    begin_metric(self, "excluded", "Whether a job should go without the node.");
    SAMPLE(self, excluded, NULL);
}

static void print_rails(printer *self)
{
    const check_run *run = self->run;
    int32_t rank = run->leaders[self->host];
    begin_metric(self, "rail_bytes_per_second",
                 "The median speed with the peers that were measured.");
    for (int32_t i = 0; i < 2 * run->rail_count; i++) {
        float speeds[MAX_RANKS];
        size_t count = 0;
        EACH_PAIR_OF (pair, run, i / 2, rank, i % 2)
            if (check_is_measured(run, pair))
                speeds[count++] = pair->gbps;
        if (count)
            SAMPLE(self, check_quantile(speeds, count, 0.5) * 1e9 / 8, "device",
                   check_device_of(run, i / 2, rank), "direction",
                   i % 2 == SENDS ? "send" : "receive");
    }
}

static bool is_listed_before(const check_run *run, const check_gpu *gpu)
{
    for (const check_gpu *other = run->gpus.items; other < gpu; other++)
        if (check_host_of(run, other->rank) == check_host_of(run, gpu->rank) &&
            strcmp(run->members[other->rank].gpus[other->number],
                   run->members[gpu->rank].gpus[gpu->number]) == 0)
            return true;
    return false;
}

static void print_gpus(printer *self, bool arithmetic)
{
    const check_run *run = self->run;
    EACH (gpu, run->gpus) {
        /* Two ranks may have tested the same GPU, and a collector refuses a series that repeats. */
        if (check_host_of(run, gpu->rank) != self->host || is_listed_before(run, gpu))
            continue;
        const check_member *member = &run->members[gpu->rank];
        for (int test = 0; test < GPU_TESTS; test++)
            if (gpu->speeds[test] > 0 && (test == GPU_ARITHMETIC) == arithmetic)
                SAMPLE(self, gpu->speeds[test] * 1e9, "device", member->gpus[gpu->number], "test",
                       test < GPU_TO_PEER ? check_gpu_test_names[test] : "to_peer",
                       test < GPU_TO_PEER ? NULL : "peer",
                       member->gpus[MAX(test - GPU_TO_PEER, 0)]);
    }
}

void check_print_metrics(FILE *stream, const check_run *run, int32_t host)
{
    printer self = {stream, run, host};
    begin_metric(&self, "timestamp_seconds", "When the check ended.");
    SAMPLE(&self, (double)time(NULL), NULL);
    print_suspects(&self);
    print_rails(&self);
    begin_metric(&self, "gpu_bytes_per_second", "The speed of a GPU's copies.");
    print_gpus(&self, false);
    begin_metric(&self, "gpu_operations_per_second", "The speed of a GPU's arithmetic.");
    print_gpus(&self, true);
}
