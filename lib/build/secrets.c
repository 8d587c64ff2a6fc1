#include "build/secrets.h"

#include <ctype.h>
#include <sys/mman.h>

enum { SHORTEST_FILE = 8 }; /* shorter texts occur by chance */

void pb_secrets_guard(pb_runner *runner, const pb_buffer *content)
{
    pb_buffer copy = {0};
    size_t size = content->size;
    while (size && isspace((unsigned char)content->data[size - 1]))
        size--;
    pb_buffer_add(&copy, pb_buffer_text(content), size);
    pb_secret_values_add(&runner->secret_values, copy.data);
    PB_PUSH(runner->secrets, copy);
}

static int mount_secret(pb_runner *runner, pb_text id)
{
    const pb_build *build = runner->step->build;
    const char *given = pb_env_get(&build->options->secrets, id.text);
    if (runner->sandbox.on_host)
        return pb_fail_at(id.at, "`install` has no /run/secrets; read the file from its own place");
    if (!given)
        return pb_fail_at(id.at, "the secret %s was not given; pass --secret id=%s,src=FILE",
                          id.text, id.text);
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_secret_file_read(given, &content));
    pb_secrets_guard(runner, &content);
    PB_AUTO_FREE char *name = pb_format("secret-%s", id.text);
    PB_AUTO_FREE char *path = pb_path_absolute(given);
    PB_AUTO_FREE char *link = pb_format("%s/run/secrets/%s", runner->sandbox.injected, id.text);
    PB_TRY(pb_sandbox_share(&runner->sandbox, &(pb_share){name, path, PB_SHARE_READ_ONLY}));
    PB_TRY(pb_make_parent(link));
    return symlink(pb_runner_inside(runner, name), link) < 0 && errno != EEXIST
               ? pb_fail_errno("cannot make %s", link)
               : 0;
}

int pb_secrets_mount(pb_runner *runner, const pb_component *component)
{
    PB_EACH (id, component->secrets)
        PB_TRY(mount_secret(runner, *id));
    return 0;
}

void pb_secrets_mask(const pb_runner *runner, pb_buffer *text)
{
    PB_EACH (value, runner->secret_values.values) {
        size_t length = strlen(*value);
        for (char *at = text->data;
             at && (at = memmem(at, text->data + text->size - at, *value, length)); at += length)
            memset(at, '*', length);
    }
}

size_t pb_secrets_safe_cut(const pb_runner *runner, const pb_buffer *text, size_t cut)
{
    PB_EACH (value, runner->secret_values.values) {
        size_t length = strlen(*value);
        for (size_t at = cut - PB_MIN(cut, length - 1); at < cut; at++)
            if (memcmp(text->data + at, *value, PB_MIN(length, text->size - at)) == 0)
                return pb_secrets_safe_cut(runner, text, at);
    }
    return cut;
}

static bool holds_secret(const pb_runner *runner, const void *bytes, size_t size)
{
    PB_EACH (secret, runner->secrets)
        if (secret->size >= SHORTEST_FILE && memmem(bytes, size, secret->data, secret->size))
            return true;
    PB_EACH (value, runner->secret_values.guarded)
        if (memmem(bytes, size, *value, strlen(*value)))
            return true;
    return false;
}

static int search_file(const pb_entry *entry, void *context)
{
    const pb_runner *runner = context;
    size_t size = entry->status.st_size;
    PB_AUTO_FREE char *target = S_ISLNK(entry->status.st_mode) ? pb_entry_target(entry) : NULL;
    if (holds_secret(runner, entry->path, strlen(entry->path)) ||
        (target && holds_secret(runner, target, strlen(target))))
        return pb_fail(
            "the name of a file or a symlink holds a secret; remove it before the step ends");
    if (!S_ISREG(entry->status.st_mode) || !size)
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return pb_fail_errno("cannot read /%s", entry->path);
    bool found = holds_secret(runner, bytes, size);
    munmap(bytes, size);
    return found ? pb_fail("/%s holds a secret; remove it before the step ends", entry->path) : 0;
}

int pb_secrets_check_folder(pb_runner *runner, const char *dir)
{
    return runner->secrets.count ? pb_tree_walk(dir, search_file, NULL, runner) : 0;
}

int pb_secrets_check_layer(pb_runner *runner)
{
    return pb_secrets_check_folder(runner, runner->sandbox.upper);
}

bool pb_secrets_are_in(pb_runner *runner, const char *dir)
{
    bool found = pb_secrets_check_folder(runner, dir) < 0;
    pb_error_clear();
    return found;
}
