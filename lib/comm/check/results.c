/* Each host writes its own result files, so the folder may be local or shared. */
#include "agent.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

const char *check_results_folder(const tool_options *options)
{
    return options->results ?: comm_getenv("PRIMUSBUILD_RESULTS_DIR");
}

/* A collector must never read half a file. */
static primuscomm_status replace_file(const char *folder, const char *host, const char *suffix,
                                      const char *text, size_t bytes)
{
    char path[PATH_MAX], draft[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/%s.check.%s", folder, host, suffix);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkstemp(draft);
    if (fd >= 0 && write(fd, text, bytes) == (ssize_t)bytes && fchmod(fd, 0644) == 0 &&
        rename(draft, path) == 0)
        return PRIMUSCOMM_OK;
    primuscomm_set_error("cannot write %s: %m", path);
    if (fd >= 0)
        unlink(draft);
    return PRIMUSCOMM_SYSTEM_ERROR;
}

primuscomm_status check_write_results(const char *folder, const char *host, comm_buffer texts)
{
    REQUIRE(folder, "rank 0 keeps results, and this rank is given no folder for them");
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot make %s: %m", folder);
    char name[TEXT_BYTES];
    check_plain_name(name, host);
    const char *json = texts.data;
    size_t length = strlen(json);
    REQUIRE(length < texts.bytes, "rank 0 runs another version");
    TRY(replace_file(folder, name, "json", json, length));
    return replace_file(folder, name, "prom", json + length + 1, texts.bytes - length - 1);
}
