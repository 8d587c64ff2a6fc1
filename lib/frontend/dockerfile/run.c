/* RUN, with its mounts and here-documents. */
#include "frontend/dockerfile/lowering.h"
#include "frontend/dockerfile/proxies.h"

#include "ops/exec.h"

#include <ctype.h>

/* Docker accepts several names for one field. */
static const char *field(const pb_strings *fields, const char *names)
{
    PB_AUTO(pb_strings) spellings = pb_split(names, " ");
    const char *value = NULL;
    PB_EACH (name, spellings)
        value = pb_line_flag(&(pb_line){.flags = *fields}, *name) ?: value;
    return value;
}

static int read_number(const pb_strings *fields, const char *name, int base, uint32_t *number)
{
    const char *text = field(fields, name);
    if (!text)
        return 0;
    if (!pb_only(text, base == 8 ? "01234567" : PB_DIGITS) ||
        strtoull(text, NULL, base) > (base == 8 ? 07777 : INT32_MAX))
        return pb_fail_usage("a mount's %s is %s number, not \"%s\"", name,
                             base == 8 ? "an octal" : "a", text);
    *number = strtoul(text, NULL, base);
    return 0;
}

static int read_size(const char *text, uint64_t *size)
{
    char *unit;
    double number = strtod(text ?: "0", &unit);
    unit += *unit == ' ';
    const char *prefixes = "kmgtp",
               *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    unit += prefix != NULL;
    if (text && (!isdigit((unsigned char)*text) ||
                 (*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0)))
        return pb_fail_usage("a mount's size is written as in 512m, not \"%s\"", text);
    *size = (uint64_t)PB_MIN(number * (double)(1ULL << (prefix ? 10 * (prefix - prefixes + 1) : 0)),
                             1e18);
    return 0;
}

static int read_kind(const pb_strings *fields, pb_mount *mount)
{
#define EVERY "type target dst destination ro readonly rw readwrite id "
    static const char *const kinds[][2] = {
        [PB_MOUNT_BIND] = {"bind", EVERY "from source src"},
        [PB_MOUNT_CACHE] = {"cache", EVERY "from source src sharing mode uid gid"},
        [PB_MOUNT_TMPFS] = {"tmpfs", EVERY "size"},
        [PB_MOUNT_SECRET] = {"secret", EVERY "source src required mode uid gid env"},
        [PB_MOUNT_SSH] = {"ssh", EVERY "required mode uid gid"}};
    const char *type = field(fields, "type") ?: "bind";
    for (mount->kind = 0; strcasecmp(kinds[mount->kind][0], type) != 0;)
        if (++mount->kind == PB_COUNT(kinds))
            return pb_fail_usage("a mount's type is bind, cache, tmpfs, secret or ssh, not \"%s\"",
                                 type);
    PB_AUTO(pb_strings) known = pb_split(kinds[mount->kind][1], " ");
    PB_EACH (given, *fields) {
        PB_AUTO_FREE char *name = pb_copy_n(*given, strcspn(*given, "="));
        if (!pb_strings_has(&known, name))
            return pb_fail_usage("a %s mount has no field \"%s\"", type, name);
        if (!strchr(*given, '=') && *name != 'r')
            return pb_fail_usage("a mount's %s needs a value", name);
    }
    return 0;
}

static int read_switches(const pb_strings *fields, pb_mount *mount)
{
    const char *read_only = field(fields, "ro readonly"), *writable = field(fields, "rw readwrite");
    const char *sharing = field(fields, "sharing") ?: "shared";
    bool is_writable = false;
    PB_TRY(pb_parse_switch("ro", read_only, &mount->is_read_only)
               ?: pb_parse_switch("rw", writable, &is_writable));
    if (!read_only)
        mount->is_read_only = writable ? !is_writable : mount->kind != PB_MOUNT_CACHE;
    mount->is_read_only = (mount->is_read_only || mount->kind == PB_MOUNT_SECRET) &&
                          (read_only || mount->kind != PB_MOUNT_TMPFS);
    mount->is_exclusive = strcasecmp(sharing, "shared") != 0;
    if (mount->is_exclusive && strcasecmp(sharing, "private") != 0 &&
        strcasecmp(sharing, "locked") != 0)
        return pb_fail_usage("sharing is shared, private or locked, not \"%s\"", sharing);
    mount->mode = mount->kind == PB_MOUNT_CACHE ? 0755 : mount->kind == PB_MOUNT_SSH ? 0600 : 0400;
    PB_TRY(read_number(fields, "uid", 10, &mount->uid) ?: read_number(fields, "gid", 10, &mount->gid)
           ?: read_number(fields, "mode", 8, &mount->mode) ?: read_size(field(fields, "size"), &mount->size));
    return pb_parse_switch("required", field(fields, "required"), &mount->is_required);
}

/* Only the mounted part of a context is copied, and only that is in the key. */
static int find_source(pb_lowering *self, const char *from, pb_mount *mount)
{
    pb_build *build = self->build;
    pb_files_origin origin;
    PB_TRY(pb_lowering_find_files(self, from, &origin));
    mount->from = origin.steps;
    if (!origin.folder)
        return 0;
    pb_copy_op *copy = PB_POOL_NEW(build->pool, pb_copy_op);
    *copy = (pb_copy_op){.folder = origin.folder, .to = "/source", .is_mounted = true};
    PB_POOL_LIST(build->pool, copy->sources, 1);
    copy->sources.items->path = mount->source;
    mount->source = copy->to;
    PB_POOL_LIST(build->pool, mount->from, 1);
    mount->from.items[0] = pb_copy_add_tree(build, pb_lowering_step_name(self), copy);
    return 0;
}

static int read_mount(pb_lowering *self, const pb_stage *stage, const char *text, size_t *agents,
                      pb_mount *mount)
{
    pb_build *build = self->build;
    PB_AUTO(pb_strings) written = {0};
    pb_strings fields = {0};
    PB_TRY(pb_fields_parse(text, &written));
    const char *from = field(&written, "from"), *expanded = NULL;
    int result = 0;
    PB_EACH (given, written)
        if ((result = result ?: pb_lowering_expand(self, &stage->env, *given, &expanded)) == 0)
            pb_strings_add(&fields, expanded);
    pb_strings_pooled(build->pool, fields);
    PB_TRY(result ?: read_kind(&fields, mount) ?: read_switches(&fields, mount));
    const char *target = field(&fields, "target dst destination"),
               *source = field(&fields, "source src");
    mount->id = field(&fields, "id");
    mount->variable = field(&fields, "env");
    if (mount->kind == PB_MOUNT_SECRET) {
        mount->id = source ?: mount->id ?: (target ? pb_path_name(target) : NULL);
        if (!mount->id)
            return pb_fail_usage("a secret mount needs an id or a target");
        if (!target && !mount->variable)
            target = pb_build_text(build, "/run/secrets/%s", pb_path_name(mount->id));
    } else if (mount->kind == PB_MOUNT_SSH) {
        mount->id = mount->id ?: "default";
        target = target ?: pb_build_text(build, "/run/buildkit/ssh_agent.%zu", (*agents)++);
    } else if (!target || !*target) {
        return pb_fail_usage("a mount needs a target");
    }
    mount->target = target ? pb_stage_path(self, stage, target) : NULL;
    if (pb_equal(mount->target, "/"))
        return pb_fail_usage("a mount cannot cover the root; give it another target");
    if (mount->kind != PB_MOUNT_BIND && mount->kind != PB_MOUNT_CACHE)
        return 0;
    mount->source = source ?: "/";
    if (mount->kind == PB_MOUNT_CACHE && (!mount->id || !*mount->id))
        mount->id = pb_pool_own(build->pool, pb_path_clean(target));
    return mount->kind == PB_MOUNT_BIND || from ? find_source(self, from, mount) : 0;
}

/* A lone here-document is the command, or a program if it starts with #!. Others go to the shell.
 */
static char *shell_command(const pb_lowering *self, const pb_line *line, pb_exec *exec)
{
    const char *text = line->words.count ? line->words.items[0] : "";
    const pb_heredoc *lone = line->heredocs.count == 1 ? pb_dockerfile_heredoc(line, text) : NULL;
    if (lone && !pb_after(lone->body, "#!"))
        return pb_copy(lone->body);
    if (lone) {
        const char *path = pb_build_text(self->build, "/dev/pipes/%s", lone->name);
        PB_PUSH(exec->mounts,
                (pb_mount){PB_MOUNT_SCRIPT, path, lone->body, .mode = 0755, .is_read_only = true});
        return pb_copy(path);
    }
    pb_buffer command = {0};
    pb_buffer_printf(&command, "%s", text);
    PB_EACH (heredoc, line->heredocs)
        pb_buffer_printf(&command, "\n%s%s", heredoc->body, heredoc->name);
    return command.data;
}

static int read_flags(pb_lowering *self, const pb_stage *stage, const pb_line *line, pb_exec *exec)
{
    const char *network = pb_line_flag(line, "network") ?: "default";
    if (!pb_equal(network, "default") && !pb_equal(network, "host") && !pb_equal(network, "none"))
        return pb_fail_usage("--network is default, host or none, not \"%s\"", network);
    exec->network = pb_equal(network, "default") ? !self->build->options->dockerfile.no_network
                                                 : pb_equal(network, "host");
    if (!pb_equal(pb_line_flag(line, "security") ?: "sandbox", "sandbox"))
        return pb_fail_usage(
            "--security is not supported, since no step gets more rights than its user has");
    if (pb_line_flag(line, "device"))
        return pb_fail_usage(
            "--device is not supported; a build needs no GPU if its arch variables are set");
    size_t agents = 0;
    PB_EACH (flag, line->flags) {
        pb_mount mount = {0};
        if (!pb_after(*flag, "mount="))
            continue;
        PB_TRY(read_mount(self, stage, pb_after(*flag, "mount="), &agents, &mount));
        PB_PUSH(exec->mounts, mount);
    }
    return 0;
}

int pb_lower_run(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    pb_build *build = self->build;
    const char *name = pb_lowering_step_name(self);
    pb_exec *exec = PB_POOL_NEW(build->pool, pb_exec);
    pb_pool_own_field(build->pool, &exec->mounts.items);
    PB_TRY(read_flags(self, stage, line, exec));
    PB_AUTO_FREE char *command = line->is_json ? NULL : shell_command(self, line, exec);
    pb_strings argv = command ? pb_stage_shell(stage, command) : (pb_strings){0}, env = {0};
    if (!command)
        pb_strings_extend(&argv, (const char *const *)line->words.items);
    if (!argv.count)
        return pb_fail_usage("RUN needs a command");
    pb_strings_extend(&env, (const char *const *)stage->env.items);
    exec->op = pb_lowering_op(self, stage, name);
    exec->argv = pb_strings_pooled(build->pool, argv);
    exec->env = pb_strings_pooled(build->pool, env);
    exec->proxies = pb_strings_pooled(build->pool, pb_proxies_of(&self->arguments));
    exec->dir = pb_stage_path(self, stage, ".");
    exec->user = pb_build_text(build, "%s", pb_json_text(pb_stage_settings(stage), "User") ?: "");
    self->loses_owners = true;
    PB_AUTO(pb_buffer) shown = {0};
    if (stage->arguments.count)
        pb_buffer_printf(&shown, " |%zu", stage->arguments.count);
    PB_EACH (argument, stage->arguments) {
        PB_AUTO_FREE char *variable = pb_copy_n(*argument, strcspn(*argument, "="));
        pb_buffer_printf(&shown, " %s=%s", variable, pb_env_get(&env, variable));
    }
    PB_EACH (word, argv)
        pb_buffer_printf(&shown, " %s", *word);
    pb_stage_commit(stage, pb_exec_add(build, name, &stage->steps, exec), "RUN%s", shown.data);
    return 0;
}
