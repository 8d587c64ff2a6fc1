#include "testing.h"

#include "frontend/dockerfile/expand.h"

static char *variables[] = {"A=one", "EMPTY=", "P=a/b.c/d.e", "TWO= x  y", "U=äöü", "Ü=u", NULL};
static const pb_strings env = {variables, PB_COUNT(variables) - 1};
static const pb_expansion rules = {'\\', &env};

static void assert_expands(const char *word, const char *expected)
{
    char *result = NULL;
    assert_ok(pb_expand_word(&rules, word, &result));
    assert_made(result, expected);
}

TEST(quotes_and_escapes_come_off)
{
    assert_expands("'$A\\'\"$A'\\$\\n\\\"\"\\$A\\n\\", "$A\\one'$\\n\"$An");
    assert_expands("$A.${A}x$Ax $ $1a $$ $Ü $A—", "one.onex $ a  u one—");
    char *result = NULL;
    assert_ok(pb_expand_word(&(pb_expansion){'`', &env}, "c:\\$A`$A", &result));
    assert_made(result, "c:\\one$A");
    assert_ok(pb_expand_heredoc(&(pb_expansion){'`', &env}, "'$A' \"\\$A `\n", &result));
    assert_made(result, "'one' \"$A `\n");
}

TEST(a_colon_takes_empty_for_unset)
{
    assert_expands("${A:-x},${EMPTY:-x},${EMPTY-x},${NO-${NO:-'}'}}", "one,x,,}");
    assert_expands("${A:+x},${EMPTY:+x},${EMPTY+x},${NO+x},${EMPTY?},${A:?}", "x,,x,,,one");
    char *result = NULL;
    assert_fails(pb_expand_word(&rules, "${EMPTY:?give $A}", &result), "EMPTY: give one");
    assert_fails(pb_expand_word(&rules, "${NO?}", &result), "not allowed to be unset");
}

TEST(patterns_trim_and_replace)
{
    assert_expands("${P#*/} ${P##*/} ${P%.*} ${P%%.*} ${P#x} ${NO%x}",
                   "b.c/d.e d.e a/b.c/d a/b a/b.c/d.e ");
    assert_expands("${U#?} ${U%?} ${A#[o]} ${A#\\*} ${A#*} ${A##*}", "öü äö one one one ");
    assert_expands("${P/./-} ${P//./-} ${P//\\//_} ${P/b*./-}",
                   "a/b-c/d.e a/b-c/d-e a_b.c_d.e a/-e");
    assert_expands("${A//$EMPTY/-} ${A//*/-} ${A//n/'<$0$1$$>'} ${A/n/'$0'}",
                   "-o-n-e- - o<n$>e o$0e");
}

TEST(only_unquoted_space_splits)
{
    PB_AUTO(pb_strings) words = {0};
    assert_ok(pb_expand_words(&rules, "a$TWO \"$TWO\" b\\ c '' $NO", &words));
    assert_made(pb_strings_join(&words, "|"), "a|x|y| x  y|b c");
}

TEST(malformed_words_are_refused)
{
    static const char *const cases[][2] = {
        {"'a", "never closed"},     {"\"a\\", "never closed"},
        {"${A", "has no }"},        {"${A:-x", "has no }"},
        {"${}", "no name"},         {"${A:1}", "no modifier"},
        {"${A/x}", "PATTERN/TEXT"}, {"${A#\\o}", "may escape only"},
    };
    char *result = NULL;
    for (size_t i = 0; i < PB_COUNT(cases); i++)
        assert_fails(pb_expand_word(&rules, cases[i][0], &result), cases[i][1]);
}

static char *repeated(const char *start, const char *text, size_t count, const char *end)
{
    pb_buffer all = {0};
    pb_buffer_printf(&all, "%s", start);
    while (count--)
        pb_buffer_add(&all, text, strlen(text));
    pb_buffer_printf(&all, "%s", end);
    return all.data;
}

TEST(size_depth_and_time_have_limits)
{
    PB_AUTO(pb_strings) large = {0};
    pb_strings_take(&large, repeated("A=", "a", 1 << 16, ""));
    const pb_expansion with = {'\\', &large};
    PB_AUTO_FREE char *deep = repeated("", "${B:-", 1000, "");
    PB_AUTO_FREE char *wide = repeated("", "$A", 300, "");
    PB_AUTO_FREE char *stars = repeated("${A##", "*a", 30, "b}");
    char *result = NULL;
    assert_fails(pb_expand_word(&with, deep, &result), "nests more than 64 deep");
    assert_fails(pb_expand_word(&with, wide, &result), "more than 16 MiB");
    assert_ok(pb_expand_word(&with, stars, &result));
    assert_made(result, pb_env_get(&large, "A"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_and_escapes_come_off),
        cmocka_unit_test(a_colon_takes_empty_for_unset),
        cmocka_unit_test(patterns_trim_and_replace),
        cmocka_unit_test(only_unquoted_space_splits),
        cmocka_unit_test(malformed_words_are_refused),
        cmocka_unit_test(size_depth_and_time_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
