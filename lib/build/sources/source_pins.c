#include "build/sources/sources.h"

#include "core/progress.h"
#include "source/url.h"

static int find_local(const pb_build *build, pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    pinned->place = source->path.text
                        ?: pb_build_text(build, "%s/bundled/%s", build->options->data_dir,
                                         source->bundled.text);
    if (source->bundled.text && (!*source->bundled.text || !pb_is_directory(pinned->place)))
        return pb_fail_at(source->bundled.at, "no source \"%s\" is bundled; there is comm",
                          source->bundled.text);
    if (!pb_file_exists(pinned->place))
        return pb_fail_at(source->path.at, "there is no %s; a path is relative to the recipe",
                          pinned->place);
    return 0;
}

int pb_sources_pin(pb_build *build, const pb_component *component, pb_source_set *set)
{
    const char *owner = component->name.text;
    set->component = component;
    PB_POOL_LIST(build->pool, set->sources, component->sources.count);
    PB_POOL_LIST(build->pool, set->patches, component->patches.count);
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, owner, "pinning");
    PB_TRY(pb_patches_pin(build, set));
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source =
            &component->sources.items[pinned - set->sources.items];
        if (source->path.text || source->bundled.text)
            PB_TRY(find_local(build, pinned));
        else if ((source->git.text ? pb_source_pin_git(build, component, pinned)
                                   : pb_source_pin_download(build, owner, pinned)) < 0)
            return pb_hint_place(source->at);
    }
    return 0;
}

pb_local pb_source_local(const pb_build *build, const pb_pinned_source *pinned)
{
    pb_local local = pb_build_local(build, pinned->place, &pinned->source->exclude);
    pb_strings_add(&local.patterns, ".git");
    if (pinned->source->bundled.text)
        pb_strings_extend(&local.patterns, PB_ARGV("tests", "build", "__pycache__", "*.egg-info"));
    return local;
}

static int describe_source(const pb_build *build, pb_pinned_source *pinned, pb_buffer *text)
{
    const pb_source *source = pinned->source;
    if (source->git.text) {
        pb_source_describe_git(pinned, text);
    } else if (source->url.text || source->pypi.text) {
        PB_AUTO_FREE char *name = pb_url_file_name(pinned->place);
        pb_buffer_printf(text, "%s %s, extract %d, strip %d", name, pinned->digest.text,
                         source->extract, source->strip);
    } else {
        PB_AUTO(pb_local) local = pb_source_local(build, pinned);
        PB_TRY(pb_local_digest(&local, build->store.memos, &pinned->digest));
        pb_buffer_printf(text, "%s %s",
                         pb_is_directory(pinned->place) ? "folder" : pb_path_name(pinned->place),
                         pinned->digest.text);
    }
    if (*source->to.text)
        pb_buffer_printf(text, ", to %s", source->to.text);
    return 0;
}

int pb_sources_describe(pb_source_set *set, pb_step *step)
{
    PB_EACH (pinned, set->sources) {
        PB_AUTO(pb_buffer) text = {0};
        PB_TRY(describe_source(step->build, pinned, &text));
        PB_AUTO_FREE char *name = set->sources.count == 1
                                      ? pb_copy("only_source")
                                      : pb_format("source %td", pinned - set->sources.items + 1);
        pb_step_input(step, name, "%s", text.data);
    }
    return pb_patches_describe(set, step);
}

int pb_sources_fetch(const pb_source_set *set, const pb_build *build)
{
    const char *owner = set->component->name.text;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, owner, "fetching sources");
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source;
        int result = 0;
        if (source->git.text)
            result =
                pb_source_check_out(build, source->commit.text ? NULL : owner, pinned, NULL, NULL);
        else if (source->url.text || source->pypi.text)
            result = pb_source_fetch_download(build, owner, pinned);
        if (result < 0)
            return pb_hint_place(source->at);
    }
    return pb_patches_fetch(set, build);
}
