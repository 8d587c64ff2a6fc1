#include "build/checks/test_budget.h"

#include "gpu/fit.h"

#include <fnmatch.h>

enum { SUITES_SHOWN = 10, CASES_SHOWN = 5 };

int pb_test_budget_validate(const pb_test *test)
{
    const pb_arch_values *lists[] = {&test->max_failed, &test->exclude};
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        PB_EACH (value, *lists[i]) {
            PB_AUTO(pb_arch_list) archs = {0};
            if (value->arch.text && pb_arch_list_parse(&archs, value->arch.text) < 0)
                return pb_error_locate(value->arch.at);
        }
    return 0;
}

/* If the host has several kinds of GPU, the first counts, since tests use it by default. */
static bool is_for_the_gpu(const pb_arch_value *value, const json_t *gpus)
{
    PB_AUTO_FREE char *present =
        pb_code_processor(pb_json_text(json_array_get(gpus, 0), "arch") ?: "");
    PB_AUTO(pb_arch_list) archs = {0};
    pb_arch_list_parse(&archs, value->arch.text ?: "");
    PB_EACH (arch, archs) {
        PB_AUTO_FREE char *named = pb_code_processor(arch->name);
        if (pb_equal(named, present))
            return true;
    }
    return false;
}

static pb_strings exclusions_of(const pb_test *test, const json_t *gpus)
{
    pb_strings patterns = {0};
    PB_EACH (value, test->exclude)
        if (!value->arch.text || is_for_the_gpu(value, gpus))
            PB_EACH (pattern, value->patterns)
                pb_strings_add(&patterns, pattern->text);
    return patterns;
}

/* A pattern may name any run of whole parts of SUITE.CASE, with dots, slashes or colons between. */
static bool matches_any(const pb_strings *patterns, const char *suite, const char *name)
{
    if (!patterns->count)
        return false;
    PB_AUTO_FREE char *full = pb_format("%s/%s", suite, name);
    PB_AUTO(pb_strings) parts = pb_split(full, "./:");
    PB_AUTO_FREE char *path = pb_strings_join(&parts, "/");
    PB_EACH (pattern, *patterns) {
        PB_AUTO(pb_strings) wanted_parts = pb_split(*pattern, "./:");
        pb_strings_remove(&wanted_parts, "py");
        PB_AUTO_FREE char *wanted = pb_strings_join(&wanted_parts, "/");
        /* Brackets hold a test's parameters, so only * is special. */
        for (char *c = wanted; (c = strpbrk(c, "[\\"));)
            *c = '?';
        for (const char *rest = path; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL)
            if (fnmatch(wanted, rest, FNM_LEADING_DIR) == 0)
                return true;
    }
    return false;
}

static void count_case(json_t *summary, const char *suite, const char *name, const char *state)
{
    if (pb_equal(state, "unstarted")) {
        json_array_append_new(json_object_get(summary, "unstarted"), json_string(name));
        return;
    }
    json_t *count = json_object_get(summary, state);
    json_integer_set(count, json_integer_value(count) + 1);
    if (pb_equal(state, "failed"))
        json_array_append_new(
            pb_json_member(json_object_get(summary, "failures"), suite, json_array()),
            json_string(name));
}

json_t *pb_test_summary(const pb_test *test, json_t *suites, const json_t *gpus)
{
    const pb_arch_value *budget = &(pb_arch_value){0};
    PB_EACH (value, test->max_failed)
        if (value->arch.text ? is_for_the_gpu(value, gpus) : !budget->arch.text)
            budget = value;
    json_t *summary =
        json_pack("{s:i, s:i, s:i, s:i, s:i, s:s, s:{}, s:[]}", "passed", 0, "failed", 0, "skipped",
                  0, "excluded", 0, "budget", budget->count, "budget_for",
                  budget->arch.text ?: "default", "failures", "unstarted");
    PB_AUTO(pb_strings) exclusions = exclusions_of(test, gpus);
    const char *suite, *name;
    json_t *cases, *state;
    json_object_foreach (suites, suite, cases)
        json_object_foreach (cases, name, state) {
            const char *text = json_string_value(state) ?: "failed";
            bool bad = pb_equal(text, "failed") || pb_equal(text, "unstarted");
            count_case(summary, suite, name,
                       bad && matches_any(&exclusions, suite, name) ? "excluded" : text);
        }
    PB_EACH (expected, test->suites) {
        PB_AUTO(pb_strings) pattern = pb_split(expected->text, "");
        bool ran = false;
        json_object_foreach (suites, suite, cases)
            ran |= matches_any(&pattern, suite, "");
        if (!ran)
            count_case(summary, "", expected->text, "unstarted");
    }
    return summary;
}

static void hint_failures(json_t *failures)
{
    size_t shown = 0;
    const char *suite;
    json_t *cases;
    json_object_foreach (failures, suite, cases) {
        if (shown++ == SUITES_SHOWN) {
            (void)pb_hint("and %zu more suites, which --report lists",
                          json_object_size(failures) - SUITES_SHOWN);
            return;
        }
        PB_AUTO(pb_strings) names = pb_json_to_strings(cases);
        PB_AUTO_FREE char *first =
            pb_strings_join(&(pb_strings){names.items, PB_MIN(names.count, CASES_SHOWN)}, ", ");
        (void)pb_hint("%s (%zu): %s%s", suite, names.count, first,
                      names.count > CASES_SHOWN ? ", ..." : "");
    }
}

int pb_test_budget_enforce(const json_t *summary)
{
    PB_AUTO(pb_strings) unstarted = pb_json_to_strings(json_object_get(summary, "unstarted"));
    PB_AUTO_FREE char *names = pb_strings_join(&unstarted, ", ");
    if (unstarted.count)
        return pb_fail("these suites did not run, which no budget covers: %s", names);
    json_int_t failed = json_integer_value(json_object_get(summary, "failed"));
    json_int_t budget = json_integer_value(json_object_get(summary, "budget"));
    if (failed <= budget)
        return 0;
    (void)pb_fail("%lld test%s failed, and the budget (%s) is %lld", failed, failed > 1 ? "s" : "",
                  pb_json_text(summary, "budget_for"), budget);
    hint_failures(json_object_get(summary, "failures"));
    return pb_hint(
        "fix them, list them under `exclude`, or raise `max_failed`; the last two rerun nothing");
}
