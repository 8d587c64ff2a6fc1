/* The report as JSON, of all hosts or of one. */
#include "check.h"

enum { REPORT_FORMAT = 1 };

typedef struct {
    FILE *stream;
    const check_run *run;
    int32_t host;
    size_t items; /* in the list that is open */
} printer;

static void print_string(FILE *stream, const char *name, const char *text)
{
    fprintf(stream, name ? ", \"%s\": \"" : "\"", name);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        fprintf(stream, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    fputc('"', stream);
}

static void print_list(printer *self, const char *name, void (*print_items)(printer *))
{
    fprintf(self->stream, ", \"%s\": [", name);
    self->items = 0;
    print_items(self);
    fputc(']', self->stream);
}

static const char *separator(printer *self)
{
    return self->items++ ? ", " : "";
}

static bool shows(const printer *self, int32_t rank)
{
    return self->host < 0 || check_host_of(self->run, rank) == self->host;
}

static void print_members(printer *self)
{
    const check_run *run = self->run;
    for (int32_t rank = 0; rank < run->ranks; rank++) {
        if (!shows(self, rank))
            continue;
        fprintf(self->stream, "%s{\"rank\": %d", separator(self), run->peer_info[rank].launch_rank);
        print_string(self->stream, "host", run->peer_info[rank].host_name);
        for (int kind = 0; kind < VERSION_KINDS; kind++)
            print_string(self->stream, check_version_names[kind],
                         run->members[rank].versions[kind]);
        print_string(self->stream, "inventory", run->members[rank].inventory);
        fputc('}', self->stream);
    }
}

static void print_rails(printer *self)
{
    for (const check_rail *rail = self->run->rails; rail < self->run->rails + self->run->rail_count;
         rail++) {
        fprintf(self->stream, "%s{\"usual_gbps\": %.4g", separator(self), rail->usual);
        print_string(self->stream, "name", rail->name);
        fputc('}', self->stream);
    }
}

static void print_pair(printer *self, const check_pair *pair)
{
    const check_run *run = self->run;
    const comm_peer_info *from = &run->peer_info[pair->ranks[SENDS]],
                         *to = &run->peer_info[pair->ranks[RECEIVES]];
    if (!check_is_measured(run, pair))
        return;
    fprintf(self->stream, "%s{\"from\": %d, \"to\": %d, \"gbps\": %.4g", separator(self),
            from->launch_rank, to->launch_rank, pair->gbps);
    print_string(self->stream, "transport", run->rails[pair->rail].transport);
    print_string(self->stream, "rail", run->rails[pair->rail].name);
    /* One host's results do not list the other members. */
    if (self->host >= 0) {
        print_string(self->stream, "from_host", from->host_name);
        print_string(self->stream, "to_host", to->host_name);
    }
    fputc('}', self->stream);
}

static int compare_receivers(const void *a, const void *b)
{
    const check_pair *const *x = a, *const *y = b;
    return (*x)->ranks[RECEIVES] - (*y)->ranks[RECEIVES];
}

static void print_pairs(printer *self)
{
    const check_run *run = self->run;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        for (int32_t rail = 0; shows(self, rank) && rail <= run->rail_count; rail++) {
            const check_pair *sent[MAX_RANKS];
            size_t count = 0;
            EACH_PAIR_OF (pair, run, rail, rank, SENDS)
                sent[count++] = pair;
            qsort(sent, count, sizeof(void *), compare_receivers);
            for (size_t i = 0; i < count; i++)
                print_pair(self, sent[i]);
            EACH_PAIR_OF (pair, run, rail, rank, RECEIVES)
                if (!shows(self, pair->ranks[SENDS]))
                    print_pair(self, pair);
        }
}

static void print_gpus(printer *self)
{
    const check_run *run = self->run;
    EACH (gpu, run->gpus) {
        if (!shows(self, gpu->rank))
            continue;
        fprintf(self->stream, "%s{\"rank\": %d, \"number\": %d", separator(self),
                run->peer_info[gpu->rank].launch_rank, gpu->number);
        print_string(self->stream, "host", run->peer_info[gpu->rank].host_name);
        print_string(self->stream, "device", run->members[gpu->rank].gpus[gpu->number]);
        print_string(self->stream, "model", gpu->model);
        if (*gpu->error)
            print_string(self->stream, "error", gpu->error);
        for (int test = 0; test < GPU_TO_PEER; test++)
            fprintf(self->stream, ", \"%s\": %.4g", check_gpu_test_names[test], gpu->speeds[test]);
        for (int peer = 0; peer < run->members[gpu->rank].gpu_count; peer++)
            fprintf(self->stream, "%s%.4g", peer ? ", " : ", \"to_peers\": [",
                    gpu->speeds[GPU_TO_PEER + peer]);
        fputs("]}", self->stream);
    }
}

static void print_suspects(printer *self)
{
    EACH (one, self->run->suspects) {
        if (!check_concerns(self->run, one, self->host))
            continue;
        fprintf(self->stream, "%s{\"kind\": \"%s\", \"rank\": %d", separator(self), one->kind,
                one->rank);
        print_string(self->stream, "host", one->host);
        if (one->peer >= 0) {
            fprintf(self->stream, ", \"peer\": %d", one->peer);
            print_string(self->stream, "peer_host", one->peer_host);
        }
        print_string(self->stream, "device", one->device);
        print_string(self->stream, "detail", one->detail);
        fputc('}', self->stream);
    }
}

static void print_exclusions(printer *self)
{
    EACH (one, self->run->suspects)
        if (check_concerns(self->run, one, self->host) &&
            check_is_first_exclusion(self->run, one)) {
            fputs(separator(self), self->stream);
            print_string(self->stream, NULL, one->host);
        }
}

void check_print_json(FILE *stream, const check_run *run, int32_t host)
{
    printer self = {stream, run, host};
    fprintf(stream, "{\"format\": %d, \"time\": %jd, \"ranks\": %d, \"rounds\": %d", REPORT_FORMAT,
            (intmax_t)time(NULL), run->launch_size, run->rounds);
    print_list(&self, "members", print_members);
    print_list(&self, "rails", print_rails);
    print_list(&self, "pairs", print_pairs);
    print_list(&self, "gpus", print_gpus);
    print_list(&self, "suspects", print_suspects);
    print_list(&self, "exclude", print_exclusions);
    fputs("}\n", stream);
}

void check_print_failure(int32_t ranks, const char *error)
{
    printf("{\"format\": %d, \"ranks\": %d, \"pairs\": [], \"suspects\": [{\"kind\": \"failure\"",
           REPORT_FORMAT, ranks);
    print_string(stdout, "detail", error);
    puts("}], \"exclude\": []}");
}
