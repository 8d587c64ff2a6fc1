/* The requirement and lock files that a first recipe names. */
#include "init/scaffold.h"

#include "core/file.h"

static void name_file(pb_scaffold *scaffold, const char *folder, const char *file)
{
    PB_AUTO_FREE char *path = pb_equal(folder, ".") ? pb_copy(file) : pb_path_join(folder, file);
    pb_strings_take(&scaffold->shipped.pip_requirements, pb_recipe_quote(path));
}

/* A recipe's files must be on the host, so those of a git source are copied. */
static int add_own_files(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    PB_AUTO(pb_strings) files = pb_subproject_list(subproject, "files");
    PB_EACH (file, files)
        name_file(scaffold, scaffold->source_path ?: scaffold->side_folder, *file);
    PB_AUTO(pb_strings) companions = pb_subproject_list(subproject, "companions");
    pb_strings_extend(&files, (const char *const *)companions.items);
    for (size_t i = 0; !scaffold->source_path && i < files.count; i++) {
        PB_AUTO_FREE char *path = pb_path_join(scaffold->project->dir, files.items[i]);
        PB_AUTO(pb_buffer) text = {0};
        PB_TRY(pb_file_read(path, 64 << 20, &text));
        json_object_set_new_nocheck(scaffold->side_files, files.items[i],
                                    json_string_nocheck(text.data));
    }
    return 0;
}

/* A lock file that recipes cannot read becomes constraints, which fix versions and add nothing. */
static void add_constraints(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    const char *lock = pb_json_text(subproject->python, "lock");
    PB_AUTO(pb_strings) files = pb_subproject_list(subproject, "files");
    PB_AUTO(pb_strings) pins = pb_subproject_list(subproject, "pins");
    if (!pins.count || pb_strings_has(&files, lock))
        return;
    PB_AUTO_FREE char *lines = pb_strings_join(&pins, "\n");
    PB_AUTO_FREE char *text = pb_format("%s\n", lines);
    PB_AUTO_FREE char *constraints = pb_format("%s.constraints.txt", lock);
    PB_AUTO_FREE char *file = pb_format("%s.txt", lock);
    PB_AUTO_FREE char *line = pb_format("-c %s\n", pb_path_name(constraints));
    pb_json_set_text(scaffold->side_files, constraints, text);
    pb_json_set_text(scaffold->side_files, file, line);
    name_file(scaffold, scaffold->side_folder, file);
    pb_project_note(scaffold->project, NULL,
                    "the versions of %s are copied to %s, and do not follow its changes", lock,
                    scaffold->side_folder);
}

int pb_choose_requirement_files(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    add_constraints(scaffold, subproject);
    return add_own_files(scaffold, subproject);
}
