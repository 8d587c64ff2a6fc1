#include "build/packages/editable.h"

#include "core/json.h"
#include "sandbox/sandbox.h"

#include <fnmatch.h>

static bool is_discarded(const char *path)
{
    return path && (pb_path_within(path, PB_INSIDE) || pb_path_within(path, "/tmp"));
}

/* pip notes an editable install in direct_url.json. `setup.py develop` leaves .pth and .egg-link
 * files. */
static int visit(const pb_entry *entry, void *context)
{
    bool is_origin = fnmatch("*.dist-info/direct_url.json", entry->path, 0) == 0;
    bool is_link =
        fnmatch("*-packages/*.pth", entry->path, 0) == 0 || pb_ends_with(entry->name, ".egg-link");
    if (!S_ISREG(entry->status.st_mode) || entry->status.st_size > 1 << 20 ||
        !(is_origin || is_link))
        return 0;
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_entry_read(entry, 1 << 20, &text));
    PB_AUTO(pb_strings) targets = pb_split(is_link ? pb_buffer_text(&text) : "", "\r\n");
    PB_AUTO_JSON json_t *origin = is_origin ? json_loads(pb_buffer_text(&text), 0, NULL) : NULL;
    if (json_is_true(json_object_get(json_object_get(origin, "dir_info"), "editable")))
        pb_strings_add(&targets, pb_after(pb_json_text(origin, "url") ?: "", "file://") ?: "");
    PB_EACH (target, targets)
        if (is_discarded(*target))
            return pb_fail("an editable install points to %s, which is not in the image (/%s)",
                           *target, entry->path),
                   pb_hint("install without -e, or ship the source with keep_at: /opt/NAME");
    return 0;
}

int pb_editable_check(const char *upper)
{
    return pb_tree_walk(upper, visit, NULL, NULL);
}
