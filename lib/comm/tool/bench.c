/* `comm bench`, with the columns of nccl-tests. */
#include "trial.h"

#include <inttypes.h>

enum { USUAL_SMALLEST = 8, USUAL_LARGEST = 64 << 20, PLAN_LARGEST = 8 << 20, SHUFFLED_CHECKS = 20 };

typedef struct {
    trial trial;
    uint64_t wrong;
    double bus_sum;
    int figures;
    FILE *tuning; /* gets its rows */
    char *rows;
    size_t row_bytes;
} bench;

/* The bytes on the busiest link, divided by the message size. It makes different rank counts
 * comparable. */
static double bus_factor(const trial *self)
{
    double ranks = primuscomm_size(self->group), others = (ranks - 1) / ranks;
    return self->collective == ALLREDUCE ? 2 * others : trial_is_cut(self->collective) ? others : 1;
}

static void print_heading(const trial *self)
{
    printf("# %s on %d ranks; arrays on %s; reductions by %s\n", trial_names[self->collective],
           primuscomm_size(self->group), primuscomm_device_name(self->queue.device),
           primuscomm_cpu_isa());
    for (int32_t rank = 0; rank < primuscomm_size(self->group); rank++)
        printf("#  Rank %2d on %s%s%s\n", rank, primuscomm_host_name(self->group, rank),
               rank ? ", by " : "", rank ? primuscomm_transport(self->group, rank) : "");
    printf("#\n#%73s%32s\n", "out-of-place", "in-place");
    const char *row = "#%11s %13s %9s %7s %7s %9s %7s %7s %6s %9s %7s %7s %6s\n";
    printf(row, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong",
           "time", "algbw", "busbw", "#wrong");
    printf(row, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)",
           "(GB/s)", "");
}

static primuscomm_status print_figures(bench *self, const tool_options *options, bool prints)
{
    const trial *one = &self->trial;
    if (one->plan ? one->in_place != primuscomm_plan_about(one->plan)->in_place
                  : one->in_place && one->collective == SENDRECV) {
        if (prints)
            printf(" %9s %7s %7s %6s", "N/A", "N/A", "N/A", "N/A");
        return PRIMUSCOMM_OK;
    }
    uint64_t wrong = 0, more = 0;
    double seconds;
    for (long i = options->shuffle ? options->iterations ?: SHUFFLED_CHECKS : 1; i--; wrong += more)
        TRY(trial_verify(one, &more));
    TRY(trial_time(one, options->iterations, &seconds));
    double rate = (double)(one->count * primuscomm_type_size(one->type)) / seconds * 1e-9;
    self->wrong += wrong;
    self->bus_sum += rate * bus_factor(one);
    self->figures++;
    if (prints)
        printf(" %9.2f %7.2f %7.2f %6" PRIu64, seconds * 1e6, rate, rate * bus_factor(one), wrong);
    return PRIMUSCOMM_OK;
}

static primuscomm_status print_row(bench *self, const tool_options *options, size_t bytes,
                                   bool prints)
{
    trial *one = &self->trial;
    size_t size = primuscomm_type_size(one->type),
           parts = trial_is_cut(one->collective) ? primuscomm_size(one->group) : 1;
    one->count = bytes / size / parts * parts;
    if (!one->count)
        return PRIMUSCOMM_OK;
    prints &= !self->tuning;
    if (prints)
        printf("%12zu %13zu %9s %7s %7d", one->count * size, one->count / parts,
               tool_type_names[one->type],
               trial_reduces(one->collective) ? tool_op_names[one->op] : "none",
               one->collective == BROADCAST || one->collective == REDUCE ? 0 : -1);
    for (int in_place = 0; in_place < 2; in_place++) {
        one->in_place = in_place;
        TRY(self->tuning ? trial_tune(one, options->iterations, self->tuning)
                         : print_figures(self, options, prints));
    }
    if (prints)
        puts(""), fflush(stdout);
    return PRIMUSCOMM_OK;
}

/* What the larger array's size must be a multiple of. A plan's chunks are usually one for each
 * rank. */
static size_t unit_of(const bench *self)
{
    size_t ranks = primuscomm_size(self->trial.group);
    if (!self->trial.plan)
        return self->tuning ? 16 * ranks : 1;
    const primuscomm_plan_facts *facts = primuscomm_plan_about(self->trial.plan);
    return facts->alignment * MAX(facts->input_chunks, facts->output_chunks);
}

static primuscomm_status sweep(bench *self, const tool_options *options, size_t smallest,
                               size_t largest)
{
    trial *one = &self->trial;
    size_t unit = unit_of(self);
    smallest = ROUND_UP(smallest, unit);
    largest = MAX(largest, smallest);
    ALLOCATE(one->host, largest);
    for (size_t i = 0; i < COUNT(one->arrays); i++)
        TRY(primuscomm_alloc(one->queue.device, largest, (void **)&one->arrays[i]));
    bool prints = primuscomm_rank(one->group) == 0;
    if (prints && !self->tuning)
        print_heading(one);
    for (size_t bytes = smallest; bytes <= largest;
         bytes = bytes > largest / options->factor ? SIZE_MAX : bytes * options->factor)
        TRY(print_row(self, options, bytes, prints));
    if (prints && self->tuning)
        return fflush(self->tuning), trial_save_tuning(one, self->rows);
    if (prints)
        printf("# Out of bounds values : %" PRIu64 " %s\n# Avg bus bandwidth    : %.4g\n",
               self->wrong, self->wrong ? "FAILED" : "OK", self->bus_sum / MAX(self->figures, 1));
    return PRIMUSCOMM_OK;
}

static primuscomm_status run(bench *self, const tool_options *options, size_t smallest,
                             size_t largest)
{
    trial *one = &self->trial;
    TRY(primuscomm_join(&(primuscomm_join_options){.timeout = options->timeout}, &one->group));
    TRY(tool_open_device(one->group, options->gpu, &one->queue.device));
    if (options->tune && !(self->tuning = open_memstream(&self->rows, &self->row_bytes)))
        return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for the table");
    return sweep(self, options, smallest, largest);
}

int tool_measure(const tool_options *options, primuscomm_plan *plan)
{
    const primuscomm_plan_facts *facts = plan ? primuscomm_plan_about(plan) : NULL;
    bench self = {{.collective = plan ? (trial_collective)facts->collective
                                      : trial_find(*options->operands ?: "allreduce"),
                   options->type,
                   options->op,
                   .plan = plan}};
    size_t largest =
        options->largest
            ?: MAX(options->smallest, plan ? MIN(facts->max_bytes, PLAN_LARGEST) : USUAL_LARGEST);
    size_t smallest = options->smallest
                          ?: plan ? MAX(facts->min_bytes, 1)
                                  : MIN(largest, USUAL_SMALLEST);
    if (self.trial.collective == COLLECTIVES)
        return tool_refuse("\"%s\" is none of allreduce, allgather, reduce_scatter, broadcast, "
                           "reduce, alltoall and sendrecv",
                           *options->operands);
    if ((options->smallest && smallest > largest) || options->factor < 2)
        return tool_refuse("-b must not be above -e, and -f must be 2 or more");
    if (options->plans)
        setenv("PRIMUSCOMM_PLANS", options->plans, true);
    primuscomm_status status = run(&self, options, smallest, largest);
    int code = status != PRIMUSCOMM_OK ? tool_report(status) : self.wrong > 0;
    primuscomm_leave(self.trial.group);
    for (size_t i = 0; self.trial.queue.device && i < COUNT(self.trial.arrays); i++)
        primuscomm_free(self.trial.queue.device, self.trial.arrays[i]);
    primuscomm_device_close(self.trial.queue.device);
    if (self.tuning)
        fclose(self.tuning);
    free(self.rows);
    free(self.trial.host);
    return code;
}

int tool_bench(const tool_options *options)
{
    return tool_measure(options, NULL);
}
