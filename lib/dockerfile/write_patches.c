/* Writes the instructions that apply a patch: git for its own patches, and GNU patch for the
 * rest. */
#include "dockerfile/write_sources.h"

#include "source/patch.h"
#include "source/url.h"

/* Without a repository, git apply takes paths from the folder that it runs in. */
static const char functions[] =
    "unset POSIXLY_CORRECT PATCH_GET\n"
    "by_patch() {\n"
    "    for level in $levels; do\n"
    "        if patch --dry-run -N -f -p$level -i $1; then break; fi\n"
    "    done\n"
    "    patch -N -f --no-backup-if-mismatch -p$level -i $1\n"
    "}\n"
    "by_git() {\n"
    "    for level in $levels; do\n"
    "        if GIT_DIR=/dev/null git apply --whitespace=nowarn -p$level $1; then return; fi\n"
    "    done\n"
    "    return 1\n"
    "}\n"
    "if [ \"$(head -c3 /patch)\" = \"$(printf '\\357\\273\\277')\" ]; then\n"
    "    tail -c+4 /patch >/part\n"
    "    mv /part /patch\n"
    "fi\n"
    "[ -z \"$(tail -c1 /patch)\" ] || echo >>/patch\n";

static const char *unpacker_of(const char *name)
{
    static const char *const programs[][2] = {
        {".gz", "gzip"}, {".bz2", "bzip2"}, {".xz", "xz"}, {".zst", "zstd"}};
    for (size_t i = 0; i < PB_COUNT(programs); i++)
        if (pb_ends_with(name, programs[i][0]))
            return programs[i][1];
    return NULL;
}

static int copy_in(const pb_writing *self, const pb_patch *patch)
{
    PB_TRY(pb_writing_copy(self, "", patch->file, "/patch"));
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_patch_read(patch->file.text, &text));
    if (pb_patch_joins_commits(&text))
        return pb_fail_at(
            patch->file.at,
            "this patch joins several commits with renames or copies, which git cannot "
            "take apart in a Dockerfile; make it with git format-patch --stdout");
    return 0;
}

static int download(const pb_writing *self, const char *owner, const pb_patch *patch,
                    pb_buffer *script)
{
    PB_AUTO_FREE char *url = pb_url_redact(patch->url.text);
    const char *value = pb_writing_value(self, url);
    const char *sha256 =
        *patch->sha256.text
            ? pb_digest_hex(&patch->sha256)
            : pb_json_text(pb_writing_pin(self, owner, json_pack("{s:s}", "url", url)), "sha256");
    if (!value)
        return -1;
    pb_write(self, "ADD %s /patch\n", value);
    if (sha256)
        pb_buffer_printf(script, "sha256sum /patch | grep -q ^%s\n", WORD(sha256));
    return 0;
}

int pb_writing_patch(const pb_writing *self, const char *owner, const pb_patch *patch)
{
    PB_AUTO(pb_buffer) script = {0};
    PB_TRY(patch->url.text ? download(self, owner, patch, &script) : copy_in(self, patch));
    const char *unpacker = unpacker_of(pb_patch_file_name(self->build, patch));
    if (unpacker)
        pb_buffer_printf(&script, "%s -dc </patch >/part\nmv /part /patch\n", unpacker);
    pb_buffer_printf(
        &script, "cd /source/%s\nlevels='%s'\n%s",
        patch->subdir.text ? WORD(patch->subdir.text) : "",
        patch->strip < 0 ? "1 0 2 3 4" : pb_build_text(self->build, "%d", patch->strip), functions);
    pb_buffer_printf(
        &script, "if ! grep -q -e '^diff --git ' -e '^Content-Transfer-Encoding: ' /patch; then\n");
    pb_writing_require_tool(&script, "patch");
    pb_buffer_printf(&script, "by_patch /patch\nexit\nfi\n");
    pb_writing_require_tool(&script, "git");
    /* If the patch's own headers end in CRLF, an editor has converted the whole file. */
    pb_buffer_printf(&script, "rm -rf /mails\nmkdir /mails\ncr=--keep-cr\n"
                              "if head -n1 /patch | grep -q \"$(printf '\\r')\"; then cr=; fi\n"
                              "git mailsplit -b $cr -o/mails /patch\n"
                              "for mail in /mails/*; do\n"
                              "git mailinfo /message /part <$mail >/dev/null\n"
                              "if [ ! -s /part ] || by_git /part; then continue; fi\n"
                              "if grep -q '^Binary files ' /part; then exit 1; fi\n");
    pb_writing_require_tool(&script, "patch");
    pb_buffer_printf(&script, "by_patch /part\ndone\n");
    pb_writing_run(self, script.data, NULL);
    return 0;
}
