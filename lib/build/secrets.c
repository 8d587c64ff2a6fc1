#include "build/secrets.h"

#include <ctype.h>
#include <sys/mman.h>

/* Shorter texts occur by chance. */
enum { SHORTEST_WORD = 6, SHORTEST_SECRET = 8, SHORTEST_TOKEN = 16, SIZE_LIMIT = 1 << 20 };

static int hand_over(pb_job *job, pb_text id)
{
    const pb_build *build = job->step->build;
    const char *given = pb_env_get(&build->options->secrets, id.text);
    if (job->sandbox.on_host)
        return pb_fail_at(id.at, "`install` has no /run/secrets; read the file from its own place");
    if (!given)
        return pb_fail_at(id.at, "the secret %s was not given; pass --secret id=%s,src=FILE",
                          id.text, id.text);
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_file_read(given, SIZE_LIMIT, &content));
    while (content.size && isspace((unsigned char)content.data[content.size - 1]))
        content.data[--content.size] = '\0';
    PB_PUSH(job->secrets, content);
    content = (pb_buffer){0};
    PB_AUTO_FREE char *name = pb_format("secret-%s", id.text);
    PB_AUTO_FREE char *path = pb_path_absolute(given);
    PB_AUTO_FREE char *link = pb_format("%s/run/secrets/%s", job->sandbox.injected, id.text);
    PB_TRY(pb_sandbox_share(&job->sandbox, &(pb_share){name, path, PB_SHARE_READ_ONLY}));
    PB_TRY(pb_make_parent(link));
    return symlink(pb_job_inside(job, name), link) < 0 && errno != EEXIST
               ? pb_fail_errno("cannot make %s", link)
               : 0;
}

int pb_secrets_hand_over(pb_job *job, const pb_component *component)
{
    PB_EACH (id, component->secrets)
        PB_TRY(hand_over(job, *id));
    return 0;
}

static pb_strings words_of(const pb_buffer *secret)
{
    return pb_split(pb_skip_bom(pb_buffer_text(secret)), " \t\r\n=:@\"',");
}

void pb_secrets_mask(const pb_job *job, pb_buffer *text)
{
    PB_EACH (secret, job->secrets) {
        PB_AUTO(pb_strings) words = words_of(secret);
        PB_EACH (word, words) {
            size_t length = strlen(*word);
            for (char *at = text->data;
                 length >= SHORTEST_WORD && at &&
                 (at = memmem(at, text->data + text->size - at, *word, length));
                 at += length)
                memset(at, '*', length);
        }
    }
}

/* A long word with a digit and no dot or slash is taken for a token, and not for a host or a path.
 */
static bool holds_secret(const pb_job *job, const void *bytes, size_t size)
{
    bool found = false;
    PB_EACH (secret, job->secrets) {
        found |= secret->size >= SHORTEST_SECRET && memmem(bytes, size, secret->data, secret->size);
        PB_AUTO(pb_strings) words = words_of(secret);
        PB_EACH (word, words)
            found |= strlen(*word) >= SHORTEST_TOKEN && strpbrk(*word, PB_DIGITS) &&
                     !strpbrk(*word, "./") && memmem(bytes, size, *word, strlen(*word));
    }
    return found;
}

static int search_file(const pb_entry *entry, void *context)
{
    const pb_job *job = context;
    size_t size = entry->status.st_size;
    PB_AUTO_FREE char *target = S_ISLNK(entry->status.st_mode) ? pb_entry_target(entry) : NULL;
    if (holds_secret(job, entry->path, strlen(entry->path)) ||
        (target && holds_secret(job, target, strlen(target))))
        return pb_fail(
            "the name of a file or a symlink holds a secret; remove it before the step ends");
    if (!S_ISREG(entry->status.st_mode) || !size)
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return pb_fail_errno("cannot read /%s", entry->path);
    bool found = holds_secret(job, bytes, size);
    munmap(bytes, size);
    return found ? pb_fail("/%s holds a secret; remove it before the step ends", entry->path) : 0;
}

int pb_secrets_check_layer(pb_job *job)
{
    return job->secrets.count ? pb_tree_walk(job->sandbox.upper, search_file, NULL, job) : 0;
}
