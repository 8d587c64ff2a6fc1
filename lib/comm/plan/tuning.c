#include "tuning.h"

#include <ctype.h>
#include <errno.h>

enum { COLUMNS = 7, ROW_LIMIT = 100000 };

typedef struct {
    char key[64], choice[40];
    uint64_t bytes;
} row;

static LIST(row) rows;

static primuscomm_status read_row(char *line)
{
    char *cells[COLUMNS], *rest = NULL, *end;
    for (int i = 0; i < COLUMNS; i++)
        REQUIRE((cells[i] = strtok_r(i ? NULL : line, " \t,;\r\n", &rest)),
                "a row has the collective, ranks, ranks per node, place, device, bytes and choice");
    row one = {.bytes = strtoull(cells[5], &end, 10)};
    REQUIRE(!*end && isdigit((unsigned char)*cells[5]), "\"%.20s\" is no number of bytes",
            cells[5]);
    REQUIRE(rows.count < ROW_LIMIT, "more than the limit of %d rows", ROW_LIMIT);
    snprintf(one.key, sizeof one.key, "%.15s\t%.6s\t%.6s\t%.15s\t%.6s", cells[0], cells[1],
             cells[2], cells[3], cells[4]);
    snprintf(one.choice, sizeof one.choice, "%s", cells[6]);
    PUSH(rows, one);
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_rows(FILE *file, size_t *number)
{
    bool headed = false;
    for (char line[1024]; fgets(line, sizeof line, file); ++*number) {
        char *start = line + strspn(line, " \t\r\n\xef\xbb\xbf");
        if (!*start || *start == '#')
            continue;
        REQUIRE(headed || (strncasecmp(start, TUNING_HEADING, strlen(TUNING_HEADING)) == 0 &&
                           !isdigit((unsigned char)start[strlen(TUNING_HEADING)])),
                "this release reads tables that start with \"" TUNING_HEADING "\"");
        if (headed)
            TRY(read_row(start));
        headed = true;
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_tuning_load(void)
{
    const char *path = plan_tuning_path((char[PATH_MAX]){0});
    FILE *file = fopen(path, "re");
    rows.count = 0;
    if (!file)
        return errno == ENOENT || errno == ENOTDIR
                   ? PRIMUSCOMM_OK
                   : FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot read %s: %m", path);
    size_t number = 1;
    primuscomm_status status = read_rows(file, &number);
    fclose(file);
    return status ? FAIL(status, "%s:%zu: %s", path, number, primuscomm_last_error()) : status;
}

const char *plan_tuning_choice(const char *key, uint64_t bytes)
{
    const row *best = NULL;
    EACH (one, rows)
        if (strcasecmp(one->key, key) == 0 &&
            (!best || (best->bytes < bytes ? one->bytes > best->bytes
                                           : one->bytes >= bytes && one->bytes < best->bytes)))
            best = one;
    return best ? best->choice : NULL;
}
