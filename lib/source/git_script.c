#include "source/git_script.h"

static void in_each_module(pb_buffer *script, const char *command)
{
    pb_buffer_printf(script, "%s\ngit submodule --quiet foreach --recursive '%s'\n", command,
                     command);
}

char *pb_git_post_clone_script(bool lfs, bool ignores_edits)
{
    pb_buffer script = {0};
    if (lfs)
        in_each_module(&script, "git lfs install --local --skip-repo >/dev/null; git lfs pull");
    if (ignores_edits)
        in_each_module(&script, "git ls-files -z | git update-index -z --assume-unchanged --stdin");
    return pb_buffer_take(&script);
}
