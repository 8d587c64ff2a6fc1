#include "testing.h"

#include "frontend/dockerfile/parse.h"

/* A line for each instruction: LINE KEYWORD --FLAG [WORD] {NAME:BODY}. */
static char *parsed(const char *text)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    pb_dockerfile file;
    if (pb_dockerfile_parse(pool, "Dockerfile", &(pb_buffer){(char *)text, strlen(text)}, &file) <
        0) {
        char *message = pb_copy(pb_error_message());
        pb_error_clear();
        return message;
    }
    pb_buffer out = {0};
    PB_EACH (one, file.instructions) {
        pb_buffer_printf(&out, "%s%d %s%s", out.size ? "|" : "", one->at.line, one->keyword,
                         one->is_json ? " json" : "");
        PB_EACH (flag, one->flags)
            pb_buffer_printf(&out, " --%s", *flag);
        PB_EACH (word, one->words)
            pb_buffer_printf(&out, " [%s]", *word);
        PB_EACH (heredoc, one->heredocs)
            pb_buffer_printf(&out, " {%s%s:%s}", heredoc->expands ? "" : "'", heredoc->name,
                             heredoc->body);
    }
    return out.data;
}

static void assert_refused(const char *text, const char *part)
{
    PB_AUTO_FREE char *message = parsed(text);
    if (!strstr(message, part))
        fail_msg("\"%s\" is not in \"%s\"", part, message);
}

TEST(lines_are_joined_around_comments_and_blank_lines)
{
    assert_made(parsed("\xef\xbb\xbf  from a AS b\r\n\r\nRUN x \\ \t\r\n # no\n\n  y\\\nz # yes"),
                "1 FROM [a] [AS] [b]|3 RUN [x   yz # yes]");
    assert_made(parsed("# a \\\nRUN a\\\\\nRUN b \\"), "2 RUN [a\\\\]|3 RUN [b]");
    assert_made(parsed("\\\nRU\\\nN a"), "1 RUN [a]");
}

TEST(directives_count_only_at_the_top)
{
    assert_made(parsed("#check=skip=all\n # ESCAPE = ` \nRUN a`\nb\\\nRUN c"),
                "3 RUN [ab\\]|5 RUN [c]");
    assert_made(parsed("\n# escape=`\nRUN a`"), "3 RUN [a`]");
    assert_made(parsed("# other=1\n# escape=`\nRUN a`"), "3 RUN [a`]");
    assert_refused("# syntax=a\n# syntax=b\nFROM a", "two syntax directives");
    assert_refused("# escape=x\nFROM a", "must be \\ or `");
}

TEST(flags_lose_their_quotes)
{
    assert_made(parsed("COPY --chown=\"a b\" --link --x=\\'y a --b"),
                "1 COPY --chown=a b --link --x='y [a] [--b]");
    assert_made(parsed("RUN --a -- --b"), "1 RUN --a [--b]");
    assert_made(parsed("HEALTHCHECK --retries=1 CMD  [\"a\"]\nHEALTHCHECK NONE"),
                "1 HEALTHCHECK json --retries=1 [CMD] [a]|2 HEALTHCHECK [NONE]");
}

TEST(what_is_not_json_is_text)
{
    assert_made(parsed("CMD [\"a\\u0041\", \"\"]\nCMD []"), "1 CMD json [aA] []|2 CMD json");
    assert_made(parsed("CMD ['a']\nRUN [ -f a ]"), "1 CMD [['a']]|2 RUN [[ -f a ]]");
    assert_made(parsed("COPY \"a b\" c\nWORKDIR a  b"), "1 COPY [\"a] [b\"] [c]|2 WORKDIR [a  b]");
    assert_refused("CMD [\"a\", 1]", "only strings");
}

TEST(pairs_have_two_forms)
{
    assert_made(parsed("ENV a  b = 'c'\nLABEL \"a b\"='c d' e=f\\ g=h i="),
                "1 ENV [a] [b = 'c']|2 LABEL [\"a b\"] ['c d'] [e] [f\\ g=h] [i] []");
    assert_made(parsed("ARG a b=\"c\\\" d\" e='\\' f"), "1 ARG [a] [b=\"c\\\" d\"] [e='\\'] [f]");
    assert_refused("ENV a", "has no value");
    assert_refused("ENV a=b c", "no = in c");
}

TEST(here_documents_follow_their_line)
{
    assert_made(parsed("RUN a <<A 3<<-'B' \\\n << C\n# x\\\n\tA\nA\n\t\ty\r\n\tB\r\nC\nUSER u"),
                "1 RUN [a <<A 3<<-'B'  << C] {A:# x\\\n\tA\n} {'B:y\r\n} {C:}|9 USER [u]");
    assert_made(parsed("RUN a<<A '<<B' <<<C \\<<D\nCMD <<E\nRUN [\"a\", \" <<F \"]"),
                "1 RUN [a<<A '<<B' <<<C \\<<D]|2 CMD [<<E]|3 RUN json [a] [ <<F ]");
    assert_made(parsed("RUN <<$A\n$A"), "1 RUN [<<$A] {$A:}");
    assert_refused("COPY <<A b\n A", "A never ends");
}

TEST(a_trigger_can_be_parsed_again)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    char text[] = "# syntax = a/b:1 \nonbuild copy <<-A <<\"B\" /\n\tx\n\tA\ny\nB\n";
    pb_dockerfile file;
    assert_ok(pb_dockerfile_parse(pool, "f", &(pb_buffer){text, strlen(text)}, &file));
    assert_string_equal(file.syntax, "a/b:1");
    assert_made(parsed(file.instructions.items->rest),
                "1 COPY [<<-A] [<<\"B\"] [/] {A:x\n} {'B:y\n}");
    assert_string_equal(pb_dockerfile_heredoc(file.instructions.items, "<<\"B\"")->body, "y\n");
    assert_null(pb_dockerfile_heredoc(file.instructions.items, "B"));
    assert_refused("ONBUILD onbuild RUN a", "cannot take ONBUILD");
}

TEST(what_is_no_dockerfile_is_refused)
{
    assert_refused("FROM a\nCOPPY a b", "did you mean COPY?");
    assert_refused("# a\n", "no instructions");
    assert_refused("FROM a\rRUN b\r", "CR alone");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_joined_around_comments_and_blank_lines),
        cmocka_unit_test(directives_count_only_at_the_top),
        cmocka_unit_test(flags_lose_their_quotes),
        cmocka_unit_test(what_is_not_json_is_text),
        cmocka_unit_test(pairs_have_two_forms),
        cmocka_unit_test(here_documents_follow_their_line),
        cmocka_unit_test(a_trigger_can_be_parsed_again),
        cmocka_unit_test(what_is_no_dockerfile_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
