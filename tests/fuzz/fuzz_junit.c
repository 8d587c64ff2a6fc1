#include "fuzzing.h"

#include "build/checks/junit.h"
#include "build/checks/test_budget.h"

FUZZ(data, size)
{
    PB_AUTO_JSON json_t *suites = json_object();
    PB_AUTO_CLOSE int fd = open(saved_as("r.xml", data, size), O_RDONLY);
    PB_TRY(pb_junit_read(&(pb_junit){suites}, fd, size % 2 ? "" : "in"));
    PB_AUTO_JSON json_t *summary = pb_test_summary(&(pb_test){0}, suites, NULL);
    return pb_test_budget_enforce(summary);
}
