#include "build/checks/junit.h"

#include "core/file.h"

#include <expat.h>

/* When files are merged, a state later in this list replaces an earlier one. */
static const char *const states[] = {"skipped", "unstarted", "failed", "passed"};
enum { SKIPPED, UNSTARTED, FAILED, PASSED };

typedef struct XML_ParserStruct xml_parser;
PB_DEFINE_CLEANUP(xml_parser, XML_ParserFree)

typedef struct {
    const char *folder;
    char *suite_name, *suite, *name;
    int state;
    json_t *suites; /* of this file, with states as numbers */
    size_t cases, failures;
    bool claims_failures, not_run;
} reader;

static void reader_release(reader *self)
{
    free(self->suite_name);
    free(self->suite);
    free(self->name);
    json_decref(self->suites);
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (pb_equal(*attributes, name))
            return attributes[1];
    return "";
}

static void begin_case(reader *self, const char **attributes)
{
    const char *group = attribute(attributes, "classname"), *name = attribute(attributes, "name");
    const char *status = attribute(attributes, "status");
    free(self->suite);
    free(self->name);
    self->suite = pb_copy(*self->folder ? self->folder : *group ? group : self->suite_name ?: "");
    self->name = *self->folder && *group ? pb_format("%s.%s", group, name) : pb_copy(name);
    self->not_run = pb_equal(status, "notrun");
    self->state = self->not_run || pb_equal(status, "disabled") ? SKIPPED : PASSED;
}

static void begin_element(void *context, const char *element, const char **attributes)
{
    reader *self = context;
    if (pb_equal(element, "testsuite")) {
        free(self->suite_name);
        self->suite_name = pb_copy(attribute(attributes, "name"));
        self->claims_failures |= strtol(attribute(attributes, "failures"), NULL, 10) > 0 ||
                                 strtol(attribute(attributes, "errors"), NULL, 10) > 0;
    } else if (pb_equal(element, "testcase")) {
        begin_case(self, attributes);
    } else if (pb_equal(element, "failure") || pb_equal(element, "error")) {
        /* pytest writes one such case for a whole file that it could not run. */
        const char *message = attribute(attributes, "message");
        self->state = pb_equal(message, "collection failure") || pb_equal(message, "internal error")
                          ? UNSTARTED
                          : FAILED;
    } else if (pb_equal(element, "skipped") && self->not_run) {
        /* CTest reports "notrun" both for a test that chose to skip and for one that could not
         * start. */
        self->state = pb_after(attribute(attributes, "message"), "SKIP_") ? SKIPPED : UNSTARTED;
    } else if (pb_equal(element, "skipped") && self->state == PASSED) {
        self->state = SKIPPED;
    }
}

/* Within a file the last attempt counts, because pytest writes each earlier attempt as a pass. */
static void end_element(void *context, const char *element)
{
    reader *self = context;
    if (!pb_equal(element, "testcase"))
        return;
    json_t *cases = pb_json_member(self->suites, self->suite, json_object());
    if (self->state != SKIPPED || !json_object_get(cases, self->name))
        json_object_set_new(cases, self->name, json_integer(self->state));
    self->cases++;
    self->failures += self->state == FAILED || self->state == UNSTARTED;
}

static void merge(pb_junit *results, json_t *suites)
{
    const char *suite, *name;
    json_t *cases, *state;
    json_object_foreach (suites, suite, cases) {
        json_t *merged = pb_json_member(results->suites, suite, json_object());
        json_object_foreach (cases, name, state) {
            size_t best = json_integer_value(state);
            for (size_t i = best; i < PB_COUNT(states); i++)
                best = pb_equal(pb_json_text(merged, name), states[i]) ? i : best;
            pb_json_set_text(merged, name, states[best]);
        }
    }
}

int pb_junit_read(pb_junit *results, int fd, const char *folder)
{
    PB_AUTO(reader) self = {folder, .suites = json_object()};
    PB_OWNED(xml_parser) *parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &self);
    XML_SetElementHandler(parser, begin_element, end_element);
    char block[64 << 10];
    for (ssize_t size = 1; size > 0;) {
        if ((size = read(fd, block, sizeof block)) < 0)
            return pb_fail_errno("cannot be read");
        if (XML_Parse(parser, block, (int)size, !size) != XML_STATUS_OK)
            return pb_fail("line %lu: %s", XML_GetCurrentLineNumber(parser),
                           XML_ErrorString(XML_GetErrorCode(parser)));
    }
    if (self.claims_failures && !self.failures)
        return pb_fail("it counts failures, and lists none");
    merge(results, self.suites);
    results->cases += self.cases;
    results->files_with_failures += self.failures > 0;
    return 0;
}
