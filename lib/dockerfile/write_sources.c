/* Writes the instructions that fetch sources. */
#include "dockerfile/write_sources.h"

#include "source/url.h"

void pb_writing_require_tool(pb_buffer *script, const char *program)
{
    pb_buffer_printf(script,
                     "command -v %s >/dev/null || { apt-get update && apt-get install --yes "
                     "--no-install-recommends ca-certificates %s; }\n",
                     program, program);
}

static void unpack(const pb_source *source, const char *name, pb_buffer *script)
{
    if (!source->extract || (source->extract < 0 && name && !strstr(name, ".tar") &&
                             !pb_ends_with(name, ".tgz") && !pb_ends_with(name, ".zip")))
        return;
    pb_buffer_printf(script, "mv ./* /archive\n%s\n",
                     name && pb_ends_with(name, ".zip") ? "python3 -m zipfile -e /archive ."
                                                        : "tar -xof /archive");
    if (source->strip < 0)
        pb_buffer_printf(script, "if [ -d \"$(ls -A)\" ]; then cd -- \"$(ls -A)\"; fi\n");
    for (int i = 0; i < source->strip; i++)
        pb_buffer_printf(
            script,
            "mkdir ../level%d\nfor top in */; do cp -a \"$top.\" ../level%d; done\ncd ../level%d\n",
            i, i, i);
}

static int fetch_download(const pb_writing *self, const pb_component_step *step,
                          const pb_source *source, pb_buffer *script)
{
    const char *owner = step->component->name.text;
    const char *kind = source->url.text ? "url" : "pypi";
    PB_AUTO_FREE char *asked = pb_url_redact(source->url.text ?: source->pypi.text);
    const json_t *pin = pb_writing_pin(self, owner, json_pack("{s:s}", kind, asked));
    const char *url = source->url.text ? asked : pb_json_text(pin, "url");
    const char *sha256 =
        *source->sha256.text ? pb_digest_hex(&source->sha256) : pb_json_text(pin, "sha256");
    PB_AUTO_FREE char *name = url ? pb_url_file_name(url) : NULL;
    if (url) {
        const char *value = pb_writing_value(self, url);
        if (!value)
            return -1;
        pb_write(self, "ADD %s /fetched/\n", value);
    } else {
        /* pip runs the project's setup.py, which may look for nvcc. */
        pb_writing_environment(self, step, script);
        pb_buffer_printf(script,
                         "python3 -m pip download --no-deps --no-build-isolation --no-binary :all: "
                         "--dest /fetched %s\n",
                         WORD(asked));
    }
    pb_buffer_printf(script, "cd /fetched\nchmod 644 ./*\n");
    if (sha256)
        pb_buffer_printf(script, "sha256sum ./* | grep -q ^%s\n", WORD(sha256));
    unpack(source, name, script);
    return 0;
}

static int write_source(const pb_writing *self, const pb_component_step *step,
                        const pb_source *source)
{
    const pb_build *build = self->build;
    const char *to =
        pb_build_text(build, "/source/%s%s", source->to.text, *source->to.text ? "/" : "");
    if (source->bundled.text)
        return pb_writing_copy(
            self, "",
            (pb_text){pb_build_text(build, "%s/bundled/%s", build->options->data_dir,
                                    source->bundled.text),
                      source->at},
            to);
    PB_AUTO(pb_buffer) script = {0};
    if (source->path.text) {
        PB_TRY(pb_writing_copy(self, "", source->path, source->exclude.count ? "/fetched/" : to));
        if (!source->exclude.count)
            return 0;
        pb_buffer_printf(&script, "cd /fetched\n");
        PB_EACH (pattern, source->exclude)
            pb_buffer_printf(&script, "find . %s%s -prune -exec rm -rf {} +\n",
                             strchr(pattern->text, '/') ? "-path ./" : "-name ",
                             WORD(pattern->text));
    } else if (source->git.text) {
        PB_TRY(pb_writing_git(self, step->component->name.text, source, &script));
    } else {
        PB_TRY(fetch_download(self, step, source, &script));
    }
    pb_buffer_printf(&script, "mkdir -p %s\ncp -a . %s\ncd /\nrm -rf /fetched /archive /level*\n",
                     WORD(to), WORD(to));
    pb_writing_run(self, script.data, NULL);
    return 0;
}

int pb_writing_sources(const pb_writing *self, const pb_component_step *step, const char *stage)
{
    const pb_component *component = step->component;
    pb_write(self, "\nFROM build-packages AS %s-source\n", stage);
    PB_EACH (source, component->sources)
        PB_TRY(write_source(self, step, source));
    PB_EACH (patch, component->patches)
        PB_TRY(pb_writing_patch(self, component->name.text, patch));
    return 0;
}
