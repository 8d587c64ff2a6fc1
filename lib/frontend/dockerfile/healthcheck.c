/* HEALTHCHECK. */
#include "frontend/dockerfile/lowering.h"

/* Parses a duration as Go writes it: 1m30s, or 1.5h. */
static bool parse_duration(const char *text, double *nanoseconds)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {{"ns", 1},  {"us", 1e3}, {"µs", 1e3},  {"ms", 1e6},
                 {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    *nanoseconds = 0;
    while (*text && !(pb_equal(text, "0") && !*nanoseconds)) {
        size_t digits = strspn(text, PB_DIGITS "."), unit = 0;
        while (unit < PB_COUNT(units) && !pb_after(text + digits, units[unit].name))
            unit++;
        if (!digits || unit == PB_COUNT(units))
            return false;
        *nanoseconds += strtod(text, NULL) * units[unit].size;
        text += digits + strlen(units[unit].name);
    }
    return (!*nanoseconds || *nanoseconds >= 1e6) && *nanoseconds < 9e18;
}

static int read_flags(const pb_line *line, json_t *check)
{
    static const char *const durations[][2] = {{"interval", "Interval"},
                                               {"timeout", "Timeout"},
                                               {"start-period", "StartPeriod"},
                                               {"start-interval", "StartInterval"}};
    for (size_t i = 0; i < PB_COUNT(durations); i++) {
        const char *text = pb_line_flag(line, durations[i][0]) ?: "";
        double value;
        if (!parse_duration(text, &value))
            return pb_fail_usage(
                "--%s takes a time of at least 1ms, as in 30s or 1m30s, not \"%s\"",
                durations[i][0], text);
        if (value)
            json_object_set_new(check, durations[i][1], json_integer((json_int_t)(value + 0.5)));
    }
    const char *retries = pb_line_flag(line, "retries") ?: "";
    if (*retries && (!pb_only(retries, PB_DIGITS) || strtoull(retries, NULL, 10) > INT32_MAX))
        return pb_fail_usage("--retries takes a number, not \"%s\"", retries);
    if (strtol(retries, NULL, 10))
        json_object_set_new(check, "Retries", json_integer(strtol(retries, NULL, 10)));
    return 0;
}

int pb_lower_healthcheck(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    bool is_off = strcasecmp(line->words.items[0], "NONE") == 0;
    if (is_off ? line->words.count > 1
               : strcasecmp(line->words.items[0], "CMD") != 0 || line->words.count < 2)
        return pb_fail_usage("write HEALTHCHECK NONE, or HEALTHCHECK [FLAG]... CMD COMMAND");
    PB_AUTO(pb_strings) test = {0};
    pb_strings_add(&test, is_off ? "NONE" : line->is_json ? "CMD" : "CMD-SHELL");
    pb_strings_extend(&test, (const char *const *)line->words.items + 1);
    json_t *check = json_pack("{s:o}", "Test", pb_json_from_strings(&test));
    json_object_set_new(pb_stage_settings(stage), "Healthcheck", check);
    pb_stage_commit(stage, NULL, "%s", line->original);
    return is_off ? 0 : read_flags(line, check);
}
