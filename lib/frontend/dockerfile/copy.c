/* COPY, ADD and WORKDIR. */
#include "frontend/dockerfile/lowering.h"

#include "frontend/dockerfile/expand.h"
#include "ops/mode.h"
#include "source/url.h"

static bool is_on(const pb_line *line, const char *flag)
{
    bool value;
    return pb_parse_switch(flag, pb_line_flag(line, flag), &value) == 0 && value;
}

static int read_heredoc(const pb_lowering *self, const pb_stage *stage, const pb_heredoc *heredoc,
                        pb_copy_source *source)
{
    char *text = NULL;
    if (heredoc->expands)
        PB_TRY(pb_expand_heredoc(&(pb_expansion){self->file.escape, &stage->env}, heredoc->body,
                                 &text));
    *source = (pb_copy_source){PB_COPY_TEXT, pb_path_name(heredoc->name),
                               pb_pool_own(self->build->pool, text) ?: heredoc->body};
    return pb_only(source->path, ".") || !*source->path
               ? pb_fail_usage("\"%s\" is no name for a file", heredoc->name)
               : 0;
}

static int read_source(pb_lowering *self, const pb_stage *stage, const pb_line *line,
                       const char *word, pb_copy_source *source, pb_buffer *shown)
{
    const pb_heredoc *heredoc = pb_dockerfile_heredoc(line, word);
    if (heredoc) {
        pb_buffer_printf(shown, " <<%s", heredoc->name);
        return read_heredoc(self, stage, heredoc, source);
    }
    const char *text, *checksum;
    PB_TRY(pb_lowering_expand(self, &stage->env, word, &text));
    PB_TRY(pb_lowering_expand(self, &stage->env, pb_line_flag(line, "checksum"), &checksum));
    bool is_add = pb_equal(line->keyword, "ADD"), is_remote = pb_is_remote_source(text);
    PB_AUTO_FREE char *public = is_remote ? pb_url_redact(text) : pb_copy(text);
    pb_buffer_printf(shown, " %s", public);
    if (is_remote && !is_add)
        return pb_fail_usage("COPY takes no URL; write ADD");
    if (checksum && *checksum && (!is_remote || line->words.count > 2))
        return pb_fail_usage("--checksum is for one URL or git repository");
    *source = (pb_copy_source){PB_COPY_PATH, text};
    if (is_remote)
        PB_TRY(pb_remote_source_pin(self->build, text, checksum && *checksum ? checksum : NULL,
                                    is_on(line, "keep-git-dir"), source));
    source->unpacks = is_add && (pb_line_flag(line, "unpack") ? is_on(line, "unpack") : !is_remote);
    return 0;
}

static int read_flags(pb_lowering *self, const pb_stage *stage, const pb_line *line,
                      pb_copy_op *copy)
{
    PB_TRY(pb_lowering_expand(self, &stage->env, pb_line_flag(line, "chown"), &copy->owner));
    PB_TRY(pb_lowering_expand(self, &stage->env, pb_line_flag(line, "chmod"), &copy->mode));
    copy->owner = copy->owner && *copy->owner ? copy->owner : NULL;
    copy->mode = copy->mode && *copy->mode ? copy->mode : NULL;
    if (copy->mode && !pb_mode_apply(copy->mode, &(mode_t){0}))
        return pb_fail_usage("--chmod takes a mode such as 755 or u=rwX,go=rX, not \"%s\"",
                             copy->mode);
    copy->keeps_parents = is_on(line, "parents");
    /* As in BuildKit, --chmod turns --link off. So does an owner's name, which is looked up in the
     * stage. */
    copy->is_linked = is_on(line, "link") && !copy->mode && !pb_owner_has_names(copy->owner ?: "");
    pb_strings excluded = {0};
    PB_EACH (flag, line->flags)
        if (pb_after(*flag, "exclude="))
            pb_strings_add(&excluded, pb_after(*flag, "exclude="));
    copy->excluded = pb_strings_pooled(self->build->pool, excluded);
    PB_OWNED(pb_docker_patterns) *trial = NULL;
    return pb_docker_patterns_compile(&excluded, &trial);
}

int pb_lower_copy(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    pb_build *build = self->build;
    const char *name = pb_lowering_step_name(self), *to,
               *last = line->words.items[line->words.count - 1];
    pb_copy_op *copy = PB_POOL_NEW(build->pool, pb_copy_op);
    copy->op = pb_lowering_op(self, stage, name);
    PB_TRY(read_flags(self, stage, line, copy));
    if (pb_dockerfile_heredoc(line, last))
        return pb_fail_usage("the destination cannot be a here-document");
    PB_TRY(pb_lowering_expand(self, &stage->env, last, &to));
    bool is_folder = !*to || pb_ends_with(to, "/") || pb_equal(pb_path_name(to), ".");
    copy->to = pb_build_text(build, "%s%s", pb_stage_path(self, stage, to), is_folder ? "/" : "");
    PB_AUTO(pb_buffer) shown = {0};
    pb_buffer_printf(&shown, "%s%s", line->keyword, copy->keeps_parents ? " --parents" : "");
    if (copy->owner)
        pb_buffer_printf(&shown, " --chown=%s", copy->owner);
    if (copy->mode)
        pb_buffer_printf(&shown, " --chmod=%s", copy->mode);
    PB_POOL_LIST(build->pool, copy->sources, line->words.count - 1);
    bool has_paths = false;
    for (size_t i = 0; i < copy->sources.count; i++) {
        PB_TRY(
            read_source(self, stage, line, line->words.items[i], &copy->sources.items[i], &shown));
        has_paths |= copy->sources.items[i].kind == PB_COPY_PATH;
    }
    pb_files_origin origin = {0};
    if (has_paths)
        PB_TRY(pb_lowering_find_files(self, pb_line_flag(line, "from"), &origin));
    copy->folder = origin.folder;
    copy->from = origin.steps;
    self->loses_owners |= copy->from.count || pb_equal(line->keyword, "ADD");
    pb_stage_commit(stage, pb_copy_add(build, name, &stage->steps, copy), "%s %s", shown.data, to);
    return 0;
}

int pb_lower_workdir(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    pb_build *build = self->build;
    json_t *settings = pb_stage_settings(stage);
    const char *text, *user = pb_json_text(settings, "User");
    PB_TRY(pb_lowering_expand(self, &stage->env, line->words.items[0], &text));
    pb_copy_op *copy = PB_POOL_NEW(build->pool, pb_copy_op);
    copy->to = pb_stage_path(self, stage, text);
    copy->owner = user && *user ? pb_build_text(build, "%s", user) : NULL;
    const char *dir = *text == '/' ? text : copy->to;
    if (json_object_set_new(settings, "WorkingDir", json_string(dir)) < 0)
        return pb_fail_usage("this text is not UTF-8; save the file in that encoding");
    pb_step *step = pb_equal(copy->to, "/")
                        ? NULL
                        : pb_copy_add(build, pb_lowering_step_name(self), &stage->steps, copy);
    pb_stage_commit(stage, step, "WORKDIR %s", dir);
    return 0;
}
