#include "build/log_excerpt.h"

#include "core/file.h"

#include <regex.h>

enum { TAIL_BYTES = 16 << 10, COLUMNS = 400, FIRST_ERRORS = 3 };

/* The forms of gcc and clang, nvcc, the linker, and CMake. */
static const char diagnostic[] = "[0-9]\\)?: (fatal |catastrophic )?error|undefined reference to|"
                                 "^ *(CMake Error|nvcc fatal)";

static void add_line(pb_strings *lines, const char *text)
{
    char *line = pb_copy_n(text, PB_MIN(strcspn(text, "\r\n"), COLUMNS));
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ' && *c != '\t')
            *c = '?';
    pb_strings_take(lines, line);
}

static pb_strings read_tail(const char *path, size_t count)
{
    char tail[TAIL_BYTES];
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t length = pread(fd, tail, sizeof tail - 1, PB_MAX(size - TAIL_BYTES + 1, 0));
    for (ssize_t i = 0; i < length; i++)
        tail[i] = (char)(tail[i] ?: '?');
    tail[PB_MAX(length, 0)] = '\0';
    PB_AUTO(pb_strings) all = pb_split(tail, "\r\n");
    pb_strings lines = {0};
    for (size_t i = all.count - PB_MIN(all.count, count); i < all.count; i++)
        add_line(&lines, all.items[i]);
    return lines;
}

/* pip and parallel builds print many lines after the error that stopped them. */
static pb_strings read_first_errors(const char *path)
{
    pb_strings errors = {0};
    FILE *log = fopen(path, "re");
    if (!log)
        return errors;
    regex_t pattern;
    regcomp(&pattern, diagnostic, REG_EXTENDED | REG_NOSUB);
    for (char line[4096]; errors.count < FIRST_ERRORS && fgets(line, sizeof line, log);)
        if (regexec(&pattern, line, 0, NULL, 0) == 0)
            add_line(&errors, line);
    regfree(&pattern);
    fclose(log);
    return errors;
}

pb_strings pb_log_excerpt(const char *path, size_t count)
{
    PB_AUTO(pb_strings) tail = read_tail(path, count);
    PB_AUTO(pb_strings) errors = read_first_errors(path);
    pb_strings lines = {0};
    PB_EACH (error, errors)
        if (!pb_strings_has(&tail, *error) && !pb_strings_has(&lines, *error))
            pb_strings_add(&lines, *error);
    if (lines.count)
        pb_strings_add(&lines, "...");
    pb_strings_extend(&lines, (const char *const *)tail.items);
    return lines;
}
