#include "tool.h"

#include <ctype.h>
#include <stdarg.h>

/* As nccl-tests spells them, and in the order of the enumerators. */
const char *const tool_type_names[] = {"float", "double", "bfloat16", "half",  "int8",   "uint8",
                                       "int16", "int32",  "uint32",   "int64", "uint64", NULL};
const char *const tool_op_names[] = {"sum", "prod", "min", "max", "avg", NULL};

typedef bool value_reader(const char *text, void *field);

static bool read_count(const char *text, void *field)
{
    char *end;
    long value = *(long *)field = strtol(text, &end, 10);
    return !*end && value > 0 && value <= INT32_MAX;
}

static bool read_number(const char *text, void *field)
{
    char *end;
    double value = *(double *)field = strtod(text, &end);
    return !*end && value > 0 && value < 1e9;
}

static bool read_size(const char *text, void *field)
{
    static const char units[] = "KMG";
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)(1 << 10 * (unit - units + 1));
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B' || *end == 'b';
    bool valid = !*end && value >= 1 && value <= 0x1p40;
    *(size_t *)field = valid ? (size_t)value : 0;
    return valid;
}

static bool read_choice(const char *const *names, const char *text, unsigned *index)
{
    for (*index = 0; names[*index]; ++*index)
        if (strcasecmp(names[*index], text) == 0)
            return true;
    return false;
}

static bool read_type(const char *text, void *field)
{
    static const char *const others[][5] = {{"fp32", "fp64", "bf16", "fp16"},
                                            {"float32", "float64", "bfloat16", "float16"}};
    return read_choice(others[0], text, field) || read_choice(others[1], text, field) ||
           read_choice(tool_type_names, text, field);
}

static bool read_path(const char *text, void *field)
{
    return *(*(const char **)field = text);
}

static bool read_op(const char *text, void *field)
{
    return read_choice(tool_op_names, text, field);
}

#define FIELD(name) offsetof(tool_options, name)

static const struct flag {
    unsigned verbs;
    const char *letter, *name, *value;
    value_reader *read; /* NULL for a switch */
    size_t offset;
    const char *help;
} flags[] = {
    {~VERB_VERIFY, "-n", "--ranks", "N", read_count, FIELD(local_ranks),
     "start this many ranks here"},
    {~VERB_VERIFY, "", "--timeout", "SECONDS", read_number, FIELD(timeout),
     "limit the rendezvous and each later wait"},
    {VERB_CHECK, "", "--json", "", NULL, FIELD(json), "print one JSON object"},
    {VERB_CHECK, "", "--bytes", "SIZE", read_size, FIELD(largest),
     "the largest message (default 32M)"},
    {VERB_CHECK, "", "--slow-below", "FRACTION", read_number, FIELD(slow_below),
     "call a link slow below this fraction of the usual speed (default 0.5)"},
    {VERB_CHECK, "", "--min-gbps", "NUMBER", read_number, FIELD(least_gbps),
     "call a link between hosts slow below this speed, whatever the others reach"},
    {VERB_CHECK, "", "--peers", "N", read_count, FIELD(peers),
     "measure each rail against this many hosts (default: all up to 32 hosts, else 4)"},
    {VERB_CHECK, "", "--no-gpus", "", NULL, FIELD(no_gpus), "measure only the network"},
    {VERB_CHECK, "", "--results", "FOLDER", read_path, FIELD(results),
     "each node writes its results there, as JSON and for Prometheus"},
    {VERB_BENCH | VERB_RUN, "-b", "--minbytes", "SIZE", read_size, FIELD(smallest),
     "the first size (default 8)"},
    {VERB_BENCH | VERB_RUN, "-e", "--maxbytes", "SIZE", read_size, FIELD(largest),
     "the last size (default 64M)"},
    {VERB_BENCH | VERB_RUN, "-f", "--stepfactor", "N", read_count, FIELD(factor),
     "the factor between sizes (default 2)"},
    {VERB_BENCH | VERB_RUN, "", "--iters", "N", read_count, FIELD(iterations),
     "calls for each size; by default as many as fill 20 ms"},
    {VERB_BENCH | VERB_RUN, "-d", "--datatype", "TYPE", read_type, FIELD(type),
     "float, double, bfloat16, half, int8, uint8, int16, int32, uint32, int64 or uint64"},
    {VERB_BENCH | VERB_RUN, "-o", "--op", "OP", read_op, FIELD(op), "sum, prod, min, max or avg"},
    {VERB_BENCH | VERB_RUN, "", "--gpu", "", NULL, FIELD(gpu), "use arrays on each rank's GPU"},
    {VERB_BENCH, "", "--plans", "PATH", read_path, FIELD(plans),
     "read execution plans from there, in place of PRIMUSCOMM_PLANS"},
    {VERB_BENCH, "", "--tune", "", NULL, FIELD(tune),
     "time each plan that fits, and write the fastest into the tuning table"},
    {VERB_RUN, "", "--no-verify", "", NULL, FIELD(unverified), "run it even if it has a fault"},
    {VERB_RUN, "", "--shuffle", "SEED", read_count, FIELD(shuffle),
     "delay thread blocks at random, to expose races"},
    {VERB_VERIFY, "", "--svg", "FILE", read_path, FIELD(svg), "draw the plan"},
};

int tool_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("comm: error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return EXIT_USAGE;
}

int tool_report(primuscomm_status status)
{
    fprintf(stderr, "comm: error: %s\n", primuscomm_last_error());
    return status == PRIMUSCOMM_BAD_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

static void print_help(unsigned verb, const char *usage)
{
    printf("usage: primusbuild comm %s\n\n", usage);
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++)
        if (flag->verbs & verb)
            printf("  %2s %s %-*s %s\n", flag->letter, flag->name, 22 - (int)strlen(flag->name),
                   flag->value, flag->help);
}

/* `value` is what is joined to the flag, as in -n4 and --ranks=4. */
static const struct flag *find_flag(unsigned verb, const char *word, const char **value)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : strnlen(word, 2);
    *value = word[length] ? word + length + is_long : NULL;
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
        const char *name = is_long ? flag->name : flag->letter;
        if (flag->verbs & verb && strlen(name) == length && strncmp(word, name, length) == 0)
            return flag;
    }
    return NULL;
}

int tool_parse(unsigned verb, const char *usage, char **words, tool_options *options)
{
    char **operand = options->operands;
    for (const char *word, *value; (word = *words++);) {
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            return print_help(verb, usage), 1;
        if (*word != '-' && verb != VERB_CHECK &&
            (verb == VERB_VERIFY || operand == options->operands)) {
            *operand++ = (char *)word;
            continue;
        }
        const struct flag *flag = *word == '-' ? find_flag(verb, word, &value) : NULL;
        if (!flag || (value && !flag->read))
            return tool_refuse("cannot use \"%s\"; --help lists the flags", word);
        if (!flag->read)
            *((bool *)options + flag->offset) = true;
        else if (!(value = value ?: *words++) || !flag->read(value, (char *)options + flag->offset))
            return tool_refuse("%s takes %s, not \"%s\": %s", flag->name, flag->value, value ?: "",
                               flag->help);
    }
    *operand = NULL;
    return 0;
}
