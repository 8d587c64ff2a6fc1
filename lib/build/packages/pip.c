/* Python packages. The programs of python/ choose and install them inside the image, and the host
 * does all the fetching for them. */
#include "build/packages/packages.h"
#include "build/packages/python_programs.h"
#include "core/progress.h"
#include "source/pypi.h"
#include "source/url.h"

/* A round resolves and then downloads. Each source distribution takes a few rounds. */
enum { MOST_ROUNDS = 1000 };

static const pb_packages *packages(const pb_package_set *set)
{
    return &set->pip;
}

static int read_files(pb_step *step, json_t *request)
{
    pb_package_step *self = step->detail;
    const pb_texts *files = &self->set->pip_requirements;
    PB_AUTO(pb_strings) words = {0};
    pb_strings_take(&words, pb_path_parent(files->items[0].at.file));
    PB_EACH (file, *files)
        pb_strings_add(&words, file->text);
    PB_AUTO_JSON json_t *read = pb_python_program_on_host(step->build, "pb_read_files.py", &words);
    if (!read)
        return pb_hint_place(files->items[0].at);
    PB_JSON_EACH (warning, json_object_get(read, "warnings"))
        pb_say("%s: warning: %s", step->name, json_string_value(warning));
    self->wants = json_incref(json_object_get(read, "wants"));
    PB_JSON_EACH (login, json_object_get(read, "logins"))
        pb_strings_add(&self->files.logins, json_string_value(login));
    json_t *summary = json_object_get(read, "request");
    json_object_set(request, "files", summary);
    const char *name;
    json_t *path;
    json_object_foreach (json_object_get(read, "local"), name, path) {
        pb_digest digest;
        PB_TRY(pb_package_files_add_local(&self->files, step->build, name, json_string_value(path),
                                          &digest));
        pb_json_set_text(pb_json_member(summary, "local", json_object()), name,
                         pb_digest_hex(&digest));
    }
    return 0;
}

static json_t *describe_index(pb_package_step *self, const char *index)
{
    PB_AUTO_FREE char *public_index = pb_url_redact(index);
    pb_strings_add(&self->files.logins, index);
    return json_string(public_index);
}

static int describe(pb_step *step, json_t *request)
{
    pb_package_step *self = step->detail;
    const pb_package_set *set = self->set;
    if (set->pip_index.text)
        json_object_set_new(request, "index", describe_index(self, set->pip_index.text));
    PB_EACH (index, set->pip_extra_index)
        json_array_append_new(pb_json_member(request, "extra_index", json_array()),
                              describe_index(self, index->text));
    PB_EACH (package, set->pip) {
        PB_AUTO(pb_strings) words = pb_split(strstr(package->name.text, "http") ?: "", " ");
        pb_strings_extend(&self->files.logins, (const char *const *)words.items);
    }
    if (pb_getenv("PIP_INDEX_URL"))
        pb_strings_add(&self->files.logins, getenv("PIP_INDEX_URL"));
    if (set->pip_no_deps)
        json_object_set_new(request, "no_deps", json_true());
    return set->pip_requirements.count ? read_files(step, request) : 0;
}

/* Tells the resolver to keep the pinned commits of repositories, and the versions of build
 * tools. */
static void keep_pinned(const json_t *list, const json_t *versions, json_t *task)
{
    PB_JSON_EACH (package, list) {
        if (!json_object_get(versions, pb_json_text(package, "name") ?: ""))
            continue;
        PB_AUTO_FREE char *key = pb_format("%s %s", pb_json_text(package, "url") ?: "",
                                           pb_json_text(package, "ref") ?: "");
        pb_json_set_text(json_object_get(task, "commits"), pb_trim(key),
                         pb_json_text(package, "commit"));
        PB_JSON_EACH (tool, json_object_get(package, "build"))
            pb_json_set_text(json_object_get(task, "tool_versions"),
                             pb_json_text(tool, "name") ?: "", pb_json_text(tool, "version"));
    }
}

static json_t *task_of(const pb_step *step, const pb_strings *names, json_t *versions)
{
    const pb_package_step *self = step->detail;
    const pb_package_set *set = self->set;
    json_t *task = json_pack("{s:O, s:b, s:o, s:[], s:[], s:[], s:[], s:{}, s:{}, s:{}}",
                             "versions", versions, "no_deps", set->pip_no_deps, "files",
                             json_incref(self->wants) ?: json_object(), "listed", "index",
                             "host_index", "extra_index", "fetched", "commits", "tool_versions");
    PB_EACH (package, set->pip)
        if (pb_strings_has(names, package->name.text))
            json_array_append_new(json_object_get(task, "listed"),
                                  json_pack("{s:s, s:[s, i]}", "text", package->name.text, "at",
                                            package->name.at.file, package->name.at.line));
    /* A host without pip leaves the choice of index to the image. */
    PB_AUTO_FREE char *host_index = NULL;
    if (set->pip_index.text)
        json_array_append_new(json_object_get(task, "index"), json_string(set->pip_index.text));
    else if (pb_pypi_find_index(&host_index) == 0)
        json_array_append_new(json_object_get(task, "host_index"), json_string(host_index));
    pb_error_clear();
    PB_EACH (index, set->pip_extra_index)
        json_array_append_new(json_object_get(task, "extra_index"), json_string(index->text));
    keep_pinned(json_object_get(self->previous, "packages"), versions, task);
    PB_EACH (other, step->build->steps)
        if (!step->ships && (*other)->ships && pb_package_step_of(*other))
            keep_pinned(pb_package_step_of(*other)->files.list, versions, task);
    return task;
}

static int place_local_files(const pb_package_step *self, const char *inputs)
{
    const char *name;
    json_t *path;
    json_object_foreach (self->files.local, name, path) {
        PB_AUTO_FREE char *copy = pb_format("%s/local/%s", inputs, name);
        PB_TRY(pb_make_parent(copy));
        PB_TRY(pb_file_link_or_copy(json_string_value(path), copy));
    }
    return 0;
}

/* The answer comes from a sandbox that has run untrusted code. It may name any URL on the network,
 * but only those local files that the recipe names. */
static int check_origins(const pb_step *step, const json_t *task, const json_t *entries)
{
    PB_AUTO_JSON json_t *asked =
        json_pack("[O, O]", json_object_get(task, "listed"), json_object_get(task, "files"));
    PB_AUTO_FREE char *named = pb_json_compact(asked);
    PB_JSON_EACH (entry, entries) {
        const char *url = pb_json_text(entry, "url") ?: "", *git = pb_after(url, "git+");
        const char *place = git ?: url;
        bool allowed =
            pb_after(place, "http://") || pb_after(place, "https://") ||
            (git ? pb_after(git, "ssh://") || pb_after(git, "git://") ||
                       (pb_after(git, "file:///") && strstr(named, git))
                 : pb_package_files_local(&pb_package_step_of(step)->files, url) != NULL);
        if (!allowed)
            return pb_fail("a package would come from %s, which cannot be pinned; make it a "
                           "component",
                           url);
        PB_TRY(check_origins(step, task, json_object_get(entry, "build")));
    }
    return 0;
}

/* Sets the `path` in the sandbox of each entry, and of each of its build tools. */
static int place(const pb_runner *runner, const char *inputs, const char *folder, json_t *entries)
{
    const pb_package_step *self = pb_package_step_of(runner->step->parent ?: runner->step);
    PB_JSON_EACH (entry, entries) {
        PB_AUTO_FREE char *own = pb_format("%s/%zu", folder, entry_index);
        PB_AUTO_FREE char *dir = pb_path_join(inputs, own);
        PB_AUTO_FREE char *name = NULL;
        PB_TRY(pb_package_place(&self->files, runner, entry, dir, &name));
        json_object_set_new(entry, "path",
                            json_sprintf(PB_INSIDE "/" PB_PYTHON_INPUTS "/%s/%s", own, name));
        PB_AUTO_FREE char *tools = pb_path_join(own, ".build");
        PB_TRY(place(runner, inputs, tools, json_object_get(entry, "build")));
    }
    return 0;
}

static int fetch_for_resolver(const pb_runner *runner, const char *inputs, int round,
                              json_t *entries, json_t *fetched)
{
    const pb_package_step *self = runner->step->detail;
    PB_AUTO_FREE char *folder = pb_format("round-%d", round);
    PB_TRY(pb_package_files_complete(&self->files, runner->step->build, entries));
    PB_TRY(place(runner, inputs, folder, entries));
    PB_JSON_EACH (entry, entries)
        json_object_set(fetched, pb_json_text(entry, "key") ?: "", entry);
    return 0;
}

static int resolve(pb_runner *runner, const pb_strings *names, json_t *versions, json_t *list)
{
    PB_AUTO_FREE char *inputs = NULL;
    PB_AUTO(pb_strings) uv = {0};
    PB_TRY(pb_python_programs_mount(runner, &inputs));
    PB_TRY(pb_python_mount_uv(runner, &uv));
    PB_TRY(place_local_files(runner->step->detail, inputs));
    /* This root is thrown away, and pip starts slowly in an image without bytecode. */
    pb_env_set(&runner->env, "PYTHONDONTWRITEBYTECODE", "");
    PB_AUTO_JSON json_t *task = task_of(runner->step, names, versions);
    json_object_set_new(task, "uv", pb_json_from_strings(&uv));
    for (int round = 0; round < MOST_ROUNDS; round++) {
        PB_AUTO_JSON json_t *answer =
            pb_python_program_in_sandbox(runner, inputs, "pb_resolve.py", task);
        if (!answer)
            return -1;
        json_t *wanted = json_object_get(answer, "fetch");
        PB_TRY(check_origins(runner->step, task, wanted ?: json_object_get(answer, "packages")));
        if (!wanted) {
            PB_JSON_EACH (warning, json_object_get(answer, "warnings"))
                pb_warn("%s", json_string_value(warning) ?: "");
            return json_array_extend(list, json_object_get(answer, "packages")) < 0
                       ? pb_fail("the resolver gave no list of packages")
                       : 0;
        }
        PB_TRY(fetch_for_resolver(runner, inputs, round, wanted, json_object_get(task, "fetched")));
    }
    return pb_fail("the packages have not settled after %d rounds of downloads", MOST_ROUNDS);
}

int pb_pip_install(pb_runner *runner, const json_t *list)
{
    PB_AUTO_FREE char *inputs = NULL;
    PB_TRY(pb_python_programs_mount(runner, &inputs));
    PB_AUTO_JSON json_t *entries = json_deep_copy(list);
    PB_TRY(place(runner, inputs, "packages", entries));
    PB_AUTO_JSON json_t *answer =
        pb_python_program_in_sandbox(runner, inputs, "pb_install.py", entries);
    return answer ? 0 : -1;
}

static int install(pb_runner *runner)
{
    return pb_pip_install(runner, pb_package_step_of(runner->step)->files.list);
}

const pb_package_manager pb_pip = {"pip",    packages, pb_pypi_normal_name,
                                   describe, resolve,  install};
