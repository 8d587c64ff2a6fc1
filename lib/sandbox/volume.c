#include "sandbox/volume.h"

#include "core/file.h"

static int by_place(const void *a, const void *b)
{
    return strcmp(((const pb_volume *)a)->inside, ((const pb_volume *)b)->inside);
}

void pb_volumes_insert(pb_volumes *volumes, pb_volume volume)
{
    PB_PUSH(*volumes, volume);
    qsort(volumes->items, volumes->count, sizeof *volumes->items, by_place);
}

/* The text is read from its end, so that the host's path may have colons. */
int pb_volumes_add(pb_volumes *volumes, const char *text)
{
    bool is_read_only = pb_ends_with(text, ":ro");
    bool has_mode = is_read_only || pb_ends_with(text, ":rw");
    PB_AUTO_FREE char *host = pb_copy_n(text, strlen(text) - (has_mode ? strlen(":ro") : 0));
    char *colon = strrchr(host, ':');
    PB_AUTO_FREE char *place = colon && colon[1] == '/' ? pb_path_inside(colon + 1) : NULL;
    if (!place || !*place || colon == host)
        return pb_fail_usage("--volume takes HOST:INSIDE or HOST:INSIDE:ro, where INSIDE is an "
                             "absolute path such as /work, and not \"%s\"",
                             text);
    *colon = '\0';
    PB_AUTO_FREE char *inside = pb_format("/%s", place);
    PB_EACH (other, *volumes)
        if (pb_equal(other->inside, inside))
            return pb_fail_usage("two volumes go to %s; leave out one of them", inside);
    char *real = realpath(host, NULL);
    if (!real)
        return pb_fail_usage("--volume cannot mount %s: %s", host, strerror(errno));
    pb_volumes_insert(volumes, (pb_volume){real, PB_STEAL(inside), is_read_only,
                                           .is_folder = pb_is_directory(real)});
    return 0;
}

void pb_volumes_release(pb_volumes *volumes)
{
    PB_EACH (volume, *volumes) {
        free(volume->host);
        free(volume->inside);
        pb_strings_release(&volume->stack);
        pb_buffer_release(&volume->content);
    }
    free(volumes->items);
    *volumes = (pb_volumes){0};
}
