#include "report/base_packages.h"

#include "build/shared_cache.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/stack.h"

#include <ctype.h>

typedef struct {
    const pb_build *build;
    pb_strings stack;
    json_t *facts;
} base_scan;

static void base_scan_release(base_scan *self)
{
    pb_strings_release(&self->stack);
    json_decref(self->facts);
}

static json_t *add(base_scan *self, const char *type, const char *name, const char *version,
                   const char *path)
{
    if (!name || !*name || !version || !*version)
        return NULL;
    json_t *package = json_pack("{s:s, s:s, s:s, s:s}", "type", type, "name", name, "version",
                                version, "path", path);
    json_array_append_new(json_object_get(self->facts, "packages"), package);
    return package;
}

/* Reads lines of NAME: VALUE up to an empty one, and moves `text` past that. */
static pb_strings read_fields(const char **text)
{
    pb_strings fields = {0};
    while (**text) {
        PB_AUTO_FREE char *line = pb_copy_n(*text, strcspn(*text, "\n"));
        *text += strlen(line) + ((*text)[strlen(line)] == '\n');
        if (!*line || pb_equal(line, "\r"))
            break;
        char *colon = strchr(line, ':');
        if (!colon || isspace((unsigned char)*line))
            continue;
        for (char *c = line; c < colon; c++)
            *c = (char)tolower((unsigned char)*c);
        pb_strings_addf(&fields, "%.*s=%s", (int)(colon - line), line, pb_trim(colon + 1));
    }
    return fields;
}

static int read_dpkg_file(base_scan *self, const char *path)
{
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_stack_read(&self->stack, path, &content));
    for (const char *text = pb_buffer_text(&content); *text;) {
        PB_AUTO(pb_strings) fields = read_fields(&text);
        const char *status = pb_env_get(&fields, "status") ?: "";
        if (pb_ends_with(status, " config-files") || pb_ends_with(status, " not-installed"))
            continue;
        json_t *package =
            add(self, "deb", pb_env_get(&fields, "package"), pb_env_get(&fields, "version"), path);
        if (package)
            pb_json_set_text(package, "arch", pb_env_get(&fields, "architecture"));
    }
    return 0;
}

/* Distroless images have a file for each package. */
static int read_dpkg(base_scan *self)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list_at(&self->stack, "/var/lib/dpkg/status.d", &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join("/var/lib/dpkg/status.d", *name);
        PB_TRY(read_dpkg_file(self, path));
    }
    return read_dpkg_file(self, "/var/lib/dpkg/status");
}

/* rpm writes beside a database even to read it, so it gets a copy. */
static int copy_database(const base_scan *self, const char *path, const char *dir)
{
    for (const char *const *ending = PB_ARGV("", "-wal"); *ending; ending++) {
        PB_AUTO_FREE char *name = pb_format("%s%s", path, *ending);
        PB_AUTO_FREE char *from = pb_stack_find(&self->stack, name, NULL);
        PB_AUTO_FREE char *to = pb_path_join(dir, pb_path_name(name));
        struct stat status;
        if (from && lstat(from, &status) == 0 && S_ISREG(status.st_mode))
            PB_TRY(pb_file_copy(from, to));
    }
    return 0;
}

static int ask_rpm(base_scan *self, const char *path, const char *backend)
{
    PB_AUTO(pb_scratch) copy = {0};
    PB_TRY(pb_scratch_make(&copy, self->build->store.work.path)
               ?: copy_database(self, path, copy.path));
    PB_AUTO_FREE char *macro = pb_format("_db_backend %s", backend);
    PB_AUTO(pb_buffer) output = {0};
    PB_AUTO(pb_buffer) errors = {0};
    int status = pb_process_run(
        &(pb_command){PB_ARGV("rpm", "--dbpath", copy.path, "--define", macro, "--nosignature",
                              "--nodigest", "--query", "--all", "--queryformat",
                              "%{NAME} %{VERSION}-%{RELEASE} %{ARCH} %{EPOCHNUM}\\n"),
                      .output = &output, &errors});
    if (status < 0)
        return pb_hint("install the package rpm on this host");
    if (status > 0 || (!output.size && errors.size))
        return pb_fail("rpm failed: %s", errors.size ? pb_trim(errors.data) : "it gave no reason");
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    pb_strings_sort(&lines);
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) cells = pb_split(*line, " ");
        /* rpm keeps the keys that it trusts as packages. */
        if (cells.count != 4 || pb_equal(cells.items[0], "gpg-pubkey"))
            continue;
        json_t *package = add(self, "rpm", cells.items[0], cells.items[1], path);
        if (!package)
            continue;
        pb_json_set_text(package, "arch", cells.items[2]);
        pb_json_set_text(package, "epoch", pb_equal(cells.items[3], "0") ? NULL : cells.items[3]);
    }
    return 0;
}

/* The three forms are those of RHEL 9 and Fedora, of SUSE, and of RHEL 8. */
static void read_rpm(base_scan *self)
{
    static const char *const forms[][2] = {
        {"rpmdb.sqlite", "sqlite"}, {"Packages.db", "ndb"}, {"Packages", "bdb_ro"}};
    for (size_t i = 0; i < PB_COUNT(forms); i++)
        for (const char *const *dir = PB_ARGV("/usr/lib/sysimage/rpm", "/var/lib/rpm"); *dir;
             dir++) {
            PB_AUTO_FREE char *path = pb_path_join(*dir, forms[i][0]);
            if (!pb_stack_has(&self->stack, path))
                continue;
            if (ask_rpm(self, path, forms[i][1]) == 0)
                return;
            pb_say("output: warning: the bill of materials lacks the base's rpm packages: %s",
                   pb_error_message());
            pb_json_set_text(self->facts, "unread", path);
            return pb_error_clear();
        }
}

static int read_python_metadata(base_scan *self, const char *path, bool is_folder)
{
    PB_AUTO_FREE char *file = pb_format("%s%s", path,
                                        !is_folder                         ? ""
                                        : pb_ends_with(path, ".dist-info") ? "/METADATA"
                                                                           : "/PKG-INFO");
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_stack_read(&self->stack, file, &content));
    PB_AUTO(pb_strings)
    fields = read_fields(&(const char *){pb_skip_bom(pb_buffer_text(&content))});
    add(self, "pypi", pb_env_get(&fields, "name"), pb_env_get(&fields, "version"), path);
    return 0;
}

/* A base may have any number of Pythons, venvs and conda environments, anywhere. */
static int read_python(base_scan *self, const pb_strings *folders, const char *dir)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(folders, &names));
    PB_EACH (name, names) {
        struct stat status;
        PB_AUTO(pb_strings) merged = {0};
        PB_AUTO_FREE char *top = pb_stack_child(folders, *name, &status, &merged);
        PB_AUTO_FREE char *path = pb_path_join(dir, *name);
        if (!top || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
            continue;
        if (pb_ends_with(path, ".dist-info") || pb_ends_with(path, ".egg-info") ||
            pb_ends_with(path, ".egg/EGG-INFO"))
            PB_TRY(read_python_metadata(self, path, S_ISDIR(status.st_mode)));
        else if (S_ISDIR(status.st_mode))
            PB_TRY(read_python(self, &merged, path));
    }
    return 0;
}

static int read_distribution(base_scan *self)
{
    PB_AUTO(pb_buffer) content = {0};
    PB_TRY(pb_stack_read(&self->stack,
                         pb_stack_has(&self->stack, "/etc/os-release") ? "/etc/os-release"
                                                                       : "/usr/lib/os-release",
                         &content));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&content), "\r\n");
    PB_AUTO(pb_strings) words = pb_split(pb_env_get(&lines, "ID") ?: "", "\"' ");
    if (words.count && pb_only(*words.items, PB_LOWER PB_DIGITS "._-"))
        pb_json_set_text(self->facts, "distribution", *words.items);
    return 0;
}

static json_t *look(const pb_build *build, pb_step *base)
{
    PB_AUTO(base_scan) self = {build, .facts = json_pack("{s:[]}", "packages")};
    if (pb_steps_unpack(&(pb_steps){&base, 1}, &self.stack) < 0)
        return NULL;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "listing the base's packages");
    read_rpm(&self);
    if (read_distribution(&self) < 0 || read_dpkg(&self) < 0 ||
        read_python(&self, &self.stack, "/") < 0)
        return (void)pb_context("cannot list the base's packages"), NULL;
    return PB_STEAL(self.facts);
}

/* The list is cached and shared, so that a CI job that finds every step in a cache pulls no
 * base. */
json_t *pb_base_packages(const pb_build *build)
{
    pb_location_kind kind = build->base->origin->location.kind;
    /* The lock file lists all of a debian: base. */
    if ((kind == PB_AT_DEBIAN || kind == PB_AT_SCRATCH) && !build->base->steps.count)
        return json_pack("{s:[]}", "packages");
    pb_step *base = build->shipped.items[0];
    pb_digest key =
        pb_digest_of_text(pb_build_text(build, "packages, format 1, of %s", base->id.text));
    PB_AUTO_JSON json_t *facts = pb_store_get_record(&build->store, &key)
                                     ?: pb_shared_cache_find_facts(base, &key) ?: look(build, base);
    if (!facts || json_object_get(facts, "unread"))
        return PB_STEAL(facts);
    if (pb_store_put_record(&build->store, &key, facts) < 0)
        return NULL;
    pb_shared_cache_publish_facts(base, &key, facts);
    return PB_STEAL(facts);
}
