/* debian:SUITE. mmdebstrap picks the packages; our own sandbox installs them, so that the base
 * builds from its pins alone, offline and with a single uid. */
#include "build/base.h"
#include "build/packages/apt.h"
#include "build/packages/package_files.h"
#include "build/packages/recipe_runner.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/boundary.h"
#include "sandbox/ids.h"
#include "source/unpack.h"
#include "source/url.h"

typedef struct {
    pb_package_files files;
    const char *sources_list;
} debian_base;

static void release(void *detail)
{
    pb_strings_release(&((debian_base *)detail)->files.logins);
}

static int fetch(pb_step *step)
{
    return pb_package_files_fetch(&((debian_base *)step->detail)->files, step);
}

static int merge_usr(const char *root, const pb_platform *platform)
{
    PB_AUTO(pb_strings)
    names =
        pb_split(platform == &pb_platforms[PB_AMD64] ? "bin sbin lib lib64" : "bin sbin lib", " ");
    PB_EACH (name, names) {
        PB_AUTO_FREE char *target = pb_path_join("usr", *name);
        PB_AUTO_FREE char *folder = pb_path_join(root, target);
        PB_AUTO_FREE char *link = pb_path_join(root, *name);
        PB_TRY(pb_make_directories(folder));
        if (symlink(target, link) < 0)
            return pb_fail_errno("cannot make %s", link);
    }
    return 0;
}

static int make(pb_step *step)
{
    const debian_base *base = step->detail;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, step, &step->below));
    const char *root = runner.sandbox.upper;
    PB_AUTO(pb_strings) argv = pb_split("dpkg --install --force-depends --force-unsafe-io", " ");
    size_t first = argv.count;
    PB_TRY(pb_package_files_place(&base->files, &runner, &argv));
    PB_TRY(merge_usr(root, step->platform));
    /* dpkg and the shell must be there before they can install themselves. */
    for (size_t i = first; i < argv.count; i++) {
        PB_AUTO_CLOSE int fd = pb_boundary_open(&runner.sandbox, argv.items[i]);
        PB_AUTO_FREE char *file = pb_format("/proc/self/fd/%d", fd);
        if (pb_unpack_deb(file, root) < 0)
            return pb_context("%s", pb_path_name(argv.items[i]));
    }
    PB_TRY(pb_file_put(root, "var/lib/dpkg/status", ""));
    PB_TRY(pb_file_put(root, "etc/apt/sources.list", base->sources_list));
    PB_TRY(pb_runner_run(&runner, "dpkg", (const char *const *)argv.items));
    return pb_runner_commit(&runner, &(pb_layer_rules){.keep_linker_cache = true});
}

static int resolve(pb_build *build, json_t *pin)
{
    /* Without usr-is-merged, bookworm would bring in Perl to merge /usr. */
    const char *hook = pb_build_text(
        build,
        "--setup-hook=export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG && apt-get update --error-on=any && "
        "apt-get " PB_APT_LIST_OPTIONS " install '?narrow(?essential,?architecture(%s))' "
        "'?exact-name(usr-is-merged)' apt mawk >uris && cp \"$1/etc/apt/sources.list\" .",
        build->platform->cpu);
    const char *cpu = pb_build_text(build, "--architectures=%s", build->platform->cpu);
    const char *suite = build->base->origin->location.path;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "base", "choosing the packages of Debian %s", suite);
    pb_task_announce(&task);
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, build->store.work.path));
    PB_AUTO_FREE char *host_settings = pb_apt_host_settings();
    PB_AUTO_FREE char *settings = pb_format("%sAPT::Sandbox::User \"root\";\n", host_settings);
    PB_TRY(pb_file_put(scratch.path, "apt.conf", settings));
    PB_AUTO_FREE char *temporary = pb_format("TMPDIR=%s", scratch.path);
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_process_run(
        &(pb_command){PB_ARGV("mmdebstrap", "--mode=chrootless", "--skip=check/chrootless,update",
                              "--variant=extract", "--format=null", "--aptopt=./apt.conf", cpu,
                              hook, suite, "/dev/null", build->recipe->debian_mirror.text),
                      PB_ARGV(temporary, "LC_ALL=C"), scratch.path, .output = &output});
    if (status < 0)
        return pb_hint("a debian: base needs mmdebstrap and debian-archive-keyring on this host");
    if (status > 0) {
        PB_AUTO_FREE char *said = pb_url_redact_words(output.data);
        return pb_fail("mmdebstrap cannot list the packages of Debian %s; it said:", suite),
               pb_hint("%s", said);
    }
    PB_AUTO_FREE char *uris_path = pb_path_join(scratch.path, "uris");
    PB_AUTO_FREE char *sources_path = pb_path_join(scratch.path, "sources.list");
    PB_AUTO(pb_buffer) uris = {0};
    PB_AUTO(pb_buffer) sources = {0};
    PB_TRY(pb_file_read(uris_path, 1 << 20, &uris));
    PB_TRY(pb_file_read(sources_path, 1 << 20, &sources));
    PB_AUTO_FREE char *public_sources = pb_url_redact_words(sources.data);
    pb_json_set_text(pin, "sources", public_sources);
    return pb_apt_read_uris(uris.data, pb_json_member(pin, "packages", json_array()));
}

int pb_base_add_debian(pb_build *build, pb_digest *pin_id)
{
    static const pb_step_kind kind = {.make = make, .fetch = fetch, .release = release};
    build->base->image.config = pb_config_new(build->platform);
    json_object_set_new(json_object_get(build->base->image.config, "config"), "Cmd",
                        json_pack("[s]", "bash"));
    pb_step *step = pb_step_new(build, "base", &kind, NULL, true);
    debian_base *base = step->detail = PB_POOL_NEW(build->pool, debian_base);
    base->files.owner = "base";
    PB_AUTO_JSON json_t *request =
        json_pack("{s:s, s:s, s:s}", "kind", "debian", "suite", build->base->origin->location.path,
                  "cpu", build->platform->cpu);
    const char *mirror = build->recipe->debian_mirror.text;
    if (mirror) {
        PB_AUTO_FREE char *public_mirror = pb_url_redact(mirror);
        if (!strstr(mirror, ":/"))
            return pb_fail_at(build->recipe->debian_mirror.at, "debian_mirror is a URL");
        pb_json_set_text(request, "mirror", public_mirror);
        pb_strings_add(&base->files.logins, mirror);
    }
    const json_t *pin;
    PB_TRY(pb_lock_find(build->lock, "base", request, &pin));
    if (!pin && (step->unpinned = build->options->dry))
        return 0;
    if (!pin) {
        PB_AUTO_JSON json_t *made = json_object();
        PB_TRY(pb_build_require_online(build, "the base"));
        PB_TRY(resolve(build, made));
        pin = pb_lock_add(build->lock, "base", request, PB_STEAL(made));
    }
    if (!(base->sources_list = pb_json_text(pin, "sources")))
        return pb_lock_damaged(build->lock, "base");
    pb_step_input(step, "sources", "%s", base->sources_list);
    return pb_package_files_adopt(&base->files, pin, step, pin_id);
}
