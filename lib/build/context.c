#include "build/context.h"

#include "core/process.h"
#include "recipe/matrix.h"
#include "sandbox/emulation.h"
#include "sandbox/requirements.h"
#include "source/download.h"
#include "source/url.h"

int pb_build_require_sandbox_for(const pb_build *build, const pb_platform *platform)
{
    const char *work = build->store.work.path;
    return pb_build_is_on_host(build) ? 0 : pb_sandbox_require(work) ?: pb_emulation_require(platform, work);
}

int pb_build_require_sandbox(const pb_build *build)
{
    return pb_build_require_sandbox_for(build, build->platform);
}

char *pb_build_own_path(const pb_build *build, const char *path)
{
    PB_AUTO_FREE char *of_variant = pb_variant_path(path, build->options->variant);
    return pb_variant_path(of_variant,
                           build->options->is_one_of_several ? build->platform->cpu : NULL);
}

int pb_build_require_online(const pb_build *build, const char *what)
{
    if (!build->options->offline)
        return 0;
    (void)pb_fail("%s has no pin for %s, and --offline was given", build->recipe->lock_path, what);
    return pb_hint("run `primusbuild fetch` on a host with network access");
}

pb_local pb_build_local(const pb_build *build, const char *path, const pb_texts *exclude)
{
    pb_local local = {path, .hidden = &build->own_files};
    PB_EACH (pattern, *exclude)
        pb_strings_take(&local.patterns, pb_path_inside(pattern->text) ?: pb_copy(pattern->text));
    return local;
}

int pb_build_download(const pb_build *build, const char *owner, const char *url, pb_digest *digest)
{
    if (pb_store_has_blob(&build->store, digest, -1))
        return pb_store_check_old_blob(&build->store, digest);
    if (build->options->offline && !pb_after(url, "file:")) {
        PB_AUTO_FREE char *shown = pb_url_redact(url);
        (void)pb_fail("%s is not in the cache, and --offline was given", shown);
        return pb_hint("run `primusbuild fetch` on a host with network access");
    }
    pb_download download = {url, build->store.blobs};
    if (pb_download_run(&download, digest) == 0)
        return 0;
    if (pb_error_is(PB_ERROR_GONE) && !owner)
        return pb_hint("check the URL, and its sha256 if it has one");
    return pb_error_is(PB_ERROR_GONE) ? pb_lock_hint_update(build->lock, owner) : -1;
}
