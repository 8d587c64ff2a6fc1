#include "fuzzing.h"

#include "core/tree.h"
#include "source/patch.h"

FUZZ(data, size)
{
    if (pb_tree_remove("tree") < 0 || pb_make_directories("scratch") < 0 ||
        pb_file_put("tree", "a.c", "1\n2\n3\n") < 0 || pb_file_put("tree", "in/b", "b") < 0)
        abort();
    PB_AUTO(pb_buffer) text = {0};
    PB_AUTO(pb_buffer) log = {0};
    pb_buffer_add(&text, data, size);
    pb_patch_joins_commits(&text);
    return pb_patch_apply(&(pb_patch_job){"p.patch", &text, -1}, "tree", "scratch", &log);
}
