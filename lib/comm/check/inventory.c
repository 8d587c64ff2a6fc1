/* Finds the ranks whose software, and the hosts whose hardware, differ from most. */
#include "check.h"

static void compare_versions(check_run *run, int kind, const char **values, int32_t *ranks)
{
    size_t count = 0, most;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        if (*run->members[rank].versions[kind]) {
            values[count] = run->members[rank].versions[kind];
            ranks[count++] = rank;
        }
    size_t usual = check_most_common(values, count, false, &most);
    for (size_t i = 0; i < count; i++)
        if (strcmp(values[i], values[usual]) != 0)
            check_add_suspect(
                run, "version", ranks[i], -1, "", "its %s is %s, and that of %zu other%s is %s",
                check_version_names[kind], values[i], most, most > 1 ? "s" : "", values[usual]);
}

static const char *next_line(const char *line)
{
    line = strchrnul(line, '\n');
    return line + (*line == '\n');
}

/* `name` ends with its "=". The value is empty where the host has no such line. */
static bool look_up(const check_member *member, const char *name, size_t length, char *value)
{
    *value = '\0';
    for (const char *line = member->inventory; *line; line = next_line(line))
        if (strncmp(line, name, length) == 0)
            return snprintf(value, NOTE_BYTES, "%.*s", (int)strcspn(line + length, "\r\n"),
                            line + length),
                   true;
    return false;
}

/* In a tie, the host with the lower value is the suspect, because it has probably lost a device. */
static void compare_item(check_run *run, const char *name, size_t length, const char **values,
                         int32_t *ranks, char (*texts)[NOTE_BYTES])
{
    size_t count = 0, most;
    for (int32_t host = 0; host < run->hosts; host++)
        if (*run->members[run->leaders[host]].inventory) {
            look_up(&run->members[ranks[count] = run->leaders[host]], name, length, texts[count]);
            values[count] = texts[count];
            count++;
        }
    size_t usual = check_most_common(values, count, true, &most);
    for (size_t i = 0; i < count; i++)
        if (strcmp(values[i], values[usual]) != 0)
            check_add_suspect(run, "inventory", ranks[i], -1, "",
                              "its %.*s is %s, and that of %zu other%s is %s", (int)length - 1,
                              name, *values[i] ? values[i] : "missing", most, most > 1 ? "s" : "",
                              *values[usual] ? values[usual] : "missing");
}

static bool is_new_item(const check_run *run, int32_t host, const char *name, size_t length)
{
    char value[NOTE_BYTES];
    while (host-- > 0)
        if (look_up(&run->members[run->leaders[host]], name, length, value))
            return false;
    return true;
}

primuscomm_status check_compare_members(check_run *run)
{
    AUTO_FREE const char **values = NULL;
    AUTO_FREE int32_t *ranks = NULL;
    AUTO_FREE char(*texts)[NOTE_BYTES] = NULL;
    ALLOCATE(values, run->ranks);
    ALLOCATE(ranks, run->ranks);
    ALLOCATE(texts, run->hosts);
    for (int kind = 0; kind < VERSION_KINDS; kind++)
        compare_versions(run, kind, values, ranks);
    for (int32_t host = 0; host < run->hosts; host++)
        for (const char *line = run->members[run->leaders[host]].inventory; *line;
             line = next_line(line)) {
            size_t length = strcspn(line, "=\n") + 1;
            if (line[length - 1] == '=' && is_new_item(run, host, line, length))
                compare_item(run, line, length, values, ranks, texts);
        }
    return PRIMUSCOMM_OK;
}
