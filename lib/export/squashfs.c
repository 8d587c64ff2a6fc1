#include "export/squashfs.h"

#include "core/process.h"
#include "core/progress.h"
#include "core/user_files.h"
#include "sandbox/stack.h"

int pb_squashfs_check(void)
{
    PB_AUTO(pb_buffer) output = {0};
    if (pb_process_run(&(pb_command){PB_ARGV("mksquashfs", "-version"), .output = &output}) < 0)
        return pb_hint("squashfs: needs the package squashfs-tools");
    return 0;
}

/* Builds the merged view of `folders` out of hard links. */
static int merge(const pb_strings *folders, const char *dir)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(folders, &names));
    PB_EACH (name, names) {
        struct stat status;
        PB_AUTO(pb_strings) merged = {0};
        PB_AUTO_FREE char *from = pb_stack_child(folders, *name, &status, &merged);
        PB_AUTO_FREE char *to = pb_path_join(dir, *name);
        if (S_ISDIR(status.st_mode) ? mkdir(to, 0700) || chmod(to, status.st_mode & 07777)
                                    : linkat(AT_FDCWD, from, AT_FDCWD, to, 0))
            return pb_fail_errno("cannot make %s", to);
        if (S_ISDIR(status.st_mode))
            PB_TRY(merge(&merged, to));
    }
    return 0;
}

/* An existing file is a hard link into the cache, so it is replaced and never written to. */
static int put(int root, const char *path, const char *text, int mode, bool replaces)
{
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    PB_AUTO_CLOSE int dir = pb_tree_open_directory(root, parent);
    PB_TRY(dir);
    if (replaces)
        PB_TRY(pb_tree_remove_at(dir, pb_path_name(path)));
    PB_AUTO_CLOSE int fd =
        openat(dir, pb_path_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno == EEXIST ? 0 : pb_fail_errno("cannot make /%s", path);
    return pb_write_all(fd, text, strlen(text), path);
}

static void add_words(pb_buffer *script, const json_t *words)
{
    PB_JSON_EACH (word, words) {
        PB_AUTO_FREE char *quoted = pb_shell_quote(json_string_value(word) ?: "");
        pb_buffer_printf(script, " %s", quoted);
    }
}

/* pyxis turns the entrypoint off by writing `exec "$@"` to /etc/rc.local. It starts the container
 * once for each node, without Slurm's variables, and gives every task what that start has set. */
static int put_start_script(int root, const char *path, const json_t *settings, const char *workdir,
                            bool is_enroots)
{
    PB_AUTO(pb_buffer) script = {0};
    PB_AUTO_FREE char *dir = pb_shell_quote(workdir ?: "");
    const json_t *entrypoint = json_object_get(settings, "Entrypoint");
    const json_t *command = json_object_get(settings, "Cmd");
    pb_buffer_printf(&script, "#!/bin/sh\n");
    if (workdir)
        pb_buffer_printf(&script, "cd %s || exit\nunset OLDPWD\n", dir);
    if (is_enroots)
        pb_buffer_printf(&script, "[ ! -s /etc/rc.local ] || . /etc/rc.local\n");
    pb_buffer_printf(&script, "[ $# -gt 0 ] || set --%s",
                     json_array_size(entrypoint) + json_array_size(command) ? "" : " /bin/sh");
    add_words(&script, command);
    pb_buffer_printf(&script, "\nexec");
    add_words(&script, entrypoint);
    pb_buffer_printf(&script, " \"$@\"\n");
    return put(root, path, script.data, 0755, true);
}

static int put_environment(int root, const json_t *settings)
{
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(settings, "Env"));
    PB_AUTO(pb_buffer) lines = {0};
    PB_AUTO(pb_buffer) exports = {0};
    PB_EACH (variable, env) {
        int name = (int)strspn(*variable, PB_ALNUM "_");
        if ((*variable)[name] != '=')
            continue;
        /* Apptainer's own shell keeps a backslash before a quote. */
        pb_buffer_printf(&exports, "export %.*s='", name, *variable);
        for (const char *c = *variable + name + 1; *c; c++)
            pb_buffer_printf(&exports, *c == '\'' ? "'\"'\"'" : "%c", *c);
        pb_buffer_printf(&exports, "'\n");
        if (strpbrk(*variable, "\r\n") || strstr(*variable, "${"))
            pb_warn("enroot gets no %.*s, since it would misread a line end or ${", name,
                    *variable);
        else
            pb_buffer_printf(&lines, "%s\n", *variable);
    }
    PB_TRY(put(root, "etc/environment", pb_buffer_text(&lines), 0644, true));
    PB_TRY(put(root, ".singularity.d/env/10-docker2singularity.sh", pb_buffer_text(&exports), 0755,
               true));
    /* --nv and --rocm put the host's driver there. */
    return put(
        root, ".singularity.d/env/99-base.sh",
        "export LD_LIBRARY_PATH=\"${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs\"\n",
        0755, true);
}

static int add_settings(const char *dir, const json_t *settings)
{
    PB_AUTO_CLOSE int root = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(root);
    const char *workdir = pb_json_text(settings, "WorkingDir");
    workdir = workdir && *workdir ? workdir : NULL;
    PB_AUTO(pb_strings)
    folders = pb_split("proc sys dev tmp var/tmp home root .singularity.d/libs", " ");
    pb_strings_take(&folders, pb_path_inside(workdir ?: "") ?: pb_copy(""));
    PB_EACH (folder, folders) {
        PB_AUTO_CLOSE int fd = pb_tree_open_directory(root, *folder);
        PB_TRY(fd);
    }
    PB_TRY(put(root, "etc/hosts", "", 0644, false));
    PB_TRY(put(root, "etc/resolv.conf", "", 0644, false));
    /* enroot would mount the entries of the base's fstab. */
    PB_TRY(put(root, "etc/fstab", "", 0644, true));
    PB_TRY(put_environment(root, settings));
    /* A base's own is a script for booting a machine, and may end in `exit 0`. */
    PB_TRY(put(root, "etc/rc.local",
               "# /etc/rc sources this file before it starts the entrypoint.\n", 0644, true));
    PB_TRY(put_start_script(root, "etc/rc", settings, workdir, true));
    return put_start_script(root, ".singularity.d/runscript", settings, NULL, false);
}

int pb_squashfs_write(pb_build *build, const json_t *settings, const char *path)
{
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&build->shipped, &stack));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "writing %s", path);
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, build->store.work.path));
    PB_AUTO_FREE char *root = pb_path_join(scratch.path, "root");
    PB_TRY(pb_make_directories(root));
    PB_TRY(merge(&stack, root));
    PB_TRY(add_settings(root, settings));
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_user_make_parent(path));
    PB_TRY(pb_user_file_open(&file, path));
    PB_AUTO_FREE char *target = pb_path_absolute(file.partial);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_process_run(&(pb_command){
        PB_ARGV("mksquashfs", root, target, "-noappend", "-all-root", "-no-xattrs", "-no-progress",
                "-exit-on-error", "-mem", "256M", "-comp",
                pb_compression_name(build->options->compression), "-Xcompression-level", "3"),
        PB_ARGV(pb_build_text(build, "SOURCE_DATE_EPOCH=%jd", (intmax_t)build->epoch)),
        .output = &output});
    if (status > 0)
        return pb_fail("mksquashfs failed: %s", pb_buffer_text(&output));
    return status ?: pb_staged_file_commit(&file);
}
